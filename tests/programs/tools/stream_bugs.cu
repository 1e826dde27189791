// Bugs in the order of work. Each scene has one if it is told to, and is otherwise right.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <random>
#include <thread>

enum { N = 64, BYTES = N * sizeof(int) };

__global__ void produce(int *data, int value)
{
    data[threadIdx.x] = value;
}
__global__ void consume(const int *data, int *out)
{
    out[threadIdx.x] = data[threadIdx.x];
}
__global__ void fetch(cudaTextureObject_t texture, int *out)
{
    out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x);
}
__global__ void count(int *counter)
{
    atomicAdd(counter, 1);
}
__global__ void produce_and_signal(int *data, volatile int *flag, bool fences)
{
    *data = 7;
    if (fences)
        __threadfence_system();
    *flag = 1;
}
__global__ void await_and_consume(const int *data, volatile int *flag, int *out)
{
    while (!*flag) {
    }
    __threadfence();
    *out = *data;
}
__global__ void launch_both(int *data, int *out, bool in_order)
{
    produce<<<1, N, 0, cudaStreamFireAndForget>>>(data, 1);
    consume<<<1, N, 0, in_order ? cudaStreamTailLaunch : cudaStreamFireAndForget>>>(data, out);
}
__global__ void launch_producer(int *data, int threads)
{
    produce<<<1, threads>>>(data, 1);
}

// Every scene starts with an idle GPU and memory that holds zeros.
static int *data, *out, *pinned;
static cudaStream_t first, second, blocking;
static cudaEvent_t event;

static void follow(cudaStream_t later, cudaStream_t earlier)
{
    cudaEventRecord(event, earlier);
    cudaStreamWaitEvent(later, event);
}

static void launch_capture(cudaStream_t stream)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
}

#define SCENE(name) static void name(bool has_bug)

