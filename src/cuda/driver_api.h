/* The driver API's types, under plain names, and those of its functions that the runtime or the driver itself calls by
 * name. NVIDIA's reference describes the functions. Handles are `void *`, and so are device addresses. */
#pragma once

#include "cuda/entry.h"
#include "protocol/boxes.h"

/* CUmemorytype */
enum memory_type { TYPE_UNREGISTERED, TYPE_HOST, TYPE_DEVICE, TYPE_ARRAY, TYPE_UNIFIED };

/* CUpointer_attribute */
enum pointer_attribute {
    POINTER_CONTEXT = 1,
    POINTER_TYPE,
    POINTER_ON_DEVICE,
    POINTER_ON_HOST,
    POINTER_SYNCS_COPIES = 6,
    POINTER_BUFFER_ID,
    POINTER_IS_MANAGED,
    POINTER_DEVICE,
    POINTER_CAN_BE_SHARED,
    POINTER_START,
    POINTER_SIZE,
    POINTER_IS_MAPPED,
    POINTER_HANDLE_TYPES,
    POINTER_HAS_RDMA,
    POINTER_ACCESS,
    POINTER_POOL,
};

/* CUfunction_attribute */
enum function_attribute {
    FUNCTION_MAX_THREADS,
    FUNCTION_SHARED_BYTES,
    FUNCTION_CONSTANT_BYTES,
    FUNCTION_LOCAL_BYTES,
    FUNCTION_REGISTERS,
    FUNCTION_PTX_VERSION,
    FUNCTION_BINARY_VERSION,
    FUNCTION_CACHES_IN_L1,
    FUNCTION_MAX_DYNAMIC_SHARED,
    FUNCTION_CARVE_OUT,
    FUNCTION_NEEDS_CLUSTER,
    FUNCTION_CLUSTER_X,
    FUNCTION_CLUSTER_Y,
    FUNCTION_CLUSTER_Z,
    FUNCTION_ALLOWS_LARGE_CLUSTERS,
    FUNCTION_CLUSTER_POLICY,
    FUNCTION_ATTRIBUTES
};

/* CUDA_MEMCPY3D */
struct copy_request {
    struct copy_side {
        struct triple corner;
        size_t level;
        enum memory_type type;
        const void *host, *device, *array, *reserved;
        size_t pitch, rows;
    } from, to;
    struct triple size;
};

/* CUarray_format */
enum array_format {
    FORMAT_U8 = 1,
    FORMAT_U16,
    FORMAT_U32,
    FORMAT_S8 = 8,
    FORMAT_S16,
    FORMAT_S32,
    FORMAT_HALF = 0x10,
    FORMAT_FLOAT = 0x20,
};

/* The size of one channel of a format, or 0 for a format that Heddle does not have. */
static inline unsigned format_bytes(enum array_format format)
{
    switch (format) {
    case FORMAT_U8:
    case FORMAT_S8: return 1;
    case FORMAT_U16:
    case FORMAT_S16:
    case FORMAT_HALF: return 2;
    case FORMAT_U32:
    case FORMAT_S32:
    case FORMAT_FLOAT: return 4;
    default: return 0;
    }
}

/* The type of an array's elements. */
struct element {
    enum array_format format;
    unsigned channels;
};

/* The size of one element, with all its channels. */
static inline size_t element_bytes(struct element element)
{
    return (size_t)format_bytes(element.format) * element.channels;
}

/* CUDA_ARRAY3D_DESCRIPTOR */
struct array_shape {
    struct triple size;
    struct element element;
    unsigned flags;
};

/* CUresourcetype. A row is linear memory, and rows are pitched memory. */
enum resource_kind { RESOURCE_ARRAY, RESOURCE_MIPMAP, RESOURCE_ROW, RESOURCE_ROWS };

/* The start of CUDA_RESOURCE_DESC. */
struct resource {
    enum resource_kind kind;
    void *object; /* an array, a mipmap or an address */
    struct element element;
    size_t width; /* in bytes for one row, and otherwise in elements */
    size_t height, pitch;
};

/* The CU_TRSF_ flags. */
enum sampling_flags {
    READS_INTEGERS = 1,
    NORMALIZES_COORDINATES = 2,
    CONVERTS_SRGB = 0x10,
    FILTERS_LEVELS_EXACTLY = 0x20,
    JOINS_CUBE_FACES = 0x40,
};

/* The start of CUDA_TEXTURE_DESC. */
struct sampling {
    unsigned address_modes[3], filters, flags, anisotropy, filters_levels;
    float level_bias, least_level, most_level, border[4];
};

