#include "cuda/driver/memory/pools.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"

/* CUmemPool_attribute */
enum pool_attribute {
    POOL_FOLLOWS_EVENTS = 1,
    POOL_REUSES_FINISHED,
    POOL_ADDS_DEPENDENCIES,
    POOL_THRESHOLD,
    POOL_RESERVED,
    POOL_MOST_RESERVED,
    POOL_USED,
    POOL_MOST_USED,
    POOL_ATTRIBUTES
};

/* CUmemAllocationType */
enum { PINNED = 1, MANAGED = 2 };

struct pool {
    enum memory_kind kind;
    uint64_t most_bytes; /* that it may have in use */
    uint64_t attributes[POOL_ATTRIBUTES];
    bool device_has_access; /* as the program has set it, for a pool in the host's memory */
};

/* The handles of the device's default pool, and of the pool that cuDeviceSetMemPool chose instead. */
static void *default_pool, *chosen_pool;

/* The kind of memory that a pool with these properties allocates. */
static enum memory_kind kind_for(const struct pool_properties *properties)
{
    if (properties->allocation_type == MANAGED)
        return MEMORY_MANAGED;
    return properties->location.type == LOCATION_DEVICE ? MEMORY_DEVICE : MEMORY_PINNED;
}

static enum status create(void **handle, const struct pool_properties *wanted)
{
    RETURN_IF_ERROR(require(handle && wanted && wanted->allocation_type - PINNED <= MANAGED - PINNED));
    RETURN_IF_ERROR(check_location(wanted->location));
    if (wanted->handle_types)
        return unsupported("a pool that processes share");
    struct pool pool = {
        .kind = kind_for(wanted),
        .most_bytes = wanted->most_bytes ?: UINT64_MAX,
        .attributes = {[POOL_FOLLOWS_EVENTS] = true, [POOL_REUSES_FINISHED] = true, [POOL_ADDS_DEPENDENCIES] = true}};
    return require_memory(object_create(handle, OBJECT_POOL, &pool, sizeof pool));
}

static enum status find(const void *handle, struct pool **pool)
{
    *pool = object_find(handle, OBJECT_POOL);
    return require(*pool);
}

static enum status check_pool(const void *handle)
{
    return find(handle, &(struct pool *){NULL});
}

/* Gives the device's default pool, which is created at its first use, and again after a reset. */
static enum status get_default(void **handle)
{
    struct pool_properties properties = {.allocation_type = PINNED, .location.type = LOCATION_DEVICE};
    if (check_pool(default_pool) != STATUS_OK)
        RETURN_IF_ERROR(create(&default_pool, &properties));
    return SET_OUTPUT(handle, default_pool);
}

/* Gives the pool that cuMemAllocAsync uses. */
static enum status get_chosen(void **handle)
{
    return check_pool(chosen_pool) == STATUS_OK ? SET_OUTPUT(handle, chosen_pool) : get_default(handle);
}

/* Adds to the bytes that a pool has in use, or with a negated number subtracts. Needs the driver's lock. */
static enum status count_use(struct pool *pool, uint64_t bytes)
{
    uint64_t *counts = pool->attributes;
    counts[POOL_USED] += bytes;
    counts[POOL_RESERVED] = counts[POOL_USED];
    counts[POOL_MOST_RESERVED] = MAX(counts[POOL_MOST_RESERVED], counts[POOL_USED]);
    counts[POOL_MOST_USED] = MAX(counts[POOL_MOST_USED], counts[POOL_USED]);
    return STATUS_OK;
}

void pool_note_free(const struct allocation *allocation)
{
    driver_lock();
    struct pool *pool = object_find((void *)(uintptr_t)allocation->tag, OBJECT_POOL);
    if (pool)
        count_use(pool, -allocation->bytes);
    driver_unlock(STATUS_OK);
}

/* Allocates from a pool in a stream's order or, if the stream is being captured, adds an allocation node. */
static enum status allocate_from(void **address, size_t bytes, void *handle, const void *stream_handle)
{
    struct pool *pool = NULL;
    struct stream *stream = NULL;
    RETURN_IF_ERROR(find(handle, &pool));
    RETURN_IF_ERROR(stream_for_work(stream_handle, &stream));
    RETURN_IF_ERROR(SET_OUTPUT(address, NULL));
    if (!bytes)
        return STATUS_OK;
    if (stream->capture) {
        struct node_request request = {
            .type = NODE_ALLOCATE,
            .allocation = {.properties = {.allocation_type = PINNED, .location.type = LOCATION_DEVICE},
                           .bytes = bytes}};
        return capture_request(stream, &request) ?: SET_OUTPUT(address, request.allocation.address);
    }
    if (bytes > pool->most_bytes - pool->attributes[POOL_USED])
        return STATUS_OUT_OF_MEMORY;
    RETURN_IF_ERROR(memory_allocate_in_stream(address, bytes, pool->kind, (uintptr_t)handle, stream->handle));
    return LOCKED(count_use(pool, bytes));
}

static enum status allocate_in_order(void **address, size_t bytes, const void *stream)
{
    void *pool = NULL;
    return LOCKED(get_chosen(&pool)) ?: allocate_from(address, bytes, pool, stream);
}