SCENE(no_event)
{
    produce<<<1, N, 0, first>>>(data, 1);
    if (!has_bug)
        follow(second, first);
    consume<<<1, N, 0, second>>>(data, out);
}
SCENE(event_too_early)
{
    if (has_bug)
        cudaEventRecord(event, first);
    produce<<<1, N, 0, first>>>(data, 1);
    if (!has_bug)
        cudaEventRecord(event, first);
    cudaEventSynchronize(event);
    consume<<<1, N, 0, second>>>(data, out);
}
SCENE(wrong_stream_awaited)
{
    consume<<<1, N, 0, first>>>(data, out);
    while (cudaStreamQuery(has_bug ? second : first) == cudaErrorNotReady) {
    }
    produce<<<1, N, 0, second>>>(data, 1);
}
SCENE(memset_in_default_stream)
{
    cudaMemset(data, 1, BYTES);
    count<<<1, N, 0, has_bug ? first : blocking>>>(data);
}
SCENE(copy_before_result)
{
    int result[N];
    produce<<<1, N, 0, has_bug ? first : blocking>>>(data, 1);
    cudaMemcpy(result, data, BYTES, cudaMemcpyDeviceToHost);
}
SCENE(kernel_before_copy)
{
    cudaMemcpyAsync(data, pinned, BYTES, cudaMemcpyHostToDevice, first);
    consume<<<1, N, 0, has_bug ? second : first>>>(data, out);
}
// Two copies take the two halves of each row, unless the first is a word too wide.
SCENE(copies_overlap)
{
    enum { PITCH = 32, HALF = PITCH / 2, ROWS = BYTES / PITCH };
    for (int i = 0; i < N; i++)
        pinned[i] = i;
    cudaMemcpy2DAsync(data, PITCH, pinned, PITCH, HALF + (has_bug ? 4 : 0), ROWS, cudaMemcpyHostToDevice, first);
    cudaMemcpy2DAsync((char *)data + HALF, PITCH, pinned, PITCH, HALF, ROWS, cudaMemcpyHostToDevice, second);
}
// Heddle's driver happens to wait for this copy, but CUDA does not promise that.
SCENE(large_pageable_copy)
{
    static char source[1 << 20];
    int *block = nullptr;
    cudaMalloc(&block, sizeof source);
    cudaMemcpyAsync(block, source, sizeof source, cudaMemcpyHostToDevice, first);
    if (!has_bug)
        cudaStreamSynchronize(first);
    consume<<<1, N, 0, second>>>(block, out);
    cudaFree(block);
}
SCENE(memsets_differ)
{
    cudaMemsetAsync(data, 1, BYTES / 2, first);
    cudaMemsetAsync(data + 1, has_bug ? 2 : 1, BYTES / 2, second);
}
SCENE(store_differs_from_memset)
{
    cudaMemsetAsync(data, 1, BYTES, first);
    produce<<<1, N, 0, second>>>(data, has_bug ? 1 : 0x01010101);
}
// No function returns until all is queued, so none can have told the program anything.
SCENE(host_functions_order_nothing)
{
    static std::atomic<bool> is_queued;
    const cudaHostFn_t await_queueing = [](void *) {
        while (!is_queued)
            std::this_thread::yield();
    };
    is_queued = false;
    cudaLaunchHostFunc(first, await_queueing, nullptr);
    produce<<<1, N, 0, first>>>(data, 1);
    cudaLaunchHostFunc(first, await_queueing, nullptr);
    if (!has_bug)
        follow(second, first);
    for (int i = 0; i < 3; i++)
        cudaLaunchHostFunc(second, await_queueing, nullptr);
    consume<<<1, N, 0, second>>>(data, out);
    is_queued = true;
}
SCENE(halves_overlap)
{
    count<<<1, N, 0, first>>>(out);
    count<<<1, N, 0, second>>>(out);
    produce<<<1, N / 2 + has_bug, 0, first>>>(data, 1);
    produce<<<1, N / 2, 0, second>>>(data + N / 2, 2);
}
static void fetch_from(int *memory, cudaStream_t stream)
{
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {memory, cudaCreateChannelDesc<int>(), BYTES};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    fetch<<<1, N, 0, stream>>>(texture, out);
    cudaDeviceSynchronize();
    cudaDestroyTextureObject(texture);
}
SCENE(texture_beside_a_store)
{
    produce<<<1, N, 0, first>>>(data, 1);
    fetch_from(data, has_bug ? second : first);
}
SCENE(texture_uninitialised)
{
    int *block = nullptr;
    cudaMalloc(&block, BYTES);
    if (!has_bug)
        produce<<<1, N, 0, first>>>(block, 1);
    fetch_from(block, first);
    cudaFree(block);
}
SCENE(flag_with_no_fence)
{
    produce_and_signal<<<1, 1, 0, first>>>(data, data + 1, !has_bug);
    await_and_consume<<<1, 1, 0, second>>>(data, data + 1, out);
}
SCENE(used_before_allocation)
{
    int *block = nullptr;
    cudaMallocAsync(&block, BYTES, first);
    if (!has_bug)
        follow(second, first);
    produce<<<1, N, 0, second>>>(block, 1);
    follow(first, second);
    cudaFreeAsync(block, first);
}
SCENE(freed_beside_a_copy)
{
    int *block = nullptr;
    cudaMallocAsync(&block, BYTES, first);
    follow(second, first);
    cudaMemsetAsync(block, 0, BYTES, second);
    // Asking about the wrong stream gives the copy time to end, but orders nothing.
    for (int i = 0; i < 100; i++)
        cudaStreamQuery(has_bug ? blocking : second);
    if (!has_bug)
        cudaStreamSynchronize(second);
    cudaFreeAsync(block, first);
}
SCENE(freed_by_the_host)
{
    int *block = nullptr;
    cudaMallocAsync(&block, BYTES, first);
    produce<<<1, N, 0, first>>>(block, 1);
    if (!has_bug)
        cudaStreamSynchronize(first);
    cudaFree(block);
}
SCENE(registered_memory)
{
    static int own[N];
    cudaHostRegister(own, BYTES, cudaHostRegisterDefault);
    produce<<<1, N, 0, first>>>(own, 1);
    cudaMemcpyAsync(data, own, BYTES, cudaMemcpyDefault, has_bug ? second : first);
    cudaDeviceSynchronize();
    cudaHostUnregister(own);
}
SCENE(copied_after_free)
{
    int *block = nullptr;
    cudaMallocAsync(&block, BYTES, first);
    if (!has_bug)
        cudaMemsetAsync(block, 0, BYTES, first);
    cudaFreeAsync(block, first);
    cudaStreamSynchronize(first);
    if (has_bug)
        cudaMemsetAsync(block, 0, BYTES, first);
}
SCENE(graph_lacks_an_edge)
{
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    follow(second, first);
    produce<<<1, N, 0, first>>>(data, 1);
    if (!has_bug)
        follow(second, first);
    consume<<<1, N, 0, second>>>(data, out);
    follow(first, second);
    launch_capture(first);
}
SCENE(graph_frees_early)
{
    int *block = nullptr;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&block, BYTES, first);
    produce<<<1, N, 0, first>>>(block, 1);
    if (!has_bug)
        consume<<<1, N, 0, first>>>(block, out);
    cudaFreeAsync(block, first);
    if (has_bug)
        consume<<<1, N, 0, first>>>(block, out);
    launch_capture(first);
}
// The graph records an event between its two kernels, and another stream waits for that.
SCENE(graph_records_too_early)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    produce<<<1, N, 0, first>>>(has_bug ? pinned : data, 1);
    cudaEventRecordWithFlags(event, first, cudaEventRecordExternal);
    produce<<<1, N, 0, first>>>(has_bug ? data : pinned, 1);
    cudaStreamEndCapture(first, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, first);
    cudaStreamWaitEvent(second, event);
    consume<<<1, N, 0, second>>>(data, out);
    cudaDeviceSynchronize();
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
}
SCENE(children_race)
{
    launch_both<<<1, 1, 0, first>>>(data, out, !has_bug);
    produce<<<1, N, 0, first>>>(out, 2);
}
SCENE(child_beside_a_stream)
{
    launch_producer<<<1, 1, 0, first>>>(data, N);
    if (!has_bug)
        follow(second, first);
    consume<<<1, N, 0, second>>>(data, out);
}
SCENE(block_too_large)
{
    count<<<1, has_bug ? 2048 : N>>>(data);
}
SCENE(child_too_large)
{
    launch_producer<<<1, 1>>>(data, has_bug ? 2048 : N);
}
SCENE(stream_destroyed)
{
    cudaStream_t brief = nullptr;
    cudaStreamCreate(&brief);
    if (has_bug)
        cudaStreamDestroy(brief);
    count<<<1, N, 0, brief>>>(data);
    if (!has_bug)
        cudaStreamDestroy(brief);
}
SCENE(not_a_kernel)
{
    void *arguments[] = {&data};
    cudaLaunchKernel(has_bug ? (void *)follow : (void *)count, 1, N, arguments);
}

