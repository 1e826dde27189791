/* Kernels' view of registered memory. The executor needs a host address for every access, and the program's pages have
 * none in this process. So each registration has a cached copy, which works like a GPU's cache of system memory:
 *
 * - A page is fetched when a kernel first reaches it in an epoch.
 * - The bytes that kernels write are marked, and only those are sent back (write_back.c). A page gets a clean copy
 *   before its first write, which later tells the program's changes from the kernels'.
 * - A fence sends its thread's writes and starts a new epoch, as do accesses by which a kernel may talk with the host.
 *   So does the end of each slice of an engine's work, for all threads.
 *
 * Nothing here costs more than what kernels touch, however much is registered. */
#include "base/host/page_map.h"
#include "device/memory/registered/state.h"
#include "ir/types.h"

#include <stdatomic.h>
#include <string.h>

/* The registration of a byte, or else one that has part of its page. */
static const struct registration *find_on_page(const struct registrations *registrations, uint64_t address)
{
    struct stretch page = {.start = address - address % REGISTERED_PAGE_BYTES, .bytes = REGISTERED_PAGE_BYTES};
    const struct registration *found =
        registrations_find(registrations, (struct stretch){.start = address, .bytes = 1});
    return found ? found : registrations_find(registrations, page);
}

static uint64_t find_cached_address(const struct registered_memory *self, uint64_t address)
{
    const struct registration *found = find_on_page(CONTAINER_OF(self, struct registrations, for_kernels), address);
    return found ? found->cache_address + (address - found->first_page_address) : 0;
}

/* Fetching */

/* In place of an epoch, this says that a thread is reading the page into the cache. */
#define BEING_FETCHED UINT64_MAX

