/* Kernels' view of registered memory. The executor needs a host address for every access, and the program's pages have
 * none in this process. So each registration has a stand-in, which works like a GPU's cache of system memory:
 *
 * - A page is fetched when a kernel first reaches it in an epoch.
 * - The bytes that kernels write are listed, and only those are sent back.
 * - A fence, an atomic with a result or a volatile access sends its thread's writes and starts a new epoch. So does the
 * end of each slice of an engine's work, for all threads.
 *
 * Nothing here costs more than what kernels touch, however much is registered. */
#include "base/page_map.h"
#include "device/registrations_state.h"
#include "ptx/types.h"

#include <stdatomic.h>
#include <string.h>

static uint8_t *agreed_at(const struct registration *registration, uint64_t address)
{
    return registration->agreed + (address - registration->first_page_address);
}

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

static bool read_page(const struct registrations *registrations, const struct registration *registration, uint64_t page,
                      uint64_t *theirs)
{
    struct stretch stretch = {registration->first_page_address + page * REGISTERED_PAGE_BYTES, REGISTERED_PAGE_BYTES};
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

static bool fetch_page(struct registrations *registrations, const struct registration *registration, uint64_t page)
{
    uint64_t theirs[REGISTERED_PAGE_BYTES / sizeof(uint64_t)];
    pthread_mutex_lock(&registrations->lock);
    registrations->is_in_use = true;
    if (!is_current(registrations, registration, page) && read_page(registrations, registration, page, theirs))
        take_page(registrations, registration, page, theirs);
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
        if (read_page(registrations, registration, page, theirs) &&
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

/* Sending */

static void send(struct registrations *registrations, const struct registration *registration, struct stretch stretch)
{
    uint8_t *agreed = agreed_at(registration, stretch.start);
    memcpy(agreed, stand_in_on_host(registrations->memory, registration, stretch.start), stretch.bytes);
    if (!registration_transfer(registrations->memory, registration, stretch, agreed, true))
        registrations->has_failed = true;
}

static void send_changes(struct registrations *registrations, const struct pending_write *write)
{
    const uint8_t *own = stand_in_on_host(registrations->memory, write->registration, write->stretch.start);
    const uint8_t *agreed = agreed_at(write->registration, write->stretch.start);
    for (uint64_t start = 0, end = 0; start < write->stretch.bytes; start = end + 1) {
        for (end = start; end < write->stretch.bytes && own[end] != agreed[end];)
            end++;
        if (end > start)
            send(registrations, write->registration, (struct stretch){write->stretch.start + start, end - start});
    }
}

/* Makes one write take in another that starts within it or at its end. */
static bool absorb(struct pending_write *write, const struct pending_write *next)
{
    uint64_t offset = next->stretch.start - write->stretch.start;
    if (next->registration != write->registration || next->is_certain != write->is_certain ||
        offset > write->stretch.bytes)
        return false;
    write->stretch.bytes = MAX(write->stretch.bytes, offset + next->stretch.bytes);
    return true;
}

static int by_address(const void *left, const void *right)
{
    const struct pending_write *a = left, *b = right;
    return (a->stretch.start > b->stretch.start) - (a->stretch.start < b->stretch.start);
}

/* No fence lies between the writes of a list, so they may go in any order, and neighbours go together. */
static void send_all(struct registrations *registrations, struct writer *writer)
{
    struct pending_write *writes = writer->writes.items;
    size_t count = writer->writes.count;
    if (count > 1)
        qsort(writes, count, sizeof *writes, by_address);
    for (size_t i = 0; i < count;) {
        struct pending_write *write = &writes[i++];
        while (i < count && absorb(write, &writes[i]))
            i++;
        if (write->is_certain)
            send(registrations, write->registration, write->stretch);
        else
            send_changes(registrations, write);
    }
    writer->writes.count = 0;
}

/* The calling thread's. Null when out of memory. */
static struct writer *own_writer(struct registrations *registrations)
{
    FOR_EACH_ITEM(writer, &registrations->writers)
        if (pthread_equal(writer->thread, pthread_self()))
            return writer;
    if (!LIST_APPEND(&registrations->writers, (struct writer){.thread = pthread_self()}))
        return NULL;
    return &registrations->writers.items[registrations->writers.count - 1];
}

static bool note_write(struct registrations *registrations, struct pending_write write)
{
    pthread_mutex_lock(&registrations->lock);
    struct writer *writer = own_writer(registrations);
    bool is_noted =
        writer && ((writer->writes.count && absorb(&writer->writes.items[writer->writes.count - 1], &write)) ||
                   LIST_APPEND(&writer->writes, write));
    pthread_mutex_unlock(&registrations->lock);
    return is_noted;
}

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
    struct pending_write write = {
        .registration = registration, .stretch = stretch, .is_certain = intent == INTENT_WRITE};
    return intent == INTENT_READ || note_write(registrations, write) ? place : NULL;
}

static void synchronise(struct registered_memory *self)
{
    struct registrations *registrations = CONTAINER_OF(self, struct registrations, for_kernels);
    if (!registrations->is_in_use)
        return;
    pthread_mutex_lock(&registrations->lock);
    struct writer *writer = own_writer(registrations);
    if (writer)
        send_all(registrations, writer);
    registrations->epoch++;
    pthread_mutex_unlock(&registrations->lock);
}

bool stand_ins_settle(struct memory *memory)
{
    struct registrations *registrations = memory->registrations;
    if (!registrations || !registrations->is_in_use)
        return true;
    FOR_EACH_ITEM(writer, &registrations->writers)
        send_all(registrations, writer);
    registrations->settled_epoch = ++registrations->epoch;
    registrations->is_in_use = false;
    return !registrations->has_failed;
}

const struct registered_memory stand_in_methods = {find_stand_in, reach, synchronise};
