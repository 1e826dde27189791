#include "cuda/runtime/launch.h"

#include "cuda/refusals.h"
#include "cuda/runtime/entry.h"
#include "cuda/runtime/registry.h"

enum { MAX_NESTED_CONFIGURATIONS = 16 };

/* cudaLaunchConfig_t */
struct configuration {
    struct extent grid, block;
    size_t shared_bytes;
    void *stream;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

/* What <<<...>>> has said, until the kernel's stub takes it. It is a stack, since a launch's arguments may launch
 * kernels. */
static _Thread_local struct configuration configurations[MAX_NESTED_CONFIGURATIONS];
static _Thread_local unsigned configuration_count;

EXPORT unsigned __cudaPushCallConfiguration(struct extent grid, struct extent block, size_t shared_bytes, void *stream)
{
    if (configuration_count == MAX_NESTED_CONFIGURATIONS)
        return end_call(unsupported("nesting launches this deep in each other's arguments"));
    configurations[configuration_count] =
        (struct configuration){.grid = grid, .block = block, .shared_bytes = shared_bytes, .stream = stream};
    configuration_count++;
    return end_call(STATUS_OK);
}

EXPORT enum status __cudaPopCallConfiguration(struct extent *grid, struct extent *block, size_t *shared_bytes,
                                              void **stream)
{
    if (!configuration_count)
        return end_call(STATUS_MISSING_CONFIGURATION);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return end_call(STATUS_OK);
}

/* Gives a stub the handle of its kernel. Stubs pass that only to __cudaLaunchKernel, so their own address will do. */
EXPORT enum status __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return end_call(STATUS_OK);
}

enum status runtime_launch_status(enum status status, struct extent grid, struct extent block)
{
    return status == STATUS_INVALID_VALUE && !launch_shape_is_possible(grid, block) ? STATUS_INVALID_CONFIGURATION
                                                                                    : status;
}

/* Makes the driver's configuration of a launch from the runtime's. */
static struct launch_request request_for(const struct configuration *given, bool per_thread)
{
    return (struct launch_request){.grid = given->grid,
                                   .block = given->block,
                                   .shared_bytes = (unsigned)MIN(given->shared_bytes, UINT32_MAX),
                                   .stream = STREAM(given->stream),
                                   .attributes = given->attributes,
                                   .attribute_count = given->attribute_count};
}

static enum status launch(const struct configuration *given, bool per_thread, const void *kernel, void **arguments)
{
    void *function = NULL;
    struct launch_request request = request_for(given, per_thread);
    RETURN_IF_ERROR(heddle_note_launch(find_kernel(kernel, &function)));
    return runtime_launch_status(cuLaunchKernelEx(&request, function, arguments, NULL), given->grid, given->block);
}

static const struct launch_attribute cooperative = {.id = LAUNCH_COOPERATIVE, .value = {.number = true}};

#define LAUNCH_PARAMETERS \
    (const void *kernel, struct extent grid, struct extent block, void **arguments, size_t shared_bytes, void *stream)
#define LAUNCH(is_cooperative)                                         \
    launch(&(struct configuration){.grid = grid,                       \
                                   .block = block,                     \
                                   .shared_bytes = shared_bytes,       \
                                   .stream = stream,                   \
                                   .attributes = &cooperative,         \
                                   .attribute_count = is_cooperative}, \
           per_thread, kernel, arguments)