static enum status get_attribute(const void *handle, enum pool_attribute attribute, void *value)
{
    struct pool *pool = NULL;
    RETURN_IF_ERROR(find(handle, &pool));
    RETURN_IF_ERROR(require(attribute > 0 && attribute < POOL_ATTRIBUTES));
    return attribute < POOL_THRESHOLD ? SET_OUTPUT((int *)value, (int)pool->attributes[attribute])
                                      : SET_OUTPUT((uint64_t *)value, pool->attributes[attribute]);
}

/* A high-water mark can only be reset. */
static enum status set_attribute(const void *handle, enum pool_attribute attribute, const void *value)
{
    struct pool *pool = NULL;
    bool is_mark = attribute == POOL_MOST_RESERVED || attribute == POOL_MOST_USED;
    RETURN_IF_ERROR(find(handle, &pool));
    if (!value)
        return STATUS_INVALID_VALUE;
    if (is_mark && *(const uint64_t *)value == 0)
        pool->attributes[attribute] = pool->attributes[POOL_USED];
    else if (attribute == POOL_THRESHOLD)
        pool->attributes[attribute] = *(const uint64_t *)value;
    else if (attribute > 0 && attribute < POOL_THRESHOLD)
        pool->attributes[attribute] = *(const int *)value != 0;
    else
        return STATUS_INVALID_VALUE;
    return STATUS_OK;
}

static enum status destroy(void *handle)
{
    enum status status = check_pool(handle) ?: require(handle != default_pool);
    if (status == STATUS_OK)
        object_destroy(handle);
    return status;
}

/* Whether a pool's memory lies at a location, which then always has access to it. */
static bool is_at_home(const struct pool *pool, struct location location)
{
    return pool->kind == MEMORY_MANAGED || (pool->kind == MEMORY_DEVICE) == (location.type == LOCATION_DEVICE);
}

/* Makes a pool the one that cuMemAllocAsync uses. */
static enum status choose(void *handle)
{
    RETURN_IF_ERROR(check_pool(handle));
    chosen_pool = handle;
    return STATUS_OK;
}

static enum status set_access(struct pool *pool, struct access access)
{
    RETURN_IF_ERROR(check_location(access.location));
    if (is_at_home(pool, access.location))
        return require(access.rights == ACCESS_READ_WRITE);
    if (access.location.type != LOCATION_DEVICE)
        return require(access.rights == ACCESS_NONE);
    if (access.rights == ACCESS_READ)
        return unsupported("read-only access to a pool");
    if (access.rights != ACCESS_NONE && access.rights != ACCESS_READ_WRITE)
        return STATUS_INVALID_VALUE;
    pool->device_has_access = access.rights == ACCESS_READ_WRITE;
    return STATUS_OK;
}

static enum status set_accesses(const void *handle, const struct access *accesses, size_t count)
{
    struct pool *pool = NULL;
    enum status status = find(handle, &pool) ?: require(accesses || !count);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = set_access(pool, accesses[i]);
    return status;
}

static enum status get_access(unsigned *rights, const void *handle, const struct location *location)
{
    struct pool *pool = NULL;
    RETURN_IF_ERROR(find(handle, &pool));
    RETURN_IF_ERROR(require(location));
    RETURN_IF_ERROR(check_location(*location));
    return SET_OUTPUT(rights, is_at_home(pool, *location) || pool->device_has_access ? ACCESS_READ_WRITE : ACCESS_NONE);
}

ENTRY_WITH_PER_THREAD(cuMemAllocAsync, _ptsz, (void **address, size_t bytes, void *stream),
                      allocate_in_order(address, bytes, STREAM(stream)))
ENTRY_WITH_PER_THREAD(cuMemAllocFromPoolAsync, _ptsz, (void **address, size_t bytes, void *pool, void *stream),
                      allocate_from(address, bytes, pool, STREAM(stream)))

#undef ENTERED
#define ENTERED(body) (check_device(0) ?: LOCKED(body))

ENTRY(cuMemPoolCreate, (void **pool, const struct pool_properties *properties), create(pool, properties))
ENTRY(cuMemPoolDestroy, (void *pool), destroy(pool))
ENTRY(cuMemPoolTrimTo, (void *pool), check_pool(pool))
ENTRY(cuMemPoolGetAttribute, (void *pool, enum pool_attribute attribute, void *value),
      get_attribute(pool, attribute, value))
ENTRY(cuMemPoolSetAttribute, (void *pool, enum pool_attribute attribute, const void *value),
      set_attribute(pool, attribute, value))
ENTRY(cuMemPoolSetAccess, (void *pool, const struct access *accesses, size_t count),
      set_accesses(pool, accesses, count))
ENTRY(cuMemPoolGetAccess, (unsigned *rights, void *pool, const struct location *location),
      get_access(rights, pool, location))
ENTRY(cuDeviceGetDefaultMemPool, (void **pool, int device), check_device(device) ?: get_default(pool))
ENTRY(cuDeviceGetMemPool, (void **pool, int device), check_device(device) ?: get_chosen(pool))
ENTRY(cuDeviceSetMemPool, (int device, void *pool), check_device(device) ?: choose(pool))

bool allocation_is_pooled(const struct allocation *allocation)
{
    return object_find((void *)(uintptr_t)allocation->tag, OBJECT_POOL);
}
