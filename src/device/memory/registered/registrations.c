#include "device/memory/registered/state.h"

#include "base/formats/archive.h"
#include "device/memory/touched.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct registration *registration_at(const struct memory *memory, uint64_t address)
{
    return registrations_find(memory->registrations, (struct stretch){.start = address, .bytes = 1});
}

const struct registration *registration_holding(const struct memory *memory, struct stretch range)
{
    const struct registration *found = registration_at(memory, range.start);
    return found && range.bytes <= found->start + found->bytes - range.start ? found : NULL;
}

static struct registration *registration_starting(const struct memory *memory, uint64_t start)
{
    struct registration *found =
        registrations_find(memory->registrations, (struct stretch){.start = start, .bytes = 1});
    return found && found->start == start ? found : NULL;
}

void registrations_visit(const struct registrations *registrations, registration_visitor *visit, void *closure)
{
    if (!registrations)
        return;
    FOR_EACH_ITEM(registration, &registrations->by_address)
        visit(closure, *registration);
}

struct stretch registrations_extent(const struct memory *memory)
{
    const struct registrations *registrations = memory->registrations;
    if (!registrations || !registrations->by_address.count)
        return (struct stretch){0};
    return (struct stretch){.start = registrations->lowest,
                            .bytes = registrations->highest_end - registrations->lowest};
}

static void registration_destroy(struct registration *registration)
{
    free(registration->system_addresses);
    free(registration->clean_copy);
    free((void *)registration->fetched_at);
    free((void *)registration->copied_at);
    free(registration);
}

static void registrations_destroy(struct registrations *registrations)
{
    FOR_EACH_ITEM(registration, &registrations->by_address)
        registration_destroy(*registration);
    free(registrations->by_address.items);
    write_back_destroy(registrations);
    if (registrations->program_file >= 0)
        close(registrations->program_file);
    scatter_close(&registrations->scatter);
    free(registrations);
}

/* Makes the table when it is first needed. Null when out of memory. */
static struct registrations *registrations_of(struct memory *memory)
{
    if (memory->registrations)
        return memory->registrations;
    struct registrations *registrations = calloc(1, sizeof *registrations);
    if (!registrations)
        return NULL;
    registrations->for_kernels = page_cache_methods;
    registrations->memory = memory;
    registrations->lowest = UINT64_MAX;
    registrations->program_file = -1;
    registrations->scatter = NO_SCATTER_CHANNEL;
    registrations->epoch = 1;
    registrations->flushed_epoch = 1;
    pthread_mutex_init(&registrations->lock, NULL);
    pthread_cond_init(&registrations->has_fetched, NULL);
    memory->registrations = registrations;
    memory->destroy_registrations = registrations_destroy;
    return registrations;
}

/* The way to the program */

void memory_borrow_program(struct memory *memory, int file, pid_t process_id, struct scatter_channel scatter)
{
    if (memory_has_program(memory) || !registrations_of(memory)) {
        close(file);
        scatter_close(&scatter);
        return;
    }
    memory->registrations->program_file = file;
    memory->registrations->process_id = process_id;
    memory->registrations->scatter = scatter;
}

bool memory_connect_guest(struct memory *memory, struct guest_memory guest)
{
    struct registrations *registrations = registrations_of(memory);
    if (!registrations)
        return false;
    registrations->guest = guest;
    return true;
}

void memory_disconnect_guest(struct memory *memory)
{
    if (memory->registrations)
        memory->registrations->guest = (struct guest_memory){0};
}

bool memory_has_program(const struct memory *memory)
{
    return memory->registrations && registrations_have_program(memory->registrations);
}

/* Registering */

/* Works out a registration's pages. False if it cannot be a program's memory. */
static bool find_pages(const struct memory *memory, struct registration *registration)
{
    const struct address_space *space = &memory->space;
    uint64_t start = registration->start, end = start + registration->bytes;
    if (end <= start || end > INT64_MAX || (start < space->base + space->bytes && end > space->base))
        return false;
    registration->first_page_address = start - start % REGISTERED_PAGE_BYTES;
    registration->page_count = ceil_div(end - registration->first_page_address, REGISTERED_PAGE_BYTES);
    return true;
}

/* Puts a registration at its place in the table. False when out of memory. */
static bool insert(struct registrations *registrations, struct registration *registration)
{
    size_t index = registrations_search(registrations, registration->start);
    size_t later_count = registrations->by_address.count - index;
    if (!LIST_APPEND(&registrations->by_address, registration))
        return false;
    struct registration **place = &registrations->by_address.items[index];
    memmove(place + 1, place, later_count * sizeof(struct registration *));
    *place = registration;
    return true;
}

/* Enters a registration that has its pages and its cache in the table. Null when out of memory. */
static struct registration *add(struct memory *memory, struct registration wanted)
{
    struct registrations *registrations = registrations_of(memory);
    struct registration *added = registrations ? malloc(sizeof *added) : NULL;
    if (!added)
        return NULL;
    *added = wanted;
    added->clean_copy = calloc(added->page_count, REGISTERED_PAGE_BYTES);
    added->fetched_at = calloc(added->page_count, sizeof *added->fetched_at);
    added->copied_at = calloc(added->page_count, sizeof *added->copied_at);
    if (!added->clean_copy || !added->fetched_at || !added->copied_at || !insert(registrations, added)) {
        registration_destroy(added);
        return NULL;
    }
    registrations->lowest = MIN(registrations->lowest, added->start);
    registrations->highest_end = MAX(registrations->highest_end, added->start + added->bytes);
    memory->space.registered = &registrations->for_kernels;
    return added;
}

