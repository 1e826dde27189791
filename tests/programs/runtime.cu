// The runtime API against its documentation, on the default GPU.
#include "check.cuh"

#include <atomic>
#include <cooperative_groups.h>
#include <cstring>
#include <numeric>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 100;
__managed__ int shared_count = 5;

__global__ void add(int *values, int amount)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

__global__ void weigh()
{
    atomicAdd(&total, weights[threadIdx.x]);
    atomicAdd(&shared_count, 1);
}

__global__ void __launch_bounds__(128) use_shared(int *out, int words)
{
    extern __shared__ int pool[];
    pool[words - 1] = 9;
    __syncthreads();
    *out = ((volatile int *)pool)[words - 1];
}

__global__ void await(volatile int *flag)
{
    while (!*flag) {
    }
}

__global__ void rotate(int *values, int rounds)
{
    auto grid = cooperative_groups::this_grid();
    for (int round = 0; round < rounds; round++) {
        int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

static void properties()
{
    cudaDeviceProp device;
    int count = 0, value = 0;
    OK(cudaGetDeviceCount(&count));
    OK(cudaGetDeviceProperties(&device, 0));
    CHECK(count == 1 && strcmp(device.name, "a100") == 0 && device.major == 8 && device.minor == 0);
    CHECK(device.multiProcessorCount == 108 && device.totalGlobalMem == 80ULL << 30 && device.warpSize == 32);
    CHECK(device.maxThreadsDim[2] == 64 && device.maxGridSize[1] == 65535 && device.totalConstMem == 65536);
    CHECK(device.l2CacheSize == 40 << 20 && device.memoryBusWidth == 5120 &&
          device.maxThreadsPerMultiProcessor == 2048);
    CHECK(device.sharedMemPerBlock == 48 << 10 && device.sharedMemPerBlockOptin == 163 << 10);
    CHECK(device.sharedMemPerMultiprocessor == 164 << 10 && device.reservedSharedMemPerBlock == 1024);
    CHECK(device.regsPerMultiprocessor == 65536 && device.maxBlocksPerMultiProcessor == 32 &&
          device.asyncEngineCount == 2);
    CHECK(device.managedMemory && device.concurrentManagedAccess && device.canMapHostMemory && !device.integrated);
    CHECK(device.cooperativeLaunch && device.hostRegisterSupported && device.canUseHostPointerForRegisteredMem);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrClockRate, 0));
    CHECK(value == 1410000);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 256, 0));
    CHECK(value == 8);
    FAILS(cudaSetDevice(1), cudaErrorInvalidDevice);
    CHECK(strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory") == 0);
}

