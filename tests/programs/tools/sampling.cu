// Long runs of launches, of the kinds that sampling must project honestly: sampling KIND STEPS [CTAS].
// It prints a checksum, and the milliseconds between two events around the steps.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nvtx3/nvToolsExt.h>

enum { THREADS = 64, SPREAD = 32, WALKED_LINES = 32 };

static int ctas = 6;
static unsigned *a, *b;
static int *control;
static cudaStream_t streams[2];

__host__ __device__ static unsigned noise(unsigned step)
{
    step = (step ^ step >> 3) * 0x9e3779b9u;
    return (step ^ step >> 15) * 0x85ebca6bu >> 16;
}

__device__ void mix(unsigned *out, const unsigned *in, int rounds, int stride)
{
    unsigned i = blockIdx.x * THREADS + threadIdx.x, value = i;
    for (int round = 0; round < rounds; round++)
        value = value * 5 + in[(i + round * 7) % (gridDim.x * THREADS) * stride];
    out[i] = value;
}

__global__ void by_arguments(unsigned *out, const unsigned *in, int rounds, int stride, int step)
{
    mix(out, in, rounds, stride);
    if (step < 0)
        *out = 0;
}

__global__ void by_data(unsigned *out, const unsigned *in, const int *control)
{
    mix(out, in, blockIdx.x ? control[0] : control[1], control[2]);
}

__global__ void once(unsigned *out, const unsigned *in)
{
    mix(out, in, 300, 1);
}

__global__ void parent(unsigned *out, const unsigned *in, int ctas, int rounds)
{
    by_arguments<<<ctas, THREADS>>>(out, in, rounds, 1, 0);
}

__global__ void watch_clock(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        ;
}

// One level of a breadth-first search, in a graph whose degrees are heavy-tailed. A depth of 0 is unseen.
__global__ void expand(unsigned *depths, unsigned level, int *has_grown)
{
    unsigned vertex = blockIdx.x * THREADS + threadIdx.x;
    for (unsigned edge = 0; depths[vertex] == level && edge < 1 + 24 / (1 + noise(vertex) % 24); edge++)
        if (atomicCAS(&depths[noise(vertex * 32 + edge + 1) % (gridDim.x * THREADS)], 0, level + 1) == 0)
            *has_grown = true;
}

// These run the same instructions whatever `*setting` is, but on other addresses or in other units.
__global__ void count_keys(unsigned *bins, const int *setting)
{
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
#pragma unroll 4
    for (unsigned round = 0; round < 16; round++)
        atomicAdd(&bins[(i + round * gridDim.x * THREADS) * *setting], round);
}

__global__ void read_banks(unsigned *out, const int *setting)
{
    __shared__ unsigned words[THREADS * SPREAD];
    for (int i = 0; i < SPREAD; i++)
        words[i * THREADS + threadIdx.x] = i;
    __syncthreads();
    unsigned at = threadIdx.x * *setting;
    unsigned sum = 0;
#pragma unroll 4
    for (unsigned round = 0; round < 256; round++)
        sum += words[(at + round) % (THREADS * SPREAD)];
    out[blockIdx.x * THREADS + threadIdx.x] = sum;
}

// Each warp follows a chain of whole lines, which starts at `setting[1]` and goes round among `setting[0]` of them.
__global__ void walk_lines(unsigned *out, const unsigned *lines, const int *setting)
{
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    unsigned line = 0;
#pragma unroll 4
    for (unsigned round = 0; round < WALKED_LINES; round++)
        line = (line + 1 + lines[(setting[1] + i / 32 * WALKED_LINES + line) * 32 + i % 32]) % setting[0];
    out[i] = line;
}

__global__ void choose_unit(unsigned *out, const int *setting)
{
    float value = threadIdx.x;
    if (*setting) {
#pragma unroll 4
        for (int round = 0; round < 256; round++)
            asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    } else {
#pragma unroll 4
        for (int round = 0; round < 256; round++)
            asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(value));
    }
    out[blockIdx.x * THREADS + threadIdx.x] = value > 1;
}

static void search_from(unsigned source)
{
    unsigned level = 1;
    cudaMemset(b, 0, sizeof *b * ctas * THREADS);
    cudaMemcpy(b + source % (ctas * THREADS), &level, sizeof level, cudaMemcpyHostToDevice);
    for (int has_grown = true; has_grown; level++) {
        cudaMemset(control, 0, sizeof *control);
        expand<<<ctas, THREADS>>>(b, level, control);
        cudaMemcpy(&has_grown, control, sizeof has_grown, cudaMemcpyDeviceToHost);
    }
}

static void launch(int rounds, int stride = 1, int step = 0, cudaStream_t stream = 0, int grid = ctas)
{
    by_arguments<<<grid, THREADS, 0, stream>>>(b, a, rounds, stride, step);
    unsigned *written = b;
    b = a;
    a = written;
}

static void launch_with_data(int rounds, int first_ctas_rounds, int stride)
{
    int values[] = {rounds, first_ctas_rounds, stride};
    cudaMemcpy(control, values, sizeof values, cudaMemcpyHostToDevice);
    by_data<<<ctas, THREADS>>>(b, a, control);
}

static void launch_graph(bool forks)
{
    static cudaGraphExec_t executable;
    if (!executable) {
        cudaGraph_t graph;
        cudaEvent_t event;
        cudaEventCreate(&event);
        cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
        launch(4, 1, 0, streams[0]);
        cudaEventRecord(event, streams[0]);
        cudaStreamWaitEvent(streams[1], event);
        by_arguments<<<ctas, THREADS, 0, streams[forks]>>>(a + ctas * THREADS, a, 20, 1, 0);
        launch(12, 1, 0, streams[0]);
        cudaEventRecord(event, streams[1]);
        cudaStreamWaitEvent(streams[0], event);
        cudaStreamEndCapture(streams[0], &graph);
        cudaGraphInstantiate(&executable, graph);
    }
    cudaGraphLaunch(executable, streams[0]);
}

