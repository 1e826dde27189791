/* Launches, and questions about kernels. */
#include "cuda/refusals.h"
#include "cuda/runtime/runtime.h"

enum { MAX_NESTED_CONFIGURATIONS = 16 };

/* cudaLaunchConfig_t */
struct configuration {
    struct extent grid, block;
    size_t shared_bytes;
    void *stream;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

/* A launch's arguments may themselves launch kernels. */
static _Thread_local struct configuration configurations[MAX_NESTED_CONFIGURATIONS];
static _Thread_local unsigned configuration_count;

EXPORT unsigned __cudaPushCallConfiguration(struct extent grid, struct extent block, size_t shared_bytes, void *stream)
{
    if (configuration_count == MAX_NESTED_CONFIGURATIONS)
        return conclude(unsupported("nesting launches this deep in each other's arguments"));
    configurations[configuration_count++] = (struct configuration){grid, block, shared_bytes, stream};
    return conclude(STATUS_OK);
}

EXPORT enum status __cudaPopCallConfiguration(struct extent *grid, struct extent *block, size_t *shared_bytes,
                                              void **stream)
{
    if (!configuration_count)
        return conclude(STATUS_MISSING_CONFIGURATION);
    const struct configuration *top = &configurations[--configuration_count];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return conclude(STATUS_OK);
}

/* nvcc's stubs keep the answer, and give it only to __cudaLaunchKernel. */
EXPORT enum status __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return conclude(STATUS_OK);
}

enum status explain_launch(enum status status, struct extent grid, struct extent block)
{
    return status == STATUS_INVALID_VALUE && !launch_shape_is_possible(grid, block) ? STATUS_INVALID_CONFIGURATION
                                                                                    : status;
}

static struct launch_request request_for(const struct configuration *given, bool per_thread)
{
    return (struct launch_request){
        given->grid,           given->block,      (unsigned)MIN(given->shared_bytes, UINT32_MAX),
        STREAM(given->stream), given->attributes, given->attribute_count};
}

static enum status launch(const struct configuration *given, bool per_thread, const void *kernel, void **arguments)
{
    void *function = NULL;
    struct launch_request request = request_for(given, per_thread);
    return heddle_note_launch(find_kernel(kernel, &function))
               ?: explain_launch(cuLaunchKernelEx(&request, function, arguments, NULL), given->grid, given->block);
}

static const struct launch_attribute cooperative = {LAUNCH_COOPERATIVE, {true}};

#define LAUNCH_PARAMETERS \
    (const void *kernel, struct extent grid, struct extent block, void **arguments, size_t shared_bytes, void *stream)
#define LAUNCH(is_cooperative)                                                                                   \
    launch(&(struct configuration){grid, block, shared_bytes, stream, &cooperative, is_cooperative}, per_thread, \
           kernel, arguments)

ENTRY_WITH_TWIN(cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
ENTRY_WITH_TWIN(__cudaLaunchKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(false))
ENTRY_WITH_TWIN(cudaLaunchCooperativeKernel, _ptsz, LAUNCH_PARAMETERS, LAUNCH(true))
ENTRY_WITH_TWIN(cudaLaunchKernelExC, _ptsz, (const struct configuration *given, const void *kernel, void **arguments),
                require(given) ?: launch(given, per_thread, kernel, arguments))

ENTRY(cudaGetKernel, (void **handle, const void *kernel), find_kernel(kernel, handle))
ALIAS(cudaGetFuncBySymbol, cudaGetKernel)

static enum status get_attributes(struct kernel_attributes *out, void *function)
{
    int values[FUNCTION_ATTRIBUTES] = {0};
    enum status status = STATUS_OK;
    for (enum function_attribute attribute = 0; attribute < FUNCTION_ATTRIBUTES && status == STATUS_OK; attribute++)
        status = cuFuncGetAttribute(&values[attribute], attribute, function);
    struct kernel_attributes attributes = {(uint64_t)values[FUNCTION_SHARED_BYTES],
                                           (uint64_t)values[FUNCTION_CONSTANT_BYTES],
                                           (uint64_t)values[FUNCTION_LOCAL_BYTES],
                                           values[FUNCTION_MAX_THREADS],
                                           values[FUNCTION_REGISTERS],
                                           values[FUNCTION_PTX_VERSION],
                                           values[FUNCTION_BINARY_VERSION],
                                           values[FUNCTION_CACHES_IN_L1],
                                           values[FUNCTION_MAX_DYNAMIC_SHARED],
                                           values[FUNCTION_CARVE_OUT],
                                           values[FUNCTION_NEEDS_CLUSTER],
                                           {(uint32_t)values[FUNCTION_CLUSTER_X], (uint32_t)values[FUNCTION_CLUSTER_Y],
                                            (uint32_t)values[FUNCTION_CLUSTER_Z]},
                                           values[FUNCTION_CLUSTER_POLICY],
                                           values[FUNCTION_ALLOWS_LARGE_CLUSTERS]};
    return status ?: GIVE(out, attributes);
}

static enum status ask_about_clusters(enum status (*ask)(int *, void *, const struct launch_request *), int *answer,
                                      void *function, const struct configuration *given)
{
    struct launch_request request = given ? request_for(given, false) : (struct launch_request){0};
    return require(given) ?: ask(answer, function, &request);
}

/* In the body, `function` is the driver's for `kernel`. */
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
