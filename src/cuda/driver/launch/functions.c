/* A kernel's attributes, and its occupancy: how many of its CTAs fit the GPU at once. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/launch/launch.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/modules/modules.h"
#include "cuda/driver/streams/streams.h"

static enum status get_attribute(int *value, enum function_attribute attribute, const void *handle)
{
    struct function *function = NULL;
    RETURN_IF_ERROR(require(attribute < FUNCTION_ATTRIBUTES));
    RETURN_IF_ERROR(function_find(handle, &function));
    const struct kernel_attributes *attributes = &function->attributes;
    const int64_t values[FUNCTION_ATTRIBUTES] = {
        [FUNCTION_MAX_THREADS] = attributes->max_threads,
        [FUNCTION_SHARED_BYTES] = (int64_t)attributes->shared_bytes,
        [FUNCTION_CONSTANT_BYTES] = (int64_t)attributes->constant_bytes,
        [FUNCTION_LOCAL_BYTES] = (int64_t)attributes->local_bytes,
        [FUNCTION_REGISTERS] = attributes->registers,
        [FUNCTION_PTX_VERSION] = attributes->ptx_version,
        [FUNCTION_BINARY_VERSION] = attributes->binary_version,
        [FUNCTION_CACHES_IN_L1] = attributes->caches_in_l1,
        [FUNCTION_MAX_DYNAMIC_SHARED] = attributes->max_dynamic_shared_bytes,
        [FUNCTION_CARVE_OUT] = attributes->carve_out_percent,
        [FUNCTION_NEEDS_CLUSTER] = attributes->needs_cluster,
        [FUNCTION_CLUSTER_X] = attributes->cluster.x,
        [FUNCTION_CLUSTER_Y] = attributes->cluster.y,
        [FUNCTION_CLUSTER_Z] = attributes->cluster.z,
        [FUNCTION_ALLOWS_LARGE_CLUSTERS] = attributes->allows_large_clusters,
        [FUNCTION_CLUSTER_POLICY] = attributes->cluster_policy,
    };
    return SET_OUTPUT(value, (int)values[attribute]);
}

/* Stores a value in a field of 32 bits, if it lies from `least` to `most`. */
static enum status set_within(void *field, int value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        *(int32_t *)field = value;
    return require(value >= least && value <= most);
}

