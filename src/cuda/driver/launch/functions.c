/* A kernel's attributes, and how many of its CTAs fit. */
#include "cuda/driver/driver.h"

static enum status get_attribute(int *value, enum function_attribute attribute, const void *handle)
{
    struct function *function = NULL;
    enum status status = require(attribute < FUNCTION_ATTRIBUTES) ?: function_find(handle, &function);
    if (status != STATUS_OK)
        return status;
    const struct kernel_attributes *has = &function->attributes;
    const int64_t values[FUNCTION_ATTRIBUTES] = {has->max_threads,
                                                 (int64_t)has->shared_bytes,
                                                 (int64_t)has->constant_bytes,
                                                 (int64_t)has->local_bytes,
                                                 has->registers,
                                                 has->ptx_version,
                                                 has->binary_version,
                                                 has->caches_in_l1,
                                                 has->max_dynamic_shared_bytes,
                                                 has->carve_out_percent,
                                                 has->needs_cluster,
                                                 has->cluster.x,
                                                 has->cluster.y,
                                                 has->cluster.z,
                                                 has->allows_large_clusters,
                                                 has->cluster_policy};
    return GIVE(value, (int)values[attribute]);
}

static enum status set_within(void *field, int value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        *(int32_t *)field = value;
    return require(value >= least && value <= most);
}

static enum status set_attribute(const void *handle, enum function_attribute attribute, int value)
{
    struct function *function = NULL;
    enum status status = function_find(handle, &function);
    if (status != STATUS_OK)
        return status;
    const struct kernel_description *description = function->description;
    struct kernel_attributes *has = &function->attributes;
    if (attribute >= FUNCTION_CLUSTER_X && attribute <= FUNCTION_CLUSTER_Z && description->required_cluster.x)
        return STATUS_NOT_PERMITTED;
    switch (attribute) {
    case FUNCTION_MAX_DYNAMIC_SHARED:
        return set_within(&has->max_dynamic_shared_bytes, value, 0,
                          (int64_t)description->max_shared_bytes - description->static_shared_bytes);
    case FUNCTION_CARVE_OUT: return set_within(&has->carve_out_percent, value, -1, 100);
    case FUNCTION_CLUSTER_X: return set_within(&has->cluster.x, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_CLUSTER_Y: return set_within(&has->cluster.y, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_CLUSTER_Z: return set_within(&has->cluster.z, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_ALLOWS_LARGE_CLUSTERS: return set_within(&has->allows_large_clusters, value, 0, 1);
    case FUNCTION_CLUSTER_POLICY: return set_within(&has->cluster_policy, value, 0, 2);
    default: return STATUS_INVALID_VALUE;
    }
}

static enum status set_cache_preference(const void *handle, unsigned preference)
{
    return require(preference < CACHE_PREFERENCES)
               ?: set_attribute(handle, FUNCTION_CARVE_OUT, carve_out_of_preference[preference]);
}

static enum status get_parameter(const void *handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function = NULL;
    return function_find(handle, &function) ?: require(index < function->description->parameter_count)
           ?: GIVE(offset, function->description->parameters[index].offset)
           ?: OFFER(bytes, function->description->parameters[index].bytes);
}

struct room {
    uint64_t per_sm, per_gpu;
};

static enum status find_room(void *function, struct launch_command shape, struct room *room)
{
    struct command command;
    struct reply reply = {0};
    enum status status = kernel_call_command(&(struct kernel_call){function, shape}, COMMAND_OCCUPANCY, &command)
                             ?: device_call(command, NULL, &reply);
    *room = (struct room){reply.values[0], reply.values[1]};
    return status;
}

static enum status find_plain_room(void *function, int threads, size_t shared_bytes, struct room *room)
{
    struct launch_command shape = {{1, 1, 1}, {(uint32_t)threads, 1, 1}, shared_bytes, .carve_out_percent = -1};
    return require(threads > 0) ?: find_room(function, shape, room);
}

static enum status count_ctas(int *ctas, void *function, int threads, size_t shared_bytes)
{
    struct room room;
    return find_plain_room(function, threads, shared_bytes, &room) ?: GIVE(ctas, (int)room.per_sm);
}

/* The largest block among those that keep the most threads resident. */
static enum status choose_block(int *ctas, int *threads, void *function, size_t (*shared_for)(int threads),
                                size_t shared_bytes, int limit)
{
    int most = 0, best = 0;
    struct room best_room = {0}, room;
    enum status status = require(limit >= 0) ?: get_attribute(&most, FUNCTION_MAX_THREADS, function);
    for (int size = limit ? MIN(limit, most) : most; size > 0 && status == STATUS_OK;
         size = (size - 1) / WARP_SIZE * WARP_SIZE) {
        status = find_plain_room(function, size, shared_for ? shared_for(size) : shared_bytes, &room);
        if (room.per_sm * (unsigned)size > best_room.per_sm * (unsigned)best) {
            best = size;
            best_room = room;
        }
    }
    return status ?: GIVE(ctas, (int)(best_room.per_sm * connection_device()->sm_count)) ?: GIVE(threads, best);
}

static enum status find_spare_shared(size_t *bytes, void *function, int ctas, int threads)
{
    int low = 0, high = 0, fitting = 0;
    enum status status = get_attribute(&high, FUNCTION_MAX_DYNAMIC_SHARED, function) ?: count_ctas(&fitting, function, threads, 0)
                         ?: require(ctas > 0 && fitting >= ctas);
    while (status == STATUS_OK && low < high) {
        int middle = high - (high - low) / 2;
        status = count_ctas(&fitting, function, threads, (size_t)middle);
        *(fitting >= ctas ? &low : &high) = fitting >= ctas ? middle : middle - 1;
    }
    return status ?: GIVE(bytes, (size_t)low);
}

static enum status shape_for(void *function, const struct launch_request *request, struct command *command)
{
    if (!request)
        return STATUS_INVALID_VALUE;
    struct kernel_call call = {function,
                               {request->grid, request->block, request->shared_bytes, .carve_out_percent = -1}};
    return launch_apply(&call.shape, request->attributes, request->attribute_count)
               ?: kernel_call_command(&call, COMMAND_OCCUPANCY, command);
}

static enum status count_clusters(int *clusters, void *function, const struct launch_request *request)
{
    struct command command;
    struct room room;
    enum status status = shape_for(function, request, &command);
    uint64_t ctas = status == STATUS_OK ? extent_volume(command.launch.cluster) : 0;
    if (!ctas)
        return status ?: STATUS_INVALID_CLUSTER;
    return find_room(function, command.launch, &room) ?: GIVE(clusters, (int)(room.per_gpu / ctas));
}

static enum status largest_cluster(int *ctas, void *handle, const struct launch_request *request)
{
    struct command command;
    struct function *function = NULL;
    struct room room = {0};
    enum status status = shape_for(handle, request, &command) ?: function_find(handle, &function);
    if (status != STATUS_OK || function->attributes.cluster.x)
        return status ?: GIVE(ctas, (int)extent_volume(function->attributes.cluster));
    uint32_t size = function->attributes.allows_large_clusters ? MAX_CLUSTER_CTAS : PORTABLE_CLUSTER_CTAS;
    for (size = MIN(size, function->description->max_cluster_ctas); size > 0; size--) {
        command.launch.cluster = (struct extent){size, 1, 1};
        if ((status = find_room(handle, command.launch, &room)) != STATUS_OK || room.per_gpu)
            break;
    }
    return status ?: GIVE(ctas, (int)size);
}

ENTRY(cuFuncGetAttribute, (int *value, enum function_attribute attribute, void *function),
      get_attribute(value, attribute, function))
ENTRY(cuFuncSetAttribute, (void *function, enum function_attribute attribute, int value),
      set_attribute(function, attribute, value))
ENTRY(cuFuncSetCacheConfig, (void *function, unsigned preference), set_cache_preference(function, preference))
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *ctas, void *function, int threads, size_t shared_bytes),
      count_ctas(ctas, function, threads, shared_bytes))
/* The one flag concerns GPUs older than Volta. */
ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      (int *ctas, void *function, int threads, size_t shared_bytes, unsigned flags),
      require(flags <= 1) ?: count_ctas(ctas, function, threads, shared_bytes))
