#include "cuda/driver/memory/virtual_memory.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/memory.h"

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

/* The physical memory that cuMemCreate makes. Its pages are at `start` while no mapping has access. */
struct backing {
    struct backing_properties properties;
    char *start;
    size_t bytes;
    unsigned users; /* the program's references, and mappings */
    struct mapping *first_mapping;
};

/* Reserved addresses that cuMemMap has tied to a backing, whose handle is `backing`. */
struct mapping {
    char *start;
    size_t bytes;
    void *backing;
    unsigned rights;
    struct mapping *next; /* of the same backing */
};

static void *mappings; /* a search tree */

/* Orders mappings by address. Those that overlap compare equal, so that any byte of one finds it. */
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

/* Returns a mapping that overlaps some bytes, or null. Mappings from before a reset have lost their backing, and are
 * discarded when they are met here. */
static struct mapping *mapping_within(const char *start, size_t bytes)
{
    struct mapping key = {.start = (char *)start, .bytes = bytes};
    for (;;) {
        struct mapping **found = tfind(&key, &mappings, compare);
        if (!found)
            return NULL;
        if (backing_of(*found))
            return *found;
        discard(*found);
    }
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

/* Succeeds if some bytes are exactly a series of whole mappings. */
static enum status check_mapped(const char *start, size_t bytes)
{
    size_t covered = 0;
    while (covered < bytes) {
        const struct mapping *mapping = mapping_within(start + covered, 1);
        if (!mapping || mapping->start != start + covered)
            break;
        covered += mapping->bytes;
    }
    return require(bytes && covered == bytes);
}

/* Reserves addresses. The address that the program would like is only a hint, and is ignored. */
static enum status reserve(void **address, size_t bytes, size_t alignment, uintptr_t preferred)
{
    struct command command = {
        .kind = COMMAND_ALLOCATE,
        .memory = {.address = alignment, .bytes = round_up(bytes, MAPPING_GRANULE), .kind = MEMORY_RESERVED}};
    struct reply reply;
    RETURN_IF_ERROR(require(address && (bytes | preferred) % (size_t)getpagesize() == 0));
    RETURN_IF_ERROR(device_call(command, NULL, &reply));
    return SET_OUTPUT(address, (void *)(uintptr_t)reply.values[0]);
}

static enum status free_addresses(char *start, size_t bytes)
{
    struct allocation found;
    RETURN_IF_ERROR(find_allocation(start, &found));
    RETURN_IF_ERROR(require(found.start == start && found.bytes == round_up(bytes, MAPPING_GRANULE)));
    RETURN_IF_ERROR(require(!mapping_within(start, found.bytes)));
    return memory_free(start, MEMORY_RESERVED);
}

static enum status check_properties(const struct backing_properties *properties)
{
    RETURN_IF_ERROR(require(properties && properties->type == PINNED));
    RETURN_IF_ERROR(check_location(properties->location));
    return properties->location.type != LOCATION_DEVICE ? unsupported("mapping the host's memory with cuMemCreate")
                                                        : STATUS_OK;
}

static enum status create(void **handle, size_t bytes, const struct backing_properties *properties)
{
    static _Atomic bool was_said;
    void *start = NULL;
    RETURN_IF_ERROR(require(handle));
    RETURN_IF_ERROR(check_properties(properties));
    RETURN_IF_ERROR(memory_allocate(&start, bytes, MEMORY_BACKING, 0));
    if (!object_create(handle, OBJECT_BACKING,
                       &(struct backing){.properties = *properties, .start = start, .bytes = bytes, .users = 1},
                       sizeof(struct backing)))
        return STATUS_OUT_OF_MEMORY;
    return properties->compresses ? note_unmodelled("compressible memory", &was_said) : STATUS_OK;
}

/* Drops one reference to a backing, and frees it after the last. */
static enum status release_backing(void *handle)
{
    struct backing *backing = object_find(handle, OBJECT_BACKING);
    if (!backing)
        return STATUS_INVALID_VALUE;
    backing->users--;
    if (backing->users)
        return STATUS_OK;
    enum status status = memory_free(backing->start, MEMORY_BACKING);
    object_destroy(handle);
    return status;
}

/* Maps the start of a backing at reserved addresses. No pages arrive until the mapping is given access. */
static enum status map(char *start, size_t bytes, void *handle)
{
    struct backing *backing = object_find(handle, OBJECT_BACKING);
    RETURN_IF_ERROR(require(backing && bytes && bytes <= backing->bytes &&
                            ((uintptr_t)start | bytes) % MAPPING_GRANULE == 0 && !mapping_within(start, bytes)));
    RETURN_IF_ERROR(check_allocated(start, bytes, MEMORY_RESERVED));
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

/* Returns the mapping from which this one can alias pages. Every mapping starts at its backing's start, so the longest
 * other one with access has all the pages that any has. It is cut to the length of this one, and is empty if there is
 * none. */
static struct mapping find_sharer(const struct mapping *mapping)
{
    struct mapping longest = {0};
    for (const struct mapping *other = backing_of(mapping)->first_mapping; other; other = other->next)
        if (other != mapping && other->rights != ACCESS_NONE && other->bytes > longest.bytes)
            longest = *other;
    longest.bytes = MIN(longest.bytes, mapping->bytes);
    return longest;
}

/* Moves or aliases pages on the device, as `kind` says. */
static enum status map_pages(enum command_kind kind, const char *to, const char *from, size_t bytes)
{
    struct command command = {.kind = kind, .copy = {.to = (uintptr_t)to, .from = (uintptr_t)from, .row_bytes = bytes}};
    return bytes ? device_call(command, NULL, NULL) : STATUS_OK;
}

static enum status drop_alias(const char *start, size_t bytes)
{
    struct command command = {.kind = COMMAND_DROP_ALIAS, .memory = {.address = (uintptr_t)start, .bytes = bytes}};
    return bytes ? device_call(command, NULL, NULL) : STATUS_OK;
}

/* Gives a mapping its pages: aliases of those that another mapping has, and the rest from its backing. */
static enum status bring_pages(const struct mapping *mapping)
{
    struct mapping sharer = find_sharer(mapping);
    size_t shared = sharer.bytes;
    RETURN_IF_ERROR(map_pages(COMMAND_ALIAS_PAGES, mapping->start, sharer.start, shared));
    enum status status = map_pages(COMMAND_MOVE_PAGES, mapping->start + shared, backing_of(mapping)->start + shared,
                                   mapping->bytes - shared);
    if (status != STATUS_OK)
        drop_alias(mapping->start, shared);
    return status;
}

/* Undoes bring_pages: returns to the backing the pages that no other mapping has, and drops the aliases. */
static enum status take_pages_away(const struct mapping *mapping)
{
    size_t shared = find_sharer(mapping).bytes;
    RETURN_IF_ERROR(map_pages(COMMAND_MOVE_PAGES, backing_of(mapping)->start + shared, mapping->start + shared,
                              mapping->bytes - shared));
    return drop_alias(mapping->start, shared);
}

/* Changes one mapping's access, and brings or removes its pages to suit. Pages are writable when they arrive. */
static enum status set_rights(struct mapping *mapping, unsigned rights)
{
    enum status status = STATUS_OK;
    if (rights == ACCESS_NONE && mapping->rights != ACCESS_NONE)
        status = take_pages_away(mapping);
    else if (rights != ACCESS_NONE && mapping->rights == ACCESS_NONE)
        status = bring_pages(mapping);
    if (status == STATUS_OK && rights != ACCESS_NONE && (rights == ACCESS_READ) != (mapping->rights == ACCESS_READ)) {
        struct command command = {
            .kind = COMMAND_PROTECT,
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
        status = check_location(accesses[i].location);
        if (status == STATUS_OK)
            status = require(accesses[i].location.type == LOCATION_DEVICE);
        if (status == STATUS_OK)
            status = require(rights == ACCESS_NONE || rights == ACCESS_READ || rights == ACCESS_READ_WRITE);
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
    RETURN_IF_ERROR(set_rights(mapping, ACCESS_NONE));
    struct mapping **link = &backing_of(mapping)->first_mapping;
    while (*link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    discard(mapping);
    return release_backing(handle);
}

static enum status unmap(char *start, size_t bytes)
{
    enum status status = check_mapped(start, bytes);
    while (status == STATUS_OK && mapping_within(start, bytes))
        status = unmap_one(mapping_within(start, bytes));
    return status;
}

static enum status retain(void **handle, const char *address)
{
    const struct mapping *mapping = mapping_within(address, 1);
    enum status status = mapping ? SET_OUTPUT(handle, mapping->backing) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        backing_of(mapping)->users++;
    return status;
}

static enum status get_properties(struct backing_properties *properties, const void *handle)
{
    const struct backing *backing = object_find(handle, OBJECT_BACKING);
    return backing ? SET_OUTPUT(properties, backing->properties) : STATUS_INVALID_VALUE;
}

static enum status get_access(uint64_t *rights, struct location location, const char *address)
{
    const struct mapping *mapping = mapping_within(address, 1);
    return mapping ? SET_OUTPUT(rights, location.type == LOCATION_DEVICE ? mapping->rights : ACCESS_NONE)
                   : STATUS_INVALID_VALUE;
}

#undef ENTERED
#define ENTERED(body) (check_device(0) ?: LOCKED(body))

ENTRY(cuMemAddressReserve, (void **address, size_t bytes, size_t alignment, uintptr_t preferred, uint64_t flags),
      require(!flags) ?: reserve(address, bytes, alignment, preferred))
ENTRY(cuMemAddressFree, (char *start, size_t bytes), free_addresses(start, bytes))
ENTRY(cuMemGetAllocationGranularity, (size_t * bytes, const struct backing_properties *properties),
      check_properties(properties) ?: SET_OUTPUT(bytes, MAPPING_GRANULE))
ENTRY(cuMemCreate, (void **backing, size_t bytes, const struct backing_properties *properties, uint64_t flags),
      require(!flags) ?: create(backing, bytes, properties))
ENTRY(cuMemRelease, (void *backing), release_backing(backing))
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
    RETURN_IF_ERROR(check_device(0));
    RETURN_IF_ERROR(check_accesses(accesses, count));
    unsigned rights = accesses[count - 1].rights;
    struct mapped_memory old = {0};
    for (char *at = start; at < start + bytes && old.rights <= rights && mapping_find(at, &old);)
        at = old.start + old.bytes;
    if (old.rights > rights)
        RETURN_IF_ERROR(contexts_wait());
    return LOCKED(set_access(start, bytes, rights));
}

EXPORT enum status cuMemUnmap(char *start, size_t bytes)
{
    RETURN_IF_ERROR(check_device(0));
    RETURN_IF_ERROR(contexts_wait());
    return LOCKED(unmap(start, bytes));
}