static void copies()
{
    for (size_t count : {1, 20000, 3000000}) {
        std::vector<int> sent(count), received(count);
        std::iota(sent.begin(), sent.end(), 7);
        int *a, *b, *pinned;
        OK(cudaMalloc(&a, 4 * count));
        OK(cudaMalloc(&b, 4 * count));
        OK(cudaMallocHost(&pinned, 4 * count));
        CHECK((size_t)a % 256 == 0);
        OK(cudaMemcpy(a, sent.data(), 4 * count, cudaMemcpyHostToDevice));
        OK(cudaMemcpy(b, a, 4 * count, cudaMemcpyDeviceToDevice));
        OK(cudaMemcpy(pinned, b, 4 * count, cudaMemcpyDefault));
        CHECK(memcmp(pinned, sent.data(), 4 * count) == 0);
        OK(cudaMemset(b, 0x101, 4));
        OK(cudaMemcpy(received.data(), b, 4 * count, cudaMemcpyDeviceToHost));
        sent[0] = 0x01010101;
        CHECK(received == sent);
        FAILS(cudaMemcpy(a + 1, sent.data(), 4 * count, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
        FAILS(cudaMemcpy(sent.data(), a, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
        FAILS(cudaMemcpy(a, b, 4, (cudaMemcpyKind)9), cudaErrorInvalidMemcpyDirection);
        FAILS(cudaFree(pinned), cudaErrorInvalidValue);
        OK(cudaFreeHost(pinned));
        OK(cudaFree(a));
        OK(cudaFree(b));
        FAILS(cudaFree(b), cudaErrorInvalidValue);
    }
    char *image, rows[3][5] = {"abcd", "efgh", "ijkl"}, back[3][3] = {};
    size_t pitch;
    OK(cudaMallocPitch(&image, &pitch, 4, 3));
    OK(cudaMemcpy2D(image, pitch, rows, 5, 4, 3, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(image + 2, pitch, '-', 1, 2));
    OK(cudaMemcpy2D(back, 3, image + 1, pitch, 2, 3, cudaMemcpyDeviceToHost));
    CHECK(memcmp(back, "b-\0f-\0jk", 9) == 0);
    FAILS(cudaMemcpy2D(back, 1, image, pitch, 2, 3, cudaMemcpyDeviceToHost), cudaErrorInvalidPitchValue);
    FAILS(cudaMalloc(&image, 81ULL << 30), cudaErrorMemoryAllocation);
}

static void symbols_and_managed_memory()
{
    int ten = 10, result = 0, *managed;
    CHECK(shared_count == 5);
    OK(cudaMemcpyToSymbol(weights, &ten, 4, 12));
    weigh<<<1, 4>>>();
    OK(cudaMemcpyFromSymbol(&result, total, 4));
    CHECK(result == 116 && shared_count == 9);
    FAILS(cudaMemcpyToSymbol(weights, &ten, 4, 16), cudaErrorInvalidValue);
    FAILS(cudaMemcpyToSymbol(ten, &ten, 4), cudaErrorInvalidSymbol);

    cudaPointerAttributes attributes;
    OK(cudaMallocManaged(&managed, 4));
    *managed = 1;
    add<<<1, 1>>>(managed, 2);
    OK(cudaDeviceSynchronize());
    OK(cudaPointerGetAttributes(&attributes, managed));
    CHECK(*managed == 3 && attributes.type == cudaMemoryTypeManaged);
    OK(cudaPointerGetAttributes(&attributes, &ten));
    CHECK(attributes.type == cudaMemoryTypeUnregistered);

    use_shared<<<1, 1, 100000>>>(managed, 25000);
    CHECK(cudaGetLastError() == cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    use_shared<<<1, 129, 100000>>>(managed, 25000);
    CHECK(cudaGetLastError() != cudaSuccess);
    use_shared<<<1, 128, 100000>>>(managed, 25000);
    OK(cudaDeviceSynchronize());
    CHECK(*managed == 9);
}

static void streams_and_events()
{
    cudaStream_t first, second;
    cudaEvent_t start, end, untimed;
    int *pinned;
    float milliseconds = 0;
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    OK(cudaMallocHost(&pinned, 8));
    OK(cudaEventQuery(end));
    FAILS(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorInvalidResourceHandle);

    pinned[0] = pinned[1] = 0;
    OK(cudaEventRecord(start, first));
    await<<<1, 1, 0, first>>>(pinned);
    OK(cudaEventRecord(untimed, first));
    OK(cudaStreamWaitEvent(second, untimed));
    add<<<1, 1, 0, second>>>(pinned + 1, 4);
    OK(cudaEventRecord(end, second));
    CHECK(cudaStreamQuery(second) == cudaErrorNotReady && cudaGetLastError() == cudaSuccess && pinned[1] == 0);
    pinned[0] = 1;
    while (cudaEventQuery(end) == cudaErrorNotReady) {
    }
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(pinned[1] == 4 && milliseconds > 0);
    FAILS(cudaEventElapsedTime(&milliseconds, start, untimed), cudaErrorInvalidResourceHandle);
    OK(cudaStreamDestroy(first));
    FAILS(cudaStreamSynchronize(first), cudaErrorInvalidResourceHandle);
}

static void host_functions()
{
    static std::atomic<int> calls;
    cudaStream_t stream;
    int *pinned;
    OK(cudaStreamCreate(&stream));
    OK(cudaMallocHost(&pinned, 4));
    *pinned = 1;
    for (int i = 0; i < 5; i++) {
        add<<<1, 1, 0, stream>>>(pinned, 1);
        OK(cudaLaunchHostFunc(
            stream, [](void *value) { *(int *)value *= 2; }, pinned));
    }
    OK(cudaStreamSynchronize(stream));
    CHECK(*pinned == 94);
    OK(cudaFreeHost(pinned));
    // It runs though the program never waits for the device.
    OK(cudaStreamAddCallback(
        stream, [](cudaStream_t, cudaError_t status, void *) { calls += status == cudaSuccess; }, nullptr, 0));
    while (calls == 0) {
    }
}

static void cooperative_launch_on_ordered_and_registered_memory()
{
    std::vector<int> values(20 * 64);
    std::iota(values.begin(), values.end(), 0);
    size_t bytes = 4 * values.size();
    int *device, rounds = 3;
    void *arguments[] = {&device, &rounds};
    OK(cudaHostRegister(values.data(), bytes, 0));
    FAILS(cudaHostRegister(&values[5], 4, 0), cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaMallocAsync(&device, bytes, 0));
    OK(cudaMemcpyAsync(device, values.data(), bytes, cudaMemcpyHostToDevice));
    FAILS(cudaLaunchCooperativeKernel((void *)rotate, 108 * 32 + 1, 64, arguments), cudaErrorCooperativeLaunchTooLarge);
    OK(cudaLaunchCooperativeKernel((void *)rotate, 20, 64, arguments));
    OK(cudaMemcpyAsync(values.data(), device, bytes, cudaMemcpyDeviceToHost));
    OK(cudaLaunchCooperativeKernel((void *)rotate, 20, 64, arguments));
    OK(cudaFreeAsync(device, 0));
    OK(cudaDeviceSynchronize());
    CHECK(values[0] == 3 * 64 && values.back() == 3 * 64 - 1);
    FAILS(cudaFree(device), cudaErrorInvalidValue);
    OK(cudaHostUnregister(values.data()));
    FAILS(cudaHostUnregister(values.data()), cudaErrorHostMemoryNotRegistered);
}

static void work_alone(int seed)
{
    cudaStream_t stream;
    std::vector<int> values(64, seed);
    int *device;
    OK(cudaStreamCreate(&stream));
    OK(cudaMalloc(&device, 256));
    OK(cudaMemcpyAsync(device, values.data(), 256, cudaMemcpyHostToDevice, stream));
    for (int i = 0; i < 50; i++)
        add<<<2, 32, 0, stream>>>(device, i);
    OK(cudaMemcpyAsync(values.data(), device, 256, cudaMemcpyDeviceToHost, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(values[63] == seed + 1225);
}

template <class Function> static void in_child(Function function)
{
    int status = 1;
    if (fork() == 0) {
        function();
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

int main()
{
    in_child([] { work_alone(1); });
    properties();
    copies();
    symbols_and_managed_memory();
    streams_and_events();
    host_functions();
    cooperative_launch_on_ordered_and_registered_memory();
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back(work_alone, i);
    for (std::thread &thread : threads)
        thread.join();
    in_child([] { CHECK(cudaDeviceSynchronize() == cudaErrorInitializationError); });
    puts("PASS");
}