// These order their work in ways that are easy to miss.
static void host_polls_a_flag()
{
    produce_and_signal<<<1, 1, 0, first>>>(data, pinned, true);
    while (!*(volatile int *)pinned) {
    }
    consume<<<1, 1, 0, second>>>(data, out);
}
static void host_polls_a_copy()
{
    produce<<<1, N, 0, first>>>(data, 1);
    cudaMemcpyAsync(pinned, data, sizeof(int), cudaMemcpyDeviceToHost, first);
    while (!*(volatile int *)pinned) {
    }
    consume<<<1, N, 0, second>>>(data, out);
}
static void copies_agree()
{
    memset(pinned, 1, BYTES);
    cudaMemcpyAsync(data, pinned, BYTES, cudaMemcpyHostToDevice, first);
    cudaMemcpyAsync(data, pinned, BYTES, cudaMemcpyHostToDevice, second);
}
static void copy_sets_a_flag()
{
    await_and_consume<<<1, 1, 0, second>>>(data, data + 1, out);
    cudaMemsetAsync(data, 1, sizeof(int), first);
    cudaMemsetAsync(data + 1, 1, sizeof(int), first);
}
static void many_streams_join()
{
    cudaStream_t streams[2 * N];
    for (int i = 0; i < 2 * N; i++) {
        cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking);
        produce<<<1, 1, 0, streams[i]>>>(i < N ? data + i : out + i - N, 1);
        follow(first, streams[i]);
        cudaStreamDestroy(streams[i]);
    }
    consume<<<1, N, 0, first>>>(data, out);
}