ENTRY_WITH_PER_THREAD(cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
ENTRY_WITH_PER_THREAD(__cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
ENTRY_WITH_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(true))
ENTRY_WITH_PER_THREAD(cudaLaunchKernelExC, _ptsz,
                      (const struct configuration *given, const void *kernel, void **arguments),
                      require(given) ?: launch(given, per_thread, kernel, arguments))

ENTRY(cudaGetKernel, (void **handle, const void *kernel), find_kernel(kernel, handle))
ALIAS(cudaGetFuncBySymbol, cudaGetKernel)

static enum status get_attributes(struct kernel_attributes *out, void *function)
{
    int values[FUNCTION_ATTRIBUTES] = {0};
    enum status status = STATUS_OK;
    for (enum function_attribute attribute = 0; attribute < FUNCTION_ATTRIBUTES && status == STATUS_OK; attribute++)
        status = cuFuncGetAttribute(&values[attribute], attribute, function);
    struct kernel_attributes attributes = {.shared_bytes = (uint64_t)values[FUNCTION_SHARED_BYTES],
                                           .constant_bytes = (uint64_t)values[FUNCTION_CONSTANT_BYTES],
                                           .local_bytes = (uint64_t)values[FUNCTION_LOCAL_BYTES],
                                           .max_threads = values[FUNCTION_MAX_THREADS],
                                           .registers = values[FUNCTION_REGISTERS],
                                           .ptx_version = values[FUNCTION_PTX_VERSION],
                                           .binary_version = values[FUNCTION_BINARY_VERSION],
                                           .caches_in_l1 = values[FUNCTION_CACHES_IN_L1],
                                           .max_dynamic_shared_bytes = values[FUNCTION_MAX_DYNAMIC_SHARED],
                                           .carve_out_percent = values[FUNCTION_CARVE_OUT],
                                           .needs_cluster = values[FUNCTION_NEEDS_CLUSTER],
                                           .cluster = {(uint32_t)values[FUNCTION_CLUSTER_X],
                                                       (uint32_t)values[FUNCTION_CLUSTER_Y],
                                                       (uint32_t)values[FUNCTION_CLUSTER_Z]},
                                           .cluster_policy = values[FUNCTION_CLUSTER_POLICY],
                                           .allows_large_clusters = values[FUNCTION_ALLOWS_LARGE_CLUSTERS]};
    return status ?: SET_OUTPUT(out, attributes);
}

static enum status ask_about_clusters(enum status (*ask)(int *, void *, const struct launch_request *), int *answer,
                                      void *function, const struct configuration *given)
{
    struct launch_request request = given ? request_for(given, false) : (struct launch_request){0};
    return require(given) ?: ask(answer, function, &request);
}

/* Defines an entry point with the parameter `kernel`. In its body, `function` is the driver's handle for that. */
#define KERNEL_ENTRY(name, parameters, body)                      \
    EXPORT enum status name parameters                            \
    {                                                             \
        void *function = NULL;                                    \
        return ENTERED(find_kernel(kernel, &function) ?: (body)); \
    }

KERNEL_ENTRY(cudaFuncGetName, (const char **name, const void *kernel), cuKernelGetName(name, function))
KERNEL_ENTRY(cudaFuncGetAttributes, (struct kernel_attributes * attributes, const void *kernel),
             get_attributes(attributes, function))
KERNEL_ENTRY(cudaFuncSetAttribute, (const void *kernel, enum function_attribute attribute, int value),
             cuFuncSetAttribute(function, attribute, value))
KERNEL_ENTRY(cudaKernelSetAttributeForDevice,
             (const void *kernel, enum function_attribute attribute, int value, int device),
             cuDeviceGet(&device, device) ?: cuFuncSetAttribute(function, attribute, value))
KERNEL_ENTRY(cudaFuncSetCacheConfig, (const void *kernel, unsigned preference),
             cuFuncSetCacheConfig(function, preference))
KERNEL_ENTRY(cudaFuncSetSharedMemConfig, (const void *kernel, unsigned setting),
             cuFuncSetSharedMemConfig(function, setting))
KERNEL_ENTRY(cudaFuncGetParamInfo, (const void *kernel, size_t index, size_t *offset, size_t *bytes),
             cuKernelGetParamInfo(function, index, offset, bytes))
KERNEL_ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
             (int *ctas, const void *kernel, int threads, size_t shared_bytes),
             cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(ctas, function, threads, shared_bytes, 0))
KERNEL_ENTRY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
             (int *ctas, const void *kernel, int threads, size_t shared_bytes, unsigned flags),
             cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(ctas, function, threads, shared_bytes, flags))
KERNEL_ENTRY(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t * bytes, const void *kernel, int ctas, int threads),
             cuOccupancyAvailableDynamicSMemPerBlock(bytes, function, ctas, threads))
KERNEL_ENTRY(cudaOccupancyMaxActiveClusters, (int *clusters, const void *kernel, const struct configuration *given),
             ask_about_clusters(cuOccupancyMaxActiveClusters, clusters, function, given))
KERNEL_ENTRY(cudaOccupancyMaxPotentialClusterSize, (int *ctas, const void *kernel, const struct configuration *given),
             ask_about_clusters(cuOccupancyMaxPotentialClusterSize, ctas, function, given))
