/* Kernels' view of registered memory. The executor needs a host address for every access, and the program's pages have
 * none in this process. So each registration has a cached copy, which works like a GPU's cache of system memory:
 *
 * - A page is fetched when a kernel first reaches it in an epoch.
 * - The bytes that kernels write are marked, and only those are sent back (write_back.c).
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

static bool read_pages(const struct registrations *registrations, const struct registration *registration,
                       uint64_t first, uint64_t count, uint64_t *programs)
{
    struct stretch range = {.start = registration->first_page_address + first * REGISTERED_PAGE_BYTES,
                            .bytes = count * REGISTERED_PAGE_BYTES};
    return registration_transfer(registrations->memory, registration, range, programs, false);
}

/* Brings a page of the cache up to what the program has. */
static void take_page(const struct registrations *registrations, const struct registration *registration, uint64_t page,
                      const uint64_t *programs)
{
    uint64_t address = registration->first_page_address + page * REGISTERED_PAGE_BYTES;
    void *cached = cached_on_host(registrations->memory, registration, address),
         *clean = clean_copy_at(registration, address);
    uint64_t fetched_at = registration->fetched_at[page];
    if (!fetched_at || memcmp(programs, clean, REGISTERED_PAGE_BYTES) != 0) {
        if (fetched_at < registrations->flushed_epoch)
            memcpy(cached, programs, REGISTERED_PAGE_BYTES);
        else
            merge_page(cached, clean, programs);
        memcpy(clean, programs, REGISTERED_PAGE_BYTES);
    }
    registration->fetched_at[page] = registrations->epoch;
}

/* Whether a page has been fetched in this epoch. */
static bool is_current(const struct registrations *registrations, const struct registration *registration,
                       uint64_t page)
{
    return registration->fetched_at[page] == registrations->epoch;
}

/* A kernel that has just read some pages in a row is likely to read as many more. */
static uint64_t pages_to_fetch(const struct registrations *registrations, const struct registration *registration,
                               uint64_t page)
{
    uint64_t most = MIN(BATCH_BYTES / REGISTERED_PAGE_BYTES, MIN(page, registration->page_count - page)), count = 1;
    while (count < most && is_current(registrations, registration, page - count) &&
           !is_current(registrations, registration, page + count))
        count++;
    return count;
}

/* Reads pages into the cache. The lock must be held. */
static bool fetch_pages(struct registrations *registrations, const struct registration *registration, uint64_t first,
                        uint64_t count)
{
    if (!read_pages(registrations, registration, first, count, registrations->fetched))
        return false;
    for (uint64_t i = 0; i < count; i++)
        take_page(registrations, registration, first + i,
                  registrations->fetched + i * (REGISTERED_PAGE_BYTES / sizeof(uint64_t)));
    return true;
}

/* Fetches a page, and some after it if it can. Those may have been unmapped, which is no fault until a kernel uses
 * them. */
static bool fetch_page(struct registrations *registrations, const struct registration *registration, uint64_t page)
{
    pthread_mutex_lock(&registrations->lock);
    registrations->is_in_use = true;
    if (!is_current(registrations, registration, page)) {
        uint64_t count = pages_to_fetch(registrations, registration, page);
        if (!fetch_pages(registrations, registration, page, count))
            fetch_pages(registrations, registration, page, 1);
    }
    bool is_fetched = is_current(registrations, registration, page);
    pthread_mutex_unlock(&registrations->lock);
    return is_fetched;
}

static bool fetch(struct registrations *registrations, const struct registration *registration, struct stretch range)
{
    uint64_t offset = range.start - registration->first_page_address;
    for (uint64_t page = offset / REGISTERED_PAGE_BYTES; page * REGISTERED_PAGE_BYTES < offset + range.bytes; page++)
        if (!is_current(registrations, registration, page) && !fetch_page(registrations, registration, page))
            return false;
    return true;
}

/* A new cache is zeros, and stays untouched where the program's pages are too. */
static void fetch_whole(void *closure, struct registration *registration)
{
    const struct registrations *registrations = closure;
    uint64_t programs[REGISTERED_PAGE_BYTES / sizeof(uint64_t)];
    for (uint64_t page = 0; page < registration->page_count; page++) {
        if (!read_pages(registrations, registration, page, 1, programs))
            continue;
        if (registration->fetched_at[page] || !is_all_zeros((const uint8_t *)programs, sizeof programs))
            take_page(registrations, registration, page, programs);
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

static uint8_t *reach(struct registered_memory *self, uint64_t address, uint64_t bytes, enum intent intent)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    const struct registration *registration = find_on_page(registrations, address);
    struct stretch range = {.start = address, .bytes = bytes};
    if (!registration || !may_reach(registration, range, intent))
        return NULL;
    uint8_t *place = cached_on_host(registrations->memory, registration, address);
    if (!memory_has_program(registrations->memory))
        return place;
    if (!fetch(registrations, registration, range))
        return NULL;
    if (intent != INTENT_READ && !write_back_mark(registrations, registration, range, intent))
        return NULL;
    return place;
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

const struct registered_memory page_cache_methods = {
    .find_stand_in = find_cached_address, .reach = reach, .send_writes = send_writes, .synchronise = synchronise};