/* CUlaunchAttribute */
struct launch_attribute {
    unsigned id;
    union attribute_value {
        int number;
        struct extent cluster;
        uint64_t words[8];
    } value;
};

/* CUlaunchAttributeID */
enum {
    LAUNCH_IGNORED,
    LAUNCH_WINDOW,
    LAUNCH_COOPERATIVE,
    LAUNCH_WAIT_POLICY,
    LAUNCH_CLUSTER,
    LAUNCH_CLUSTER_POLICY,
    LAUNCH_MAY_START_EARLY,
    LAUNCH_TRIGGERED_EVENT,
    LAUNCH_PRIORITY,
    LAUNCH_DOMAIN_MAP,
    LAUNCH_DOMAIN,
    LAUNCH_PREFERRED_CLUSTER,
    LAUNCH_STARTED_EVENT,
    LAUNCH_UPDATABLE,
    LAUNCH_CARVE_OUT,
    LAUNCH_LINK_POLICY = 16,
};

/* CUlaunchConfig */
struct launch_request {
    struct extent grid, block;
    unsigned shared_bytes;
    void *stream;
    const struct launch_attribute *attributes;
    unsigned attribute_count;
};

/* CUgraphNodeType */
enum node_type {
    NODE_KERNEL,
    NODE_COPY,
    NODE_FILL,
    NODE_HOST,
    NODE_GRAPH,
    NODE_EMPTY,
    NODE_WAIT,
    NODE_RECORD,
    NODE_ALLOCATE = 10,
    NODE_FREE,
    NODE_CONDITIONAL = 13,
};

/* The first version of CUDA_KERNEL_NODE_PARAMS, and cudaKernelNodeParams. */
struct kernel_request {
    void *function;
    struct extent grid, block;
    unsigned shared_bytes;
    void **arguments, **extra;
};

/* CUDA_MEMSET_NODE_PARAMS */
struct fill_request {
    void *to;
    size_t pitch;
    unsigned value, value_bytes;
    size_t width, rows;
};

/* CUDA_HOST_NODE_PARAMS */
struct host_request {
    void (*function)(void *data);
    void *data;
};

/* CUmemLocation */
struct location {
    enum { LOCATION_DEVICE = 1, LOCATION_HOST, LOCATION_HOST_NODE, LOCATION_CURRENT_HOST_NODE } type;
    int id;
};

/* CUmemPoolProps */
struct pool_properties {
    unsigned allocation_type, handle_types;
    struct location location;
    void *security;
    size_t most_bytes;
    char reserved[56];
};

/* CUDA_MEM_ALLOC_NODE_PARAMS */
struct allocation_request {
    struct pool_properties properties;
    const void *accesses;
    size_t access_count, bytes;
    void *address;
};

/* The start of CUDA_CONDITIONAL_NODE_PARAMS. */
struct condition_request {
    void *condition;
    unsigned type, body_count;
    void **bodies;
};

/* CUgraphNodeParams, and cudaGraphNodeParams. */
struct node_request {
    enum node_type type;
    int reserved[3];
    union {
        uint64_t words[30];
        struct {
            struct kernel_request kernel;
            void *library_kernel; /* in place of a null function */
        };
        struct {
            uint64_t copy_flags[2];
            union {
                struct copy_request copy;
                struct box_copy runtime_copy;
            };
        };
        struct fill_request fill;
        struct host_request host;
        struct {
            void *object; /* a graph, an event or an address */
            unsigned moves_graph;
        };
        struct allocation_request allocation;
        struct condition_request conditional;
    };
};

/* Devices and contexts */

enum status cuInit(unsigned flags);
enum status cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *outcome);
enum status cuDeviceGet(int *device, int ordinal);
enum status cuDeviceGetName(char *name, int bytes, int device);
enum status cuDeviceGetUuid(char *uuid, int device);
enum status cuDeviceTotalMem_v2(size_t *bytes, int device);
enum status cuDeviceGetAttribute(int *value, int attribute, int device);
enum status cuDeviceGetTexture1DLinearMaxWidth(size_t *texels, enum array_format format, unsigned channels, int device);
enum status cuDevicePrimaryCtxRetain(void **context, int device);
enum status cuDevicePrimaryCtxReset(int device);
enum status cuDevicePrimaryCtxSetFlags(int device, unsigned flags);
enum status cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active);
enum status cuCtxGetCurrent(void **context);
enum status cuCtxSetCurrent(void *context);
enum status cuCtxPopCurrent(void **context);
enum status cuCtxGetId(const void *context, uint64_t *id);

/* Libraries */

enum status cuLibraryLoadData(void **library, const void *image, const int *jit_options, void **jit_values,
                              unsigned jit_count, const int *options, void **values, unsigned count);