static enum status set_attribute(const void *handle, enum function_attribute attribute, int value)
{
    struct function *function = NULL;
    RETURN_IF_ERROR(function_find(handle, &function));
    const struct kernel_description *description = function->description;
    struct kernel_attributes *attributes = &function->attributes;
    if (attribute >= FUNCTION_CLUSTER_X && attribute <= FUNCTION_CLUSTER_Z && description->required_cluster.x)
        return STATUS_NOT_PERMITTED;
    switch (attribute) {
    case FUNCTION_MAX_DYNAMIC_SHARED:
        return set_within(&attributes->max_dynamic_shared_bytes, value, 0,
                          (int64_t)description->max_shared_bytes - description->static_shared_bytes);
    case FUNCTION_CARVE_OUT: return set_within(&attributes->carve_out_percent, value, -1, 100);
    case FUNCTION_CLUSTER_X: return set_within(&attributes->cluster.x, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_CLUSTER_Y: return set_within(&attributes->cluster.y, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_CLUSTER_Z: return set_within(&attributes->cluster.z, value, 0, MAX_CLUSTER_CTAS);
    case FUNCTION_ALLOWS_LARGE_CLUSTERS: return set_within(&attributes->allows_large_clusters, value, 0, 1);
    case FUNCTION_CLUSTER_POLICY: return set_within(&attributes->cluster_policy, value, 0, 2);
    default: return STATUS_INVALID_VALUE;
    }
}

static enum status set_cache_preference(const void *handle, unsigned preference)
{
    RETURN_IF_ERROR(require(preference < CACHE_PREFERENCES));
    return set_attribute(handle, FUNCTION_CARVE_OUT, carve_out_of_preference[preference]);
}

static enum status get_parameter(const void *handle, size_t index, size_t *offset, size_t *bytes)
{
    struct function *function = NULL;
    RETURN_IF_ERROR(function_find(handle, &function));
    RETURN_IF_ERROR(require(index < function->description->parameter_count));
    RETURN_IF_ERROR(SET_OUTPUT(offset, function->description->parameters[index].offset));
    return SET_OPTIONAL(bytes, function->description->parameters[index].bytes);
}

/* How many CTAs of a launch fit at once. */
struct occupancy {
    uint64_t per_sm, per_gpu;
};

static enum status ask_occupancy(void *function, struct launch_command shape, struct occupancy *occupancy)
{
    struct command command;
    struct reply reply = {0};
    enum status status =
        kernel_call_command(&(struct kernel_call){.function = function, .shape = shape}, COMMAND_OCCUPANCY, &command);
    if (status == STATUS_OK)
        status = device_call(command, NULL, &reply);
    *occupancy = (struct occupancy){.per_sm = reply.values[0], .per_gpu = reply.values[1]};
    return status;
}

/* Asks for the occupancy of a launch with no attributes. */
static enum status ask_plain_occupancy(void *function, int threads, size_t shared_bytes, struct occupancy *occupancy)
{
    struct launch_command shape = {.grid = {1, 1, 1},
                                   .block = {(uint32_t)threads, 1, 1},
                                   .dynamic_shared_bytes = shared_bytes,
                                   .carve_out_percent = -1};
    return require(threads > 0) ?: ask_occupancy(function, shape, occupancy);
}

static enum status count_ctas(int *ctas, void *function, int threads, size_t shared_bytes)
{
    struct occupancy occupancy;
    RETURN_IF_ERROR(ask_plain_occupancy(function, threads, shared_bytes, &occupancy));
    return SET_OUTPUT(ctas, (int)occupancy.per_sm);
}

/* Finds the largest block among those that keep the most threads resident, and how many such CTAs fill the GPU. */
static enum status choose_block(int *ctas, int *threads, void *function, size_t (*shared_for)(int threads),
                                size_t shared_bytes, int limit)
{
    int most = 0, best = 0;
    struct occupancy best_occupancy = {0}, occupancy;
    enum status status = require(limit >= 0) ?: get_attribute(&most, FUNCTION_MAX_THREADS, function);
    for (int size = limit ? MIN(limit, most) : most; size > 0 && status == STATUS_OK;
         size = (size - 1) / WARP_SIZE * WARP_SIZE) {
        status = ask_plain_occupancy(function, size, shared_for ? shared_for(size) : shared_bytes, &occupancy);
        if (occupancy.per_sm * (unsigned)size > best_occupancy.per_sm * (unsigned)best) {
            best = size;
            best_occupancy = occupancy;
        }
    }
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(SET_OUTPUT(ctas, (int)(best_occupancy.per_sm * connection_device()->sm_count)));
    return SET_OUTPUT(threads, best);
}

/* Finds, by bisection, the most dynamic shared memory with which `ctas` CTAs still fit an SM. */
static enum status find_spare_shared(size_t *bytes, void *function, int ctas, int threads)
{
    int low = 0, high = 0, fitting = 0;
    enum status status = get_attribute(&high, FUNCTION_MAX_DYNAMIC_SHARED, function);
    if (status == STATUS_OK)
        status = count_ctas(&fitting, function, threads, 0);
    if (status == STATUS_OK)
        status = require(ctas > 0 && fitting >= ctas);
    while (status == STATUS_OK && low < high) {
        int middle = high - (high - low) / 2;
        status = count_ctas(&fitting, function, threads, (size_t)middle);
        if (fitting >= ctas)
            low = middle;
        else
            high = middle - 1;
    }
    return status ?: SET_OUTPUT(bytes, (size_t)low);
}

/* Makes the COMMAND_OCCUPANCY for a launch's configuration. */
static enum status shape_for(void *function, const struct launch_request *request, struct command *command)
{
    if (!request)
        return STATUS_INVALID_VALUE;
    struct kernel_call call = {.function = function,
                               .shape = {.grid = request->grid,
                                         .block = request->block,
                                         .dynamic_shared_bytes = request->shared_bytes,
                                         .carve_out_percent = -1}};
    RETURN_IF_ERROR(apply_launch_attributes(&call.shape, request->attributes, request->attribute_count));
    return kernel_call_command(&call, COMMAND_OCCUPANCY, command);
}

static enum status count_clusters(int *clusters, void *function, const struct launch_request *request)
{
    struct command command;
    struct occupancy occupancy;
    enum status status = shape_for(function, request, &command);
    uint64_t ctas = status == STATUS_OK ? extent_volume(command.launch.cluster) : 0;
    if (!ctas)
        return status ?: STATUS_INVALID_CLUSTER;
    RETURN_IF_ERROR(ask_occupancy(function, command.launch, &occupancy));
    return SET_OUTPUT(clusters, (int)(occupancy.per_gpu / ctas));
}

/* Finds the most CTAs that a cluster of a kernel can have, and still fit the GPU. */
static enum status largest_cluster(int *ctas, void *handle, const struct launch_request *request)
{
    struct command command;
    struct function *function = NULL;
    struct occupancy occupancy = {0};
    enum status status = shape_for(handle, request, &command) ?: function_find(handle, &function);
    if (status != STATUS_OK || function->attributes.cluster.x)
        return status ?: SET_OUTPUT(ctas, (int)extent_volume(function->attributes.cluster));
    uint32_t size = function->attributes.allows_large_clusters ? MAX_CLUSTER_CTAS : PORTABLE_CLUSTER_CTAS;
    for (size = MIN(size, function->description->max_cluster_ctas); size > 0; size--) {
        command.launch.cluster = (struct extent){size, 1, 1};
        status = ask_occupancy(handle, command.launch, &occupancy);
        if (status != STATUS_OK || occupancy.per_gpu)
            break;
    }
    return status ?: SET_OUTPUT(ctas, (int)size);
}

ENTRY(cuFuncGetAttribute, (int *value, enum function_attribute attribute, void *function),
      get_attribute(value, attribute, function))
ENTRY(cuFuncSetAttribute, (void *function, enum function_attribute attribute, int value),
      set_attribute(function, attribute, value))
ENTRY(cuFuncSetCacheConfig, (void *function, unsigned preference), set_cache_preference(function, preference))
ENTRY(cuFuncSetSharedMemConfig, (void *function, unsigned setting),
      function_find(function, &(struct function *){NULL}) ?: require(setting < BANK_SETTINGS))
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