// Queues random writes, events and waits, and works out from CUDA's rules whether any two of the writes race. Each set
// has a bit for each write that is known to be done at some point.
static bool play_at_random(unsigned seed)
{
    enum { STEPS = 24, STREAMS = 4, WORDS = 8, DEFAULT = 0, BLOCKING = 1 };
    const cudaStream_t streams[STREAMS] = {nullptr, blocking, first, second};
    unsigned in_stream[STREAMS] = {}, in_event = 0, in_host = 0, writers[WORDS] = {};
    bool has_race = false;
    std::mt19937 random(seed);
    for (int step = 0; step < STEPS; step++) {
        unsigned action = random() % 8, stream = random() % STREAMS, word = random() % WORDS;
        unsigned before = in_stream[stream] | in_host;
        if (stream == DEFAULT || stream == BLOCKING)
            before |= in_stream[DEFAULT + BLOCKING - stream];
        if (action == 0) {
            cudaStreamSynchronize(streams[stream]);
            in_host |= stream == DEFAULT ? before : in_stream[stream];
        } else if (action == 1) {
            cudaEventSynchronize(event);
            in_host |= in_event;
        } else if (action == 2) {
            cudaEventRecord(event, streams[stream]);
            in_event = in_stream[stream] = before;
        } else if (action <= 4) {
            cudaStreamWaitEvent(streams[stream], event);
            in_stream[stream] = before | in_event;
        } else {
            if (action == 5)
                cudaMemsetAsync(data + word, step + 1, sizeof(int), streams[stream]);
            else
                produce<<<1, 1, 0, streams[stream]>>>(data + word, step + 1);
            has_race |= (writers[word] & ~before) != 0;
            writers[word] |= 1U << step;
            in_stream[stream] = before | 1U << step;
        }
    }
    cudaDeviceSynchronize();
    return has_race;
}

struct Scene {
    const char *name;
    void (*play)(bool has_bug);
    const char *finding;
};

// clang-format off
#define CASE(name, finding) {#name, name, finding}
static const Scene scenes[] = {
    CASE(no_event, "races with the"), CASE(event_too_early, "races with the"), CASE(wrong_stream_awaited, "races with the"),
    CASE(memset_in_default_stream, "a memset in the default stream"), CASE(copy_before_result, "a copy in the default stream"),
    CASE(kernel_before_copy, "a copy in stream 1"), CASE(copies_overlap, "races with a copy"),
    CASE(large_pageable_copy, "a copy in stream 1"), CASE(memsets_differ, "races with a memset"),
    CASE(store_differs_from_memset, "a memset in stream 1"), CASE(host_functions_order_nothing, "races with the"),
    CASE(halves_overlap, "races with the store by kernel produce"), CASE(flag_with_no_fence, "kernel produce_and_signal"),
    CASE(used_before_allocation, "use before allocation"), CASE(freed_beside_a_copy, "free"),
    CASE(freed_by_the_host, "cudaFree, which does not wait"), CASE(registered_memory, "races with"),
    CASE(copied_after_free, "use after free"), CASE(graph_lacks_an_edge, "of a graph"), CASE(graph_frees_early, "use after free"),
    CASE(texture_beside_a_store, "texture fetch"), CASE(texture_uninitialised, "reads uninitialised memory"),
    CASE(graph_records_too_early, "races with the"), CASE(children_race, "launched by a kernel"), CASE(child_beside_a_stream, "races with the"),
    CASE(block_too_large, "kernel count cannot be launched"), CASE(child_too_large, "kernel produce cannot be launched"),
    CASE(stream_destroyed, "a launch was refused"), CASE(not_a_kernel, "a launch was refused")};
// clang-format on

static bool reset()
{
    bool is_well = cudaDeviceSynchronize() == cudaSuccess;
    memset(pinned, 0, BYTES);
    return is_well && !cudaMemset(data, 0, BYTES) && !cudaMemset(out, 0, BYTES) && !cudaDeviceSynchronize();
}

// With no argument, lists each scene and some words of its finding. With "none", plays them all without their bugs.
// With "random" and a seed, says whether what it has queued is racy.
int main(int argc, char **argv)
{
    if (argc < 2) {
        for (const Scene &scene : scenes)
            printf("%s %s\n", scene.name, scene.finding);
        return 0;
    }
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaStreamCreate(&blocking);
    cudaEventCreate(&event);
    cudaMalloc(&data, BYTES);
    cudaMalloc(&out, BYTES);
    cudaMallocHost(&pinned, BYTES);
    if (argc > 2)
        return puts(play_at_random(atoi(argv[2])) ? "racy" : "sound") < 0;
    if (strcmp(argv[1], "unwritten") == 0)
        return cudaMemcpy(pinned, data, BYTES, cudaMemcpyDeviceToHost);
    for (const Scene &scene : scenes)
        if (strcmp(argv[1], scene.name) == 0 && reset()) {
            scene.play(true);
            cudaDeviceSynchronize();
            return 0;
        }
    for (const Scene &scene : scenes)
        if (reset())
            scene.play(false);
    for (auto play : {host_polls_a_flag, host_polls_a_copy, copies_agree, copy_sets_a_flag, many_streams_join})
        if (reset())
            play();
    return !reset() || cudaGetLastError() || cudaFree(data) || cudaFree(out) || cudaFreeHost(pinned) ? 2 : 0;
}