enum status memory_register(struct memory *memory, struct stretch range, bool is_read_only, uint64_t *serial)
{
    struct registration wanted = {.start = range.start, .bytes = range.bytes, .is_read_only = is_read_only};
    if (!find_pages(memory, &wanted))
        return STATUS_INVALID_VALUE;
    if (registrations_find(memory->registrations, range))
        return STATUS_ALREADY_REGISTERED;
    struct range *cache = memory_allocate(memory, wanted.page_count * REGISTERED_PAGE_BYTES, REGISTERED_PAGE_BYTES,
                                          REGISTERED_CACHE_KIND);
    if (!cache)
        return STATUS_OUT_OF_MEMORY;
    wanted.cache_address = cache->start;
    if (!add(memory, wanted)) {
        memory_free(memory, cache);
        return STATUS_OUT_OF_MEMORY;
    }
    memory_clear(memory, (struct stretch){.start = cache->start, .bytes = cache->bytes});
    memory->program_visible_count++;
    *serial = cache->serial;
    return STATUS_OK;
}

enum status memory_unregister(struct memory *memory, uint64_t start)
{
    struct registration *registration = registration_starting(memory, start);
    if (!registration)
        return STATUS_NOT_REGISTERED;
    struct registrations *registrations = memory->registrations;
    registered_cache_flush(memory);
    memory_free(memory, memory_find(memory, registration->cache_address));
    struct registration **place = &registrations->by_address.items[registrations_search(registrations, start)];
    LIST_REMOVE(&registrations->by_address, place);
    registration_destroy(registration);
    memory->program_visible_count--;
    if (!registrations->by_address.count)
        memory->space.registered = NULL;
    return STATUS_OK;
}

enum status memory_place_registration(struct memory *memory, uint64_t start, uint64_t first, const uint64_t *addresses,
                                      size_t count, bool is_writable)
{
    struct registration *registration = registration_starting(memory, start);
    if (!registration)
        return STATUS_NOT_REGISTERED;
    if (count > registration->page_count || first > registration->page_count - count)
        return STATUS_INVALID_VALUE;
    if (!count) {
        registered_cache_flush(memory);
        free(registration->system_addresses);
        registration->system_addresses = NULL;
        return STATUS_OK;
    }
    if (!registration->system_addresses)
        registration->system_addresses = calloc(registration->page_count, sizeof *addresses);
    if (!registration->system_addresses)
        return STATUS_OUT_OF_MEMORY;
    memcpy(registration->system_addresses + first, addresses, count * sizeof *addresses);
    registration->is_read_only |= !is_writable;
    return STATUS_OK;
}

/* Saving and loading. The order of the calls here is part of the stored format. */

static void archive_bounds(struct archive *archive, struct registration *registration)
{
    ARCHIVE(archive, registration->start);
    ARCHIVE(archive, registration->bytes);
    ARCHIVE(archive, registration->is_read_only);
    ARCHIVE(archive, registration->cache_address);
}

static void archive_system_addresses(struct archive *archive, struct registration *registration)
{
    size_t whole = registration->page_count * sizeof *registration->system_addresses;
    size_t bytes = registration->system_addresses ? whole : 0;
    if (!archive_number(archive, bytes != 0))
        return;
    registration->system_addresses = (uint64_t *)(void *)archive_block(archive, registration->system_addresses, &bytes);
    archive_require(archive, bytes == whole);
}

static void save_registration(void *archive, struct registration *registration)
{
    archive_bounds(archive, registration);
    archive_system_addresses(archive, registration);
}

/* Whether a loaded registration has a cache that is there, and large enough. */
static bool has_sound_cache(const struct memory *memory, const struct registration *registration)
{
    const struct range *cache = memory_find(memory, registration->cache_address);
    if (!cache || cache->kind != REGISTERED_CACHE_KIND || cache->start != registration->cache_address)
        return false;
    return address_translate_range(&memory->space, cache->start, registration->page_count * REGISTERED_PAGE_BYTES,
                                   true);
}

static void load_registration(struct archive *archive, struct memory *memory)
{
    struct registration wanted = {0};
    archive_bounds(archive, &wanted);
    bool is_possible = find_pages(memory, &wanted);
    bool overlaps =
        registrations_find(memory->registrations, (struct stretch){.start = wanted.start, .bytes = wanted.bytes});
    struct registration *added =
        is_possible && !overlaps && has_sound_cache(memory, &wanted) ? add(memory, wanted) : NULL;
    if (archive_require(archive, added != NULL) && added)
        archive_system_addresses(archive, added);
}

void registrations_archive(struct archive *archive, struct memory *memory)
{
    uint64_t count = archive_number(archive, memory->registrations ? memory->registrations->by_address.count : 0);
    if (!archive->is_loading)
        registrations_visit(memory->registrations, save_registration, archive);
    for (uint64_t i = 0; archive->is_loading && i < count && !archive->has_failed; i++)
        load_registration(archive, memory);
}
