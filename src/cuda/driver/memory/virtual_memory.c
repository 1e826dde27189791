/* Virtual memory management: addresses and the memory behind them, got separately. An allocation's pages move to the
 * first mapping that is given access, and back when the last loses it. Further mappings are aliases of those. */
#include "cuda/driver/memory/pointers.h"

#include <search.h>
#include <unistd.h>

enum { PINNED = 1 };

/* CUmemAllocationProp */
struct backing_properties {
    unsigned type, handle_types;
    struct location location;
    void *security;
    uint8_t compresses, has_rdma, rest[6];
};

struct backing {
    struct backing_properties properties;
    char *start;
    size_t bytes;
    unsigned users; /* the program's references, and mappings */
    struct mapping *first_mapping;
};

struct mapping {
    char *start;
    size_t bytes;
    void *backing;
    unsigned rights;
    struct mapping *next; /* of the same backing */
};

static void *mappings; /* a search tree */

/* Those that overlap compare equal. */
static int compare(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->start >= b->start + b->bytes) - (a->start + a->bytes <= b->start);
}

static struct backing *backing_of(const struct mapping *mapping)
{
    return object_find(mapping->backing, OBJECT_BACKING);
}

static void discard(struct mapping *mapping)
{
    tdelete(mapping, &mappings, compare);
    free(mapping);
}

/* Those from before a reset have lost their backing, and go when they are next met. */
static struct mapping *mapping_within(const char *start, size_t bytes)
{
    struct mapping key = {(char *)start, bytes}, **found = NULL;
    while ((found = tfind(&key, &mappings, compare)) && !backing_of(*found))
        discard(*found);
    return found ? *found : NULL;
}

bool mapping_find(const void *pointer, struct mapped_memory *found)
{
    driver_lock();
    const struct mapping *mapping = mapping_within(pointer, 1);
    if (mapping)
        *found = (struct mapped_memory){.start = mapping->start,
                                        .bytes = mapping->bytes,
                                        .rights = mapping->rights,
                                        .backing_start = backing_of(mapping)->start,
                                        .handle_types = backing_of(mapping)->properties.handle_types};
    driver_unlock(STATUS_OK);
    return mapping;
}

/* Succeeds if mappings cover the bytes, and end with them. */
static enum status check_mapped(const char *start, size_t bytes)
{
    const struct mapping *mapping = NULL;
    size_t covered = 0;
    while (covered < bytes && (mapping = mapping_within(start + covered, 1)) && mapping->start == start + covered)
        covered += mapping->bytes;
    return require(bytes && covered == bytes);
}

/* The address that a program would like is only a hint. */
static enum status reserve(void **address, size_t bytes, size_t alignment, uintptr_t liked)
{
    struct command command = {COMMAND_ALLOCATE,
                              .memory = {alignment, round_up(bytes, MAPPING_GRANULE), MEMORY_RESERVED}};
    struct reply reply;
    return require(address && (bytes | liked) % (size_t)getpagesize() == 0) ?: device_call(command, NULL, &reply) ?: GIVE(address, (void *)(uintptr_t)reply.values[0]);
}

static enum status free_addresses(char *start, size_t bytes)
{
    struct allocation found;
    return find_allocation(start, &found) ?: require(found.start == start && found.bytes == round_up(bytes, MAPPING_GRANULE)) ?: require(!mapping_within(start, found.bytes)) ?: release(start, MEMORY_RESERVED);
}

static enum status check_properties(const struct backing_properties *properties)
{
    return require(properties && properties->type == PINNED) ?: check_location(properties->location)
           ?: properties->location.type != LOCATION_DEVICE ? unsupported("mapping the host's memory with cuMemCreate") : STATUS_OK;
}

static enum status create(void **handle, size_t bytes, const struct backing_properties *properties)
{
    static _Atomic bool was_said;
    void *start = NULL;
    enum status status = require(handle) ?: check_properties(properties) ?: allocate(&start, bytes, MEMORY_BACKING, 0);
    if (status != STATUS_OK)
        return status;
    if (!object_create(handle, OBJECT_BACKING, &(struct backing){*properties, start, bytes, 1}, sizeof(struct backing)))
        return STATUS_OUT_OF_MEMORY;
    return properties->compresses ? note_unmodelled("compressible memory", &was_said) : STATUS_OK;
}