enum status cuKernelGetName(const char **name, void *kernel);
enum status cuLibraryGetKernel(void **kernel, void *library, const char *name);
enum status cuLibraryGetGlobal(void **address, size_t *bytes, void *library, const char *name);

/* Kernels and launches */

enum status cuFuncGetAttribute(int *value, enum function_attribute attribute, void *function);
enum status cuFuncSetAttribute(void *function, enum function_attribute attribute, int value);
enum status cuLaunchKernelEx(const struct launch_request *request, void *function, void **arguments, void **extra);
enum status cuFuncSetCacheConfig(void *function, unsigned preference);
enum status cuFuncSetSharedMemConfig(void *function, unsigned setting);
enum status cuKernelGetParamInfo(void *kernel, size_t index, size_t *offset, size_t *bytes);
enum status cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *ctas, void *function, int threads,
                                                                 size_t shared_bytes, unsigned flags);
enum status cuOccupancyAvailableDynamicSMemPerBlock(size_t *bytes, void *function, int ctas, int threads);
enum status cuOccupancyMaxActiveClusters(int *clusters, void *function, const struct launch_request *request);
enum status cuOccupancyMaxPotentialClusterSize(int *ctas, void *function, const struct launch_request *request);

/* Memory */

enum status cuMemAlloc_v2(void **address, size_t bytes);
enum status cuMemAllocPitch_v2(void **address, size_t *pitch, size_t row_bytes, size_t rows, unsigned element_bytes);
enum status cuMemHostAlloc(void **address, size_t bytes, unsigned flags);
enum status cuMemAllocManaged(void **address, size_t bytes, unsigned flags);
enum status cuPointerGetAttributes(unsigned count, const enum pointer_attribute *attributes, void **values,
                                   const void *pointer);

/* Copies and fills */

enum status cuMemcpy3D_v2(const struct copy_request *request);
enum status cuMemcpy3D_v2_ptds(const struct copy_request *request);
enum status cuMemcpy3DAsync_v2(const struct copy_request *request, void *stream);
enum status cuMemsetD2D8_v2(void *to, size_t pitch, uint8_t value, size_t width, size_t rows);
enum status cuMemsetD2D8_v2_ptds(void *to, size_t pitch, uint8_t value, size_t width, size_t rows);
enum status cuMemsetD2D8Async(void *to, size_t pitch, uint8_t value, size_t width, size_t rows, void *stream);

/* Arrays, textures and surfaces */

enum status cuArray3DCreate_v2(void **array, const struct array_shape *shape);
enum status cuArray3DGetDescriptor_v2(struct array_shape *shape, const void *array);
enum status cuMipmappedArrayCreate(void **mipmap, const struct array_shape *shape, unsigned levels);
enum status cuMipmappedArrayGetLevel(void **array, const void *mipmap, unsigned level);
enum status cuTexObjectCreate(void **texture, const struct resource *resource, const struct sampling *sampling,
                              const void *view);
enum status cuTexObjectGetResourceDesc(struct resource *resource, void *texture);
enum status cuTexObjectGetTextureDesc(struct sampling *sampling, void *texture);
enum status cuSurfObjectCreate(void **surface, const struct resource *resource);
enum status cuSurfObjectGetResourceDesc(struct resource *resource, void *surface);

/* Streams and events */

enum status cuStreamCreate(void **stream, unsigned flags);
enum status cuEventCreate(void **event, unsigned flags);
enum status cuEventRecord(void *event, void *stream);

/* What the driver calls to free a context's objects */

enum status cuModuleUnload(void *module);
enum status cuStreamDestroy(void *stream);
enum status cuEventDestroy(void *event);
enum status cuArrayDestroy(void *array);
enum status cuMipmappedArrayDestroy(void *mipmap);
enum status cuGraphExecDestroy(void *executable);
enum status cuMemHostUnregister(void *start);

/* Graphs */

enum status cuGraphAddNode_v2(void **node, void *graph, void *const *dependencies, const uint64_t *edge_data,
                              size_t count, struct node_request *request);
enum status cuGraphNodeSetParams(void *node, struct node_request *request);
enum status cuGraphExecNodeSetParams(void *executable, void *node, struct node_request *request);
enum status cuGraphKernelNodeGetParams(void *node, struct kernel_request *request);
enum status cuGraphMemcpyNodeGetParams(void *node, struct copy_request *request);
enum status cuGraphConditionalHandleCreate(void **condition, void *graph, void *context, unsigned value,
                                           unsigned flags);

/* Heddle's own: the error of a kernel that has failed, if the driver has heard of one. It does not ask the device. */
enum status heddle_context_status(void);