ENTRY(cuOccupancyMaxPotentialBlockSize,
      (int *ctas, int *threads, void *function, size_t (*shared_for)(int), size_t shared_bytes, int limit),
      choose_block(ctas, threads, function, shared_for, shared_bytes, limit))
ENTRY(cuOccupancyMaxPotentialBlockSizeWithFlags,
      (int *ctas, int *threads, void *function, size_t (*shared_for)(int), size_t shared_bytes, int limit,
       unsigned flags),
      require(flags <= 1) ?: choose_block(ctas, threads, function, shared_for, shared_bytes, limit))
ENTRY(cuOccupancyAvailableDynamicSMemPerBlock, (size_t * bytes, void *function, int ctas, int threads),
      find_spare_shared(bytes, function, ctas, threads))
ENTRY(cuOccupancyMaxActiveClusters, (int *clusters, void *function, const struct launch_request *request),
      count_clusters(clusters, function, request))
ENTRY(cuOccupancyMaxPotentialClusterSize, (int *ctas, void *function, const struct launch_request *request),
      largest_cluster(ctas, function, request))

/* A library's kernel needs no context. */
#undef ENTERED
#define ENTERED(body) (need_driver() ?: (body))

ENTRY(cuKernelGetAttribute, (int *value, enum function_attribute attribute, void *kernel, int device),
      check_device(device) ?: get_attribute(value, attribute, kernel))
ENTRY(cuKernelSetAttribute, (enum function_attribute attribute, int value, void *kernel, int device),
      check_device(device) ?: set_attribute(kernel, attribute, value))
ENTRY(cuKernelSetCacheConfig, (void *kernel, unsigned preference, int device),
      check_device(device) ?: set_cache_preference(kernel, preference))
ENTRY(cuKernelGetParamInfo, (void *kernel, size_t index, size_t *offset, size_t *bytes),
      get_parameter(kernel, index, offset, bytes))
ALIAS(cuFuncGetParamInfo, cuKernelGetParamInfo)