/* Takes into a cached page only the bytes that the program has changed, since other threads may be writing the rest. */
static void merge_page(uint64_t *cached, const uint64_t *clean, const uint64_t *programs)
{
    for (size_t i = 0; i < REGISTERED_PAGE_BYTES / sizeof *cached; i++) {
        uint64_t difference = programs[i] ^ clean[i], changed = 0;
        if (!difference)
            continue;
        for (unsigned shift = 0; shift < 64; shift += 8)
            changed |= (uint8_t)(difference >> shift) ? low_bits(8) << shift : 0;
        uint64_t old = __atomic_load_n(&cached[i], __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(&cached[i], &old, (old & ~changed) | (programs[i] & changed), true,
                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        }
    }
}

static uint64_t address_of_page(const struct registration *registration, uint64_t page)
{
    return registration->first_page_address + page * REGISTERED_PAGE_BYTES;
}

static void *cached_page(const struct registrations *registrations, const struct registration *registration,
                         uint64_t page)
{
    return cached_on_host(registrations->memory, registration, address_of_page(registration, page));
}

static bool read_pages(const struct registrations *registrations, const struct registration *registration,
                       uint64_t first, uint64_t count, void *to)
{
    struct stretch range = {.start = address_of_page(registration, first), .bytes = count * REGISTERED_PAGE_BYTES};
    return registration_transfer(registrations->memory, registration, range, to, false);
}

/* Brings a page that threads may be using up to what the program has. The lock must be held. */
static void update_page(const struct registrations *registrations, const struct registration *registration,
                        uint64_t page, const uint64_t *programs)
{
    void *cached = cached_page(registrations, registration, page);
    bool is_written = registration->copied_at[page] >= registrations->flushed_epoch;
    void *clean = is_written ? clean_copy_at(registration, address_of_page(registration, page)) : cached;
    if (memcmp(programs, clean, REGISTERED_PAGE_BYTES) != 0) {
        merge_page(cached, clean, programs);
        if (is_written)
            memcpy(clean, programs, REGISTERED_PAGE_BYTES);
    }
    registration->fetched_at[page] = registrations->epoch;
}

/* Whether no thread has reached a page since the last flush. */
static bool is_unused(const struct registrations *registrations, const struct registration *registration, uint64_t page)
{
    return registration->fetched_at[page] < registrations->flushed_epoch;
}

/* Whether a page has been fetched in this epoch. */
static bool is_current(const struct registrations *registrations, const struct registration *registration,
                       uint64_t page)
{
    return registration->fetched_at[page] == registrations->epoch;
}

/* Whether two pages that are not current can be fetched together. */
static bool are_fetched_alike(const struct registrations *registrations, const struct registration *registration,
                              uint64_t page, uint64_t other)
{
    if (is_current(registrations, registration, other) || registration->fetched_at[other] == BEING_FETCHED)
        return false;
    return is_unused(registrations, registration, page) == is_unused(registrations, registration, other);
}

/* A kernel that has just read some pages in a row is likely to read as many more. */
static uint64_t pages_to_fetch(const struct registrations *registrations, const struct registration *registration,
                               uint64_t page)
{
    uint64_t most = MIN(BATCH_BYTES / REGISTERED_PAGE_BYTES, MIN(page, registration->page_count - page));
    uint64_t count = 1;
    while (count < most && is_current(registrations, registration, page - count) &&
           are_fetched_alike(registrations, registration, page, page + count))
        count++;
    return count;
}

static void set_fetched_at(const struct registration *registration, uint64_t first, uint64_t count, uint64_t epoch)
{
    for (uint64_t page = first; page < first + count; page++)
        atomic_store_explicit(&registration->fetched_at[page], epoch, memory_order_release);
}

/* Reads unused pages straight into the cache. The lock must be held, but is let go meanwhile, so that threads fetch
 * side by side. */
static bool fetch_unused_pages(struct registrations *registrations, const struct registration *registration,
                               uint64_t first, uint64_t count)
{
    uint64_t epoch = registrations->epoch;
    set_fetched_at(registration, first, count, BEING_FETCHED);
    pthread_mutex_unlock(&registrations->lock);
    bool is_read =
        read_pages(registrations, registration, first, count, cached_page(registrations, registration, first));
    pthread_mutex_lock(&registrations->lock);
    set_fetched_at(registration, first, count, is_read ? epoch : 0);
    pthread_cond_broadcast(&registrations->has_fetched);
    return is_read;
}

/* Reads pages that are all unused, or all in use, into the cache. The lock must be held. */
static bool fetch_pages(struct registrations *registrations, const struct registration *registration, uint64_t first,
                        uint64_t count)
{
    if (is_unused(registrations, registration, first))
        return fetch_unused_pages(registrations, registration, first, count);
    if (!read_pages(registrations, registration, first, count, registrations->fetched))
        return false;
    for (uint64_t i = 0; i < count; i++)
        update_page(registrations, registration, first + i,
                    registrations->fetched + i * (REGISTERED_PAGE_BYTES / sizeof(uint64_t)));
    return true;
}

/* Fetches a page, and some after it if it can. Those may have been unmapped, which is no fault until a kernel uses
 * them. */
static bool fetch_page(struct registrations *registrations, const struct registration *registration, uint64_t page)
{
    pthread_mutex_lock(&registrations->lock);
    registrations->is_in_use = true;
    while (registration->fetched_at[page] == BEING_FETCHED)
        pthread_cond_wait(&registrations->has_fetched, &registrations->lock);
    bool is_fetched = is_current(registrations, registration, page);
    if (!is_fetched)
        is_fetched = fetch_pages(registrations, registration, page, pages_to_fetch(registrations, registration, page));
    if (!is_fetched)
        is_fetched = fetch_pages(registrations, registration, page, 1);
    pthread_mutex_unlock(&registrations->lock);
    return is_fetched;
}

/* A new cache is zeros, and stays untouched where the program's pages are too. */
static void fetch_whole(void *closure, struct registration *registration)
{
    const struct registrations *registrations = closure;
    uint8_t programs[REGISTERED_PAGE_BYTES];
    for (uint64_t page = 0; page < registration->page_count; page++) {
        if (!read_pages(registrations, registration, page, 1, programs))
            continue;
        if (!registration->fetched_at[page] && is_all_zeros(programs, sizeof programs))
            continue;
        memcpy(cached_page(registrations, registration, page), programs, sizeof programs);
        registration->fetched_at[page] = registrations->epoch;
    }
}

void registered_cache_fill(struct memory *memory)
{
    if (!memory_has_program(memory))
        return;
    registered_cache_flush(memory);
    memory->registrations->is_in_use = true;
    registrations_visit(memory->registrations, fetch_whole, memory->registrations);
    registered_cache_flush(memory);
}

/* What kernels call */

/* One access may stray anywhere in a registration's pages. Anything longer must stay within its bytes, since the rest
 * may be another registration's, with another cache. */
static bool may_reach(const struct registration *registration, struct stretch range, enum intent intent)
{
    uint64_t start = registration->start, bytes = registration->bytes;
    if (range.bytes <= MAX_ACCESS_BYTES) {
        start = registration->first_page_address;
        bytes = registration->page_count * REGISTERED_PAGE_BYTES;
    }
    return range.bytes <= bytes && range.start - start <= bytes - range.bytes &&
           (intent == INTENT_READ || !registration->is_read_only);
}

/* Makes a page current for an access, and gives the calling thread's marks on it if the access writes. False if the
 * program has unmapped the page, or when out of memory. */
ALWAYS_INLINE bool open_page(struct registrations *registrations, const struct registration *registration,
                             uint64_t address, enum intent intent, struct marked_page **marks)
{
    uint64_t page = (address - registration->first_page_address) / REGISTERED_PAGE_BYTES;
    *marks = NULL;
    if (!registrations_have_program(registrations))
        return true;
    if (!is_current(registrations, registration, page) && !fetch_page(registrations, registration, page))
        return false;
    if (intent == INTENT_READ)
        return true;
    *marks = write_back_page(registrations, registration, address_of_page(registration, page));
    return *marks != NULL;
}

static uint64_t next_page_address(uint64_t address)
{
    return address - address % REGISTERED_PAGE_BYTES + REGISTERED_PAGE_BYTES;
}

static uint8_t *reach(struct registered_memory *self, uint64_t address, uint64_t bytes, enum intent intent)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    const struct registration *registration = find_on_page(registrations, address);
    struct stretch range = {.start = address, .bytes = bytes};
    if (!registration || !may_reach(registration, range, intent))
        return NULL;
    /* An access that fails must mark nothing, so all its pages are fetched first. */
    struct marked_page *marks = NULL;
    for (uint64_t at = next_page_address(address); at < address + bytes; at += REGISTERED_PAGE_BYTES)
        if (!open_page(registrations, registration, at, INTENT_READ, &marks))
            return NULL;
    for (uint64_t at = address; at < address + bytes; at = next_page_address(at)) {
        if (!open_page(registrations, registration, at, intent, &marks))
            return NULL;
        if (marks)
            write_back_mark(marks, range, intent);
    }
    return cached_on_host(registrations->memory, registration, address);
}