static enum status let_go(void *handle)
{
    struct backing *backing = object_find(handle, OBJECT_BACKING);
    if (!backing || --backing->users)
        return require(backing);
    enum status status = release(backing->start, MEMORY_BACKING);
    object_destroy(handle);
    return status;
}

static enum status map(char *start, size_t bytes, void *handle)
{
    struct backing *backing = object_find(handle, OBJECT_BACKING);
    enum status status = require(backing && bytes && bytes <= backing->bytes &&
                                 ((uintptr_t)start | bytes) % MAPPING_GRANULE == 0 && !mapping_within(start, bytes))
                             ?: check_range(start, bytes, MEMORY_RESERVED);
    if (status != STATUS_OK)
        return status;
    struct mapping *mapping = malloc(sizeof *mapping);
    if (mapping)
        *mapping = (struct mapping){.start = start, .bytes = bytes, .backing = handle, .next = backing->first_mapping};
    if (!mapping || !tsearch(mapping, &mappings, compare)) {
        free(mapping);
        return STATUS_OUT_OF_MEMORY;
    }
    backing->first_mapping = mapping;
    backing->users++;
    return STATUS_OK;
}

/* Every mapping starts at its backing's start, so the longest other one with access has all the pages that any has. It
 * is cut to the length of this one, and is empty if there is none. */
static struct mapping find_sharer(const struct mapping *mapping)
{
    struct mapping longest = {0};
    for (const struct mapping *other = backing_of(mapping)->first_mapping; other; other = other->next)
        if (other != mapping && other->rights != ACCESS_NONE && other->bytes > longest.bytes)
            longest = *other;
    longest.bytes = MIN(longest.bytes, mapping->bytes);
    return longest;
}

static enum status map_pages(enum command_kind kind, const char *to, const char *from, size_t bytes)
{
    struct command command = {kind, .copy = {.to = (uintptr_t)to, .from = (uintptr_t)from, .row_bytes = bytes}};
    return bytes ? device_call(command, NULL, NULL) : STATUS_OK;
}

static enum status drop_alias(const char *start, size_t bytes)
{
    struct command command = {COMMAND_DROP_ALIAS, .memory = {(uintptr_t)start, bytes}};
    return bytes ? device_call(command, NULL, NULL) : STATUS_OK;
}

static enum status bring_pages(const struct mapping *mapping)
{
    struct mapping sharer = find_sharer(mapping);
    size_t shared = sharer.bytes;
    enum status status = map_pages(COMMAND_ALIAS_PAGES, mapping->start, sharer.start, shared);
    if (status != STATUS_OK)
        return status;
    status = map_pages(COMMAND_MOVE_PAGES, mapping->start + shared, backing_of(mapping)->start + shared,
                       mapping->bytes - shared);
    if (status != STATUS_OK)
        drop_alias(mapping->start, shared);
    return status;
}

static enum status take_pages_away(const struct mapping *mapping)
{
    size_t shared = find_sharer(mapping).bytes;
    return map_pages(COMMAND_MOVE_PAGES, backing_of(mapping)->start + shared, mapping->start + shared,
                     mapping->bytes - shared)
               ?: drop_alias(mapping->start, shared);
}

/* Pages are writable when they arrive. */
static enum status set_rights(struct mapping *mapping, unsigned rights)
{
    enum status status = STATUS_OK;
    if (rights == ACCESS_NONE && mapping->rights != ACCESS_NONE)
        status = take_pages_away(mapping);
    else if (rights != ACCESS_NONE && mapping->rights == ACCESS_NONE)
        status = bring_pages(mapping);
    if (status == STATUS_OK && rights != ACCESS_NONE && (rights == ACCESS_READ) != (mapping->rights == ACCESS_READ)) {
        struct command command = {
            COMMAND_PROTECT,
            .memory = {.address = (uintptr_t)mapping->start, .bytes = mapping->bytes, .flags = rights == ACCESS_READ}};
        status = device_call(command, NULL, NULL);
    }
    if (status == STATUS_OK)
        mapping->rights = rights;
    return status;
}

