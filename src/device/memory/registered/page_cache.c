/* Kernels' view of registered memory. The executor needs a host address for every access, and the program's pages have
 * none in this process. So each registration has a stand-in, which works like a GPU's cache of system memory:
 *
 * - A page is fetched when a kernel first reaches it in an epoch.
 * - The bytes that kernels write are marked, and only those are sent back (writers.c).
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
    struct stretch page = {address - address % REGISTERED_PAGE_BYTES, REGISTERED_PAGE_BYTES};
    return registrations_find(registrations, (struct stretch){address, 1}) ?: registrations_find(registrations, page);
}

static uint64_t find_stand_in(const struct registered_memory *self, uint64_t address)
{
    const struct registration *found = find_on_page(CONTAINER_OF(self, struct registrations, for_kernels), address);
    return found ? found->stand_in + (address - found->first_page_address) : 0;
}

/* Fetching */

/* Takes only the bytes that the program has changed, since other threads may be writing the rest. */
static void merge_page(uint64_t *own, const uint64_t *agreed, const uint64_t *theirs)
{
    for (size_t i = 0; i < REGISTERED_PAGE_BYTES / sizeof *own; i++) {
        uint64_t difference = theirs[i] ^ agreed[i], changed = 0;
        if (!difference)
            continue;
        for (unsigned shift = 0; shift < 64; shift += 8)
            changed |= (uint8_t)(difference >> shift) ? low_bits(8) << shift : 0;
        uint64_t old = __atomic_load_n(&own[i], __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(&own[i], &old, (old & ~changed) | (theirs[i] & changed), true,
                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        }
    }
}

static bool read_pages(const struct registrations *registrations, const struct registration *registration,
                       uint64_t first, uint64_t count, uint64_t *theirs)
{
    struct stretch stretch = {registration->first_page_address + first * REGISTERED_PAGE_BYTES,
                              count * REGISTERED_PAGE_BYTES};
    return registration_transfer(registrations->memory, registration, stretch, theirs, false);
}

/* Brings a page of the stand-in up to what the program has. */
static void take_page(const struct registrations *registrations, const struct registration *registration, uint64_t page,
                      const uint64_t *theirs)
{
    uint64_t address = registration->first_page_address + page * REGISTERED_PAGE_BYTES;
    void *own = stand_in_on_host(registrations->memory, registration, address),
         *agreed = agreed_at(registration, address);
    uint64_t fetched_at = registration->fetched_at[page];
    if (!fetched_at || memcmp(theirs, agreed, REGISTERED_PAGE_BYTES) != 0) {
        if (fetched_at < registrations->settled_epoch)
            memcpy(own, theirs, REGISTERED_PAGE_BYTES);
        else
            merge_page(own, agreed, theirs);
        memcpy(agreed, theirs, REGISTERED_PAGE_BYTES);
    }
    registration->fetched_at[page] = registrations->epoch;
}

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

/* The lock must be held. */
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

/* The pages that follow it may have been unmapped, which is no fault until a kernel uses them. */
static bool fetch_page(struct registrations *registrations, const struct registration *registration, uint64_t page)
{
    pthread_mutex_lock(&registrations->lock);
    registrations->is_in_use = true;
    if (!is_current(registrations, registration, page) &&
        !fetch_pages(registrations, registration, page, pages_to_fetch(registrations, registration, page)))
        fetch_pages(registrations, registration, page, 1);
    bool is_fetched = is_current(registrations, registration, page);
    pthread_mutex_unlock(&registrations->lock);
    return is_fetched;
}

static bool fetch(struct registrations *registrations, const struct registration *registration, struct stretch stretch)
{
    uint64_t offset = stretch.start - registration->first_page_address;
    for (uint64_t page = offset / REGISTERED_PAGE_BYTES; page * REGISTERED_PAGE_BYTES < offset + stretch.bytes; page++)
        if (!is_current(registrations, registration, page) && !fetch_page(registrations, registration, page))
            return false;
    return true;
}

/* A new stand-in is zeros, and stays untouched where the program's pages are too. */
static void fetch_whole(void *listener, struct registration *registration)
{
    const struct registrations *registrations = listener;
    uint64_t theirs[REGISTERED_PAGE_BYTES / sizeof(uint64_t)];
    for (uint64_t page = 0; page < registration->page_count; page++)
        if (read_pages(registrations, registration, page, 1, theirs) &&
            (registration->fetched_at[page] || !is_all_zeros((const uint8_t *)theirs, sizeof theirs)))
            take_page(registrations, registration, page, theirs);
}

void stand_ins_fetch_all(struct memory *memory)
{
    if (!memory_has_program(memory))
        return;
    stand_ins_settle(memory);
    memory->registrations->is_in_use = true;
    registrations_visit(memory->registrations, fetch_whole, memory->registrations);
    stand_ins_settle(memory);
}

/* What kernels call */

/* One access may stray anywhere in a registration's pages. Anything longer must stay within its bytes, since the rest
 * may be another registration's, with another stand-in. */
static bool may_reach(const struct registration *registration, struct stretch stretch, enum intent intent)
{
    uint64_t start = registration->start, bytes = registration->bytes;
    if (stretch.bytes <= MAX_ACCESS_BYTES) {
        start = registration->first_page_address;
        bytes = registration->page_count * REGISTERED_PAGE_BYTES;
    }
    return stretch.bytes <= bytes && stretch.start - start <= bytes - stretch.bytes &&
           (intent == INTENT_READ || !registration->is_read_only);
}

static uint8_t *reach(struct registered_memory *self, uint64_t address, uint64_t bytes, enum intent intent)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    const struct registration *registration = find_on_page(registrations, address);
    struct stretch stretch = {address, bytes};
    if (!registration || !may_reach(registration, stretch, intent))
        return NULL;
    uint8_t *place = stand_in_on_host(registrations->memory, registration, address);
    if (!memory_has_program(registrations->memory))
        return place;
    if (!fetch(registrations, registration, stretch))
        return NULL;
    return intent == INTENT_READ || writers_note(registrations, registration, stretch, intent) ? place : NULL;
}

static void send_writes(struct registered_memory *self)
{
    writers_send_own(CONTAINER_OF(self, struct registrations, for_kernels));
}

static void synchronise(struct registered_memory *self)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    if (!registrations->is_in_use)
        return;
    writers_send_own(registrations);
    pthread_mutex_lock(&registrations->lock);
    registrations->epoch++;
    pthread_mutex_unlock(&registrations->lock);
}

bool stand_ins_settle(struct memory *memory)
{
    struct registrations *registrations = memory->registrations;
    if (!registrations || !registrations->is_in_use)
        return true;
    writers_send_all(registrations);
    registrations->settled_epoch = ++registrations->epoch;
    registrations->is_in_use = false;
    return !registrations->has_failed;
}

const struct registered_memory stand_in_methods = {find_stand_in, reach, send_writes, synchronise};