/* Neighbouring lanes mostly go to the same registration, and often to the same page, which is then opened once. */
static uint32_t reach_lanes(struct registered_memory *self, const uint64_t *addresses, uint32_t lanes, unsigned bytes,
                            enum intent intent, uint8_t **places)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    const struct registration *registration = NULL;
    uint64_t open_page_end = 0;
    struct marked_page *marks = NULL;
    FOR_EACH_BIT(lane, lanes) {
        struct stretch access = {.start = addresses[lane], .bytes = bytes};
        if (!registration || access.start - registration->start >= registration->bytes) {
            registration = find_on_page(registrations, access.start);
            open_page_end = 0;
        }
        bool is_reached = registration && may_reach(registration, access, intent);
        if (is_reached && next_page_address(access.start) != open_page_end)
            is_reached = open_page(registrations, registration, access.start, intent, &marks);
        if (!is_reached)
            return lanes & (uint32_t)low_bits(lane);
        open_page_end = next_page_address(access.start);
        if (marks)
            write_back_mark(marks, access, intent);
        places[lane] = cached_on_host(registrations->memory, registration, access.start);
    }
    return lanes;
}

static void send_writes(struct registered_memory *self)
{
    write_back_own(CONTAINER_OF(self, struct registrations, for_kernels));
}

static void synchronise(struct registered_memory *self)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    if (!registrations->is_in_use)
        return;
    write_back_own(registrations);
    pthread_mutex_lock(&registrations->lock);
    registrations->epoch++;
    pthread_mutex_unlock(&registrations->lock);
}

bool registered_cache_flush(struct memory *memory)
{
    struct registrations *registrations = memory->registrations;
    if (!registrations || !registrations->is_in_use)
        return true;
    write_back_all(registrations);
    registrations->epoch++;
    registrations->flushed_epoch = registrations->epoch;
    registrations->is_in_use = false;
    return !registrations->has_failed;
}

const struct registered_memory page_cache_methods = {.find_stand_in = find_cached_address,
                                                     .reach = reach,
                                                     .reach_lanes = reach_lanes,
                                                     .send_writes = send_writes,
                                                     .synchronise = synchronise};
