/* Stream-ordered memory. Memory that is there early serves as well as memory that comes in the stream's order, so a
 * pool holds nothing back, and only keeps count. */
#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/memory/memory.h"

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

enum { PINNED = 1, MANAGED = 2 };

struct pool {
    enum memory_kind kind;
    uint64_t most_bytes;
    uint64_t attributes[POOL_ATTRIBUTES];
    bool device_has_access; /* as the program has set it, for a pool in the host's memory */
};

static void *default_pool, *chosen_pool;

enum status check_location(struct location location)
{
    return location.type == LOCATION_DEVICE
               ? check_device(location.id)
               : require(location.type >= LOCATION_HOST && location.type <= LOCATION_HOST_NODE);
}

static enum status create(void **handle, const struct pool_properties *wanted)
{
    enum status status = require(handle && wanted && wanted->allocation_type - PINNED <= MANAGED - PINNED)
                             ?: check_location(wanted->location);
    if (status != STATUS_OK || wanted->handle_types)
        return status ?: unsupported("a pool that processes share");
    struct pool pool = {wanted->allocation_type == MANAGED         ? MEMORY_MANAGED
                        : wanted->location.type == LOCATION_DEVICE ? MEMORY_DEVICE
                                                                   : MEMORY_PINNED,
                        wanted->most_bytes ?: UINT64_MAX,
                        {[POOL_FOLLOWS_EVENTS] = true, true, true}};
    return object_create(handle, OBJECT_POOL, &pool, sizeof pool) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static enum status find(const void *handle, struct pool **pool)
{
    return require((*pool = object_find(handle, OBJECT_POOL)));
}

static enum status check_pool(const void *handle)
{
    return find(handle, &(struct pool *){NULL});
}

static enum status get_default(void **handle)
{
    struct pool_properties properties = {PINNED, .location.type = LOCATION_DEVICE};
    return (check_pool(default_pool) == STATUS_OK ? STATUS_OK : create(&default_pool, &properties))
               ?: GIVE(handle, default_pool);
}

static enum status get_chosen(void **handle)
{
    return check_pool(chosen_pool) == STATUS_OK ? GIVE(handle, chosen_pool) : get_default(handle);
}

static enum status count_use(struct pool *pool, uint64_t bytes)
{
    uint64_t *counts = pool->attributes;
    counts[POOL_RESERVED] = counts[POOL_USED] += bytes;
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

static enum status allocate_from(void **address, size_t bytes, void *handle, const void *stream_name)
{
    struct pool *pool = NULL;
    struct stream *stream = NULL;
    enum status status = find(handle, &pool) ?: stream_for_work(stream_name, &stream) ?: GIVE(address, NULL);
    if (status != STATUS_OK || !bytes)
        return status;
    if (stream->capture) {
        struct node_request request = {NODE_ALLOCATE,
                                       .allocation = {{PINNED, .location.type = LOCATION_DEVICE}, .bytes = bytes}};
        return capture_request(stream, &request) ?: GIVE(address, request.allocation.address);
    }
    status = bytes > pool->most_bytes - pool->attributes[POOL_USED]
                 ? STATUS_OUT_OF_MEMORY
                 : allocate_in_stream(address, bytes, pool->kind, (uintptr_t)handle, stream->handle);
    return status ?: LOCKED(count_use(pool, bytes));
}

static enum status allocate_in_order(void **address, size_t bytes, const void *stream)
{
    void *pool = NULL;
    return LOCKED(get_chosen(&pool)) ?: allocate_from(address, bytes, pool, stream);
}

static enum status release_in_order(void *address, const void *stream_name)
{
    struct stream *stream = NULL;
    struct allocation found;
    enum status status = stream_for_work(stream_name, &stream);
    if (status != STATUS_OK || !address)
        return status;
    if (stream->capture)
        return capture_request(stream, &(struct node_request){NODE_FREE, .object = address});
    status = find_allocation(address, &found) ?: require(found.start == address);
    if (status != STATUS_OK || (status = graph_memory_free(&found)) != STATUS_NOT_FOUND)
        return status;
    if (!(found.kind & MEMORY_REGISTERED))
        disown(possession_of(found.kind), (uintptr_t)address);
    status = release_in_stream(address, stream->handle);
    if (status == STATUS_OK)
        pool_note_free(&found);
    return status;
}

static enum status get_attribute(const void *handle, enum pool_attribute attribute, void *value)
{
    struct pool *pool = NULL;
    return find(handle, &pool) ?: require(attribute > 0 && attribute < POOL_ATTRIBUTES)
           ?: attribute < POOL_THRESHOLD ? GIVE((int *)value, (int)pool->attributes[attribute]) : GIVE((uint64_t *)value, pool->attributes[attribute]);
}

/* A high-water mark can only be reset. */
static enum status set_attribute(const void *handle, enum pool_attribute attribute, const void *value)
{
    struct pool *pool = NULL;
    bool is_mark = attribute == POOL_MOST_RESERVED || attribute == POOL_MOST_USED;
    enum status status =
        find(handle, &pool)
            ?: require(value && (is_mark ? !*(const uint64_t *)value : attribute > 0 && attribute <= POOL_THRESHOLD));
    if (status == STATUS_OK)
        pool->attributes[attribute] = is_mark                       ? pool->attributes[POOL_USED]
                                      : attribute == POOL_THRESHOLD ? *(const uint64_t *)value
                                                                    : *(const int *)value != 0;
    return status;
}

static enum status destroy(void *handle)
{
    enum status status = check_pool(handle) ?: require(handle != default_pool);
    if (status == STATUS_OK)
        object_destroy(handle);
    return status;
}

/* Whoever a pool's memory lies with always has access to it. */
static bool is_at_home(const struct pool *pool, struct location location)
{
    return pool->kind == MEMORY_MANAGED || (pool->kind == MEMORY_DEVICE) == (location.type == LOCATION_DEVICE);
}

static enum status set_access(struct pool *pool, struct access access)
{
    enum status status = check_location(access.location);
    if (status != STATUS_OK || is_at_home(pool, access.location))
        return status ?: require(access.rights == ACCESS_READ_WRITE);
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
    enum status status = find(handle, &pool) ?: require(location) ?: check_location(*location);
    if (status != STATUS_OK)
        return status;
    return GIVE(rights, is_at_home(pool, *location) || pool->device_has_access ? ACCESS_READ_WRITE : ACCESS_NONE);
}

ENTRY_WITH_TWIN(cuMemAllocAsync, _ptsz, (void **address, size_t bytes, void *stream),
                allocate_in_order(address, bytes, STREAM(stream)))
ENTRY_WITH_TWIN(cuMemAllocFromPoolAsync, _ptsz, (void **address, size_t bytes, void *pool, void *stream),
                allocate_from(address, bytes, pool, STREAM(stream)))
ENTRY_WITH_TWIN(cuMemFreeAsync, _ptsz, (void *address, void *stream), release_in_order(address, STREAM(stream)))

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
ENTRY(cuDeviceSetMemPool, (int device, void *pool), check_device(device) ?: check_pool(pool) ?: (chosen_pool = pool, STATUS_OK))