static enum status check_accesses(const struct access *accesses, size_t count)
{
    enum status status = require(accesses && count);
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        unsigned rights = accesses[i].rights;
        status = check_location(accesses[i].location) ?: require(accesses[i].location.type == LOCATION_DEVICE)
            ?: require(rights == ACCESS_NONE || rights == ACCESS_READ || rights == ACCESS_READ_WRITE);
    }
    return status;
}

static enum status set_access(char *start, size_t bytes, unsigned rights)
{
    enum status status = check_mapped(start, bytes);
    for (size_t done = 0; done < bytes && status == STATUS_OK; done += mapping_within(start + done, 1)->bytes)
        status = set_rights(mapping_within(start + done, 1), rights);
    return status;
}

static enum status unmap_one(struct mapping *mapping)
{
    void *handle = mapping->backing;
    enum status status = set_rights(mapping, ACCESS_NONE);
    if (status != STATUS_OK)
        return status;
    struct mapping **link = &backing_of(mapping)->first_mapping;
    while (*link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    discard(mapping);
    return let_go(handle);
}

static enum status unmap(char *start, size_t bytes)
{
    enum status status = check_mapped(start, bytes);
    for (struct mapping *mapping = NULL; status == STATUS_OK && (mapping = mapping_within(start, bytes));)
        status = unmap_one(mapping);
    return status;
}

static enum status retain(void **handle, const char *address)
{
    const struct mapping *mapping = mapping_within(address, 1);
    enum status status = mapping ? GIVE(handle, mapping->backing) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        backing_of(mapping)->users++;
    return status;
}

static enum status get_properties(struct backing_properties *properties, const void *handle)
{
    const struct backing *backing = object_find(handle, OBJECT_BACKING);
    return backing ? GIVE(properties, backing->properties) : STATUS_INVALID_VALUE;
}

static enum status get_access(uint64_t *rights, struct location location, const char *address)
{
    const struct mapping *mapping = mapping_within(address, 1);
    return mapping ? GIVE(rights, location.type == LOCATION_DEVICE ? mapping->rights : ACCESS_NONE)
                   : STATUS_INVALID_VALUE;
}

#undef ENTERED
#define ENTERED(body) (check_device(0) ?: LOCKED(body))

ENTRY(cuMemAddressReserve, (void **address, size_t bytes, size_t alignment, uintptr_t liked, uint64_t flags),
      require(!flags) ?: reserve(address, bytes, alignment, liked))
ENTRY(cuMemAddressFree, (char *start, size_t bytes), free_addresses(start, bytes))
ENTRY(cuMemGetAllocationGranularity, (size_t * bytes, const struct backing_properties *properties),
      check_properties(properties) ?: GIVE(bytes, MAPPING_GRANULE))
ENTRY(cuMemCreate, (void **backing, size_t bytes, const struct backing_properties *properties, uint64_t flags),
      require(!flags) ?: create(backing, bytes, properties))
ENTRY(cuMemRelease, (void *backing), let_go(backing))
ENTRY(cuMemRetainAllocationHandle, (void **backing, const char *address), retain(backing, address))
ENTRY(cuMemGetAllocationPropertiesFromHandle, (struct backing_properties * properties, void *backing),
      get_properties(properties, backing))
ENTRY(cuMemMap, (char *start, size_t bytes, size_t offset, void *backing, uint64_t flags),
      require(!offset && !flags) ?: map(start, bytes, backing))
ENTRY(cuMemGetAccess, (uint64_t *rights, const struct location *location, const char *address),
      require(location) ?: check_location(*location) ?: get_access(rights, *location, address))

/* There is one device, so the last entry decides. Work that is queued keeps the rights that it was given. */
EXPORT enum status cuMemSetAccess(char *start, size_t bytes, const struct access *accesses, size_t count)
{
    enum status status = check_device(0) ?: check_accesses(accesses, count);
    if (status != STATUS_OK)
        return status;
    unsigned rights = accesses[count - 1].rights;
    struct mapped_memory old = {0};
    for (char *at = start; at < start + bytes && old.rights <= rights && mapping_find(at, &old);)
        at = old.start + old.bytes;
    return (old.rights > rights ? wait_for_context() : STATUS_OK) ?: LOCKED(set_access(start, bytes, rights));
}

EXPORT enum status cuMemUnmap(char *start, size_t bytes)
{
    return check_device(0) ?: wait_for_context() ?: LOCKED(unmap(start, bytes));
}