static void set_control(int first, int second = 0)
{
    int values[] = {first, second};
    cudaMemcpy(control, values, sizeof values, cudaMemcpyHostToDevice);
}

static const unsigned *zeroed_lines(int count)
{
    unsigned *lines;
    cudaMalloc(&lines, count * 128);
    cudaMemset(lines, 0, count * 128);
    return lines;
}

// A few launches are far slower than the others, which nothing but their data shows. They come in one step of thirty
// ("periodic-KIND"), in steps at random ("random-KIND"), or in just one ("lone-KIND").
static bool take_step_with_slow_ones(const char *kind, int step, int steps)
{
    bool is_slow = step == steps * 2 / 3;
    if (kind[0] == 'p')
        is_slow = step % 30 == 29;
    else if (kind[0] == 'r')
        is_slow = noise(step + 1) % 20 == 0;
    int walked = ctas * THREADS / 32 * WALKED_LINES;
    if (strstr(kind, "-collisions")) {
        set_control(is_slow ? 0 : 1);
        count_keys<<<ctas, THREADS>>>(b, control);
    } else if (strstr(kind, "-conflicts")) {
        set_control(is_slow ? SPREAD : 1);
        read_banks<<<ctas, THREADS>>>(b, control);
    } else if (strstr(kind, "-scatter")) {
        launch_with_data(32, 32, is_slow ? SPREAD : 1);
    } else if (strstr(kind, "-reuse") || strstr(kind, "-cold")) {
        static const unsigned *lines = zeroed_lines(walked * (steps + 1));
        if (strstr(kind, "-reuse"))
            set_control(is_slow ? WALKED_LINES : 1);
        else
            set_control(WALKED_LINES, is_slow ? walked * step : 0);
        walk_lines<<<ctas, THREADS>>>(b, lines, control);
    } else if (strstr(kind, "-units")) {
        set_control(is_slow);
        choose_unit<<<ctas, THREADS>>>(b, control);
    } else {
        return false;
    }
    return true;
}

static bool take_step(const char *kind, int step, int steps)
{
    auto is = [kind](const char *name) { return strcmp(kind, name) == 0; };
    if (is("steady")) {
        launch(8, 1, step);
    } else if (is("arguments")) {
        launch(1 + noise(step) % 40);
    } else if (is("strides")) {
        launch(8, 1 << step % 6);
    } else if (is("late-stride")) {
        launch(8, step > steps / 4 && step < steps / 2 ? SPREAD : step < 2 ? step : 1);
    } else if (is("grids")) {
        launch(8, 1, 0, 0, 1 + noise(step) % (4 * ctas));
    } else if (is("data")) {
        launch_with_data(1 + noise(step) % 40, 1, 1);
    } else if (is("outliers")) {
        launch_with_data(4, step % 37 == 30 ? 400 : 4, 1);
    } else if (is("addresses")) {
        launch_with_data(16, 16, 1 + noise(step) % SPREAD);
    } else if (is("phases")) {
        launch_with_data(16, 16, step < steps / 2 ? 1 : SPREAD);
    } else if (is("search")) {
        search_from(noise(step));
    } else if (is("one-off")) {
        launch(8);
        if (step == steps - 1)
            once<<<ctas, THREADS>>>(b, a);
    } else if (is("streams") || is("polled-streams")) {
        for (int i = 0; i < 2; i++) {
            by_arguments<<<ctas, THREADS, 0, streams[i]>>>(b + i * ctas * THREADS, a, 40, 1, 0);
            if (is("polled-streams"))
                cudaStreamQuery(streams[i]);
        }
        cudaDeviceSynchronize();
    } else if (is("streams-in-turn")) {
        launch(8, 1, 0, step % 2 ? streams[0] : 0);
    } else if (is("graph") || is("forked-graph")) {
        launch_graph(is("forked-graph"));
    } else if (is("children")) {
        parent<<<1, 1>>>(b, a, ctas, 1 + step % 9);
        launch(8);
    } else if (is("clock")) {
        watch_clock<<<1, 32>>>(3000);
    } else {
        return take_step_with_slow_ones(kind, step, steps);
    }
    return true;
}

int main(int argc, char **argv)
{
    int steps = argc > 2 ? atoi(argv[2]) : 0;
    ctas = argc > 3 ? atoi(argv[3]) : ctas;
    size_t bytes = sizeof *a * ctas * THREADS * SPREAD;
    cudaEvent_t start, end;
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMalloc(&control, 3 * sizeof *control);
    cudaMemset(a, 1, bytes);
    cudaMemset(b, 2, bytes);
    cudaStreamCreate(&streams[0]);
    cudaStreamCreate(&streams[1]);
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    for (int step = 0; step < steps; step++) {
        if (step == steps / 2)
            nvtxRangePushA("second half");
        if (!take_step(argv[1], step, steps))
            return 2;
    }
    cudaEventRecord(end);
    unsigned words[THREADS], checksum = 0;
    float milliseconds = 0;
    cudaMemcpy(words, b, sizeof words, cudaMemcpyDeviceToHost);
    cudaEventElapsedTime(&milliseconds, start, end);
    for (unsigned word : words)
        checksum = checksum * 31 + word;
    printf("%u %f\n", checksum, milliseconds);
    return cudaGetLastError() != cudaSuccess;
}
