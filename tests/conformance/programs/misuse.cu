// The error of each mistake in the use of the runtime or the driver, and what it leaves as the thread's last error.
#include "recording.cuh"

#include <cassert>

__device__ int symbol[4];

__global__ void idle()
{
}

__global__ void __launch_bounds__(64) bounded()
{
}

__global__ void __cluster_dims__(2) paired()
{
}

enum Fault { STRAY, MISALIGNED, SHARED_BEYOND, SHARED_MISALIGNED, LOCAL_BEYOND, LOCAL_ATOMIC, TRAP, ASSERT };

__global__ void commit(Fault fault, char *memory, int far = 1 << 20)
{
    extern __shared__ int shared[];
    volatile int local[8] = {};
    switch (fault) {
    case STRAY: *(int *)(size_t)far = 1; break;
    case MISALIGNED: *(int *)(memory + 2) = 1; break;
    case SHARED_BEYOND: ((volatile int *)shared)[far] = 1; break;
    case SHARED_MISALIGNED: *(volatile int *)((char *)shared + (far >> 19)) = 1; break;
    case LOCAL_BEYOND: local[far] = 1; break;
    case LOCAL_ATOMIC: atomicAdd((int *)((size_t)local + (far & 1)), 1); break;
    case TRAP: __trap(); break;
    case ASSERT: assert(!far);
    }
}

static char *device, *pinned, pageable[1 << 16];
static void *out;
static size_t size;
static int number;
static unsigned flags;
static float milliseconds;
static cudaStream_t stream, other, made_stream;
static cudaEvent_t recorded, fresh, untimed, made_event;
static cudaArray_t array, made_array;
static cudaGraph_t graph, made_graph;
static cudaGraphExec_t executable;
static cudaGraphNode_t first_node, second_node;
static cudaMemPool_t pool;
static cudaFuncAttributes function_attributes;
static cudaPointerAttributes pointer_attributes;
static cudaDeviceProp properties;
static const cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
static CUmodule module, made_module;
static CUfunction function, made_function;
static CUdeviceptr address;

#define PTX_HEAD ".version 8.0\n.target sm_75\n.address_size 64\n"
#define HUGE_BYTES (1ULL << 45)
#define TO_DEVICE cudaMemcpyHostToDevice
#define TO_HOST cudaMemcpyDeviceToHost
#define ON_DEVICE cudaMemcpyDeviceToDevice

static void prepare()
{
    cudaMalloc(&device, 4096);
    cudaMallocHost(&pinned, 4096);
    cudaStreamCreate(&stream);
    cudaStreamCreate(&other);
    cudaEventCreate(&recorded);
    cudaEventCreate(&fresh);
    cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(recorded);
    cudaEventRecord(untimed);
    cudaMallocArray(&array, &floats, 8, 8);
    cudaGraphCreate(&graph, 0);
    cudaGraphAddEmptyNode(&first_node, graph, nullptr, 0);
    cudaGraphAddEmptyNode(&second_node, graph, &first_node, 1);
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cuModuleLoadData(&module, PTX_HEAD ".visible .entry k(.param .u32 a) { ret; }");
    cuModuleGetFunction(&function, module, "k");
}

static cudaError_t launch(void (*kernel)(), dim3 grid, dim3 block, size_t shared = 0)
{
    kernel<<<grid, block, shared>>>();
    return cudaPeekAtLastError();
}

static cudaError_t launch_clusters(void (*kernel)(), unsigned grid, unsigned size)
{
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cudaLaunchConfig_t configuration = {grid, 1, 0, nullptr, &cluster, 1};
    cluster.val.clusterDim = {size, 1, 1};
    return cudaLaunchKernelEx(&configuration, kernel);
}

static CUresult launch_function(unsigned grid, unsigned block, unsigned shared, bool has_arguments = true)
{
    void *arguments[] = {&number};
    return cuLaunchKernel(function, grid, 1, 1, block, 1, 1, shared, nullptr, has_arguments ? arguments : nullptr,
                          nullptr);
}

static cudaError_t fault(Fault which)
{
    commit<<<1, 1, 32>>>(which, device);
    return cudaDeviceSynchronize();
}

static cudaError_t allocate_array(cudaChannelFormatDesc channels, cudaExtent extent, unsigned array_flags = 0)
{
    return cudaMalloc3DArray(&made_array, &channels, extent, array_flags);
}

static cudaError_t make_texture(void *memory, cudaChannelFormatDesc channels, cudaTextureFilterMode filter,
                                cudaTextureReadMode reading, size_t pitch = 64)
{
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    cudaTextureDesc sampling = {{}, filter, reading};
    cudaTextureObject_t texture = 0;
    resource.res.pitch2D = {memory, channels, 4, 4, pitch};
    return cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
}

static cudaError_t make_surface()
{
    cudaResourceDesc resource = {cudaResourceTypeArray, {{array}}};
    cudaSurfaceObject_t surface = 0;
    return cudaCreateSurfaceObject(&surface, &resource);
}

template <class Call> static void report(Call call)
{
    int result = call();
    printf(" %d %d", result, cudaGetLastError());
}

// Also what ending the capture gives.
template <class Call> static void report_in_capture(Call call)
{
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    report(call);
    printf(" %d", cudaStreamEndCapture(stream, &made_graph));
}

#define CASE(...) {#__VA_ARGS__, [] { report([] { return int((__VA_ARGS__)); }); }},
#define CAPTURED(...) {"captured " #__VA_ARGS__, [] { report_in_capture([] { return int((__VA_ARGS__)); }); }},

static const struct {
    const char *label;
    void (*run)();
} cases[] = {
#include "misuse.def"
};

int main()
{
    return run_cases(std::size(cases), [](size_t index) {
        prepare();
        printf("%s:", cases[index].label);
        cases[index].run();
    });
}
