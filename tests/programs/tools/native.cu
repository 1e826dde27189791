// What must hold whichever side runs each kernel: native CASE. Kernels named on_cpu_* have a reason to stay there.
#include "../check.cuh"

#include <cassert>
#include <cooperative_groups.h>
#include <cstring>
#include <cuda_fp16.h>
#include <vector>

enum { THREADS = 64, MIB = 1 << 20 };

template <typename T> static T *allocate(size_t count)
{
    T *memory = nullptr;
    OK(cudaMalloc(&memory, count * sizeof(T)));
    return memory;
}

template <typename T> static T fetch(const T *from)
{
    T value;
    OK(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

// A list through allocations of every kind, which one kernel lengthens and another walks.

struct Node {
    Node *next;
    unsigned value;
};

__device__ Node root = {nullptr, 1};
__device__ Node *head = &root;
__device__ unsigned walks;
__constant__ unsigned factors[2] = {3, 0};

__global__ void push(Node *node, unsigned value)
{
    *node = {head, value};
    head = node;
}

__global__ void walk(unsigned *sum)
{
    *sum = 0;
    for (Node *node = head; node; node = node->next)
        *sum += node->value = node->value * factors[walks % 2] + 1;
    walks++;
}

static void linked()
{
    std::vector<unsigned> values = {1};
    unsigned *sum = allocate<unsigned>(1), factor = 0;
    for (unsigned round = 0; round < 12; round++) {
        Node *node = round % 4 == 0 ? allocate<Node>(3 * MIB / sizeof(Node)) + 150000 : allocate<Node>(1);
        if (round == 5)
            OK(cudaMallocManaged(&node, sizeof *node));
        if (round == 7)
            OK(cudaMallocHost(&node, sizeof *node));
        OK(cudaMemcpyToSymbol(factors, &(factor = round + 5), sizeof factor, sizeof factor));
        push<<<1, 1>>>(node, round);
        walk<<<1, 1>>>(sum);
        if (round == 4 && getenv("MIDWAY"))
            CHECK(system(getenv("MIDWAY")) == 0);
        values.push_back(round);
        unsigned expected = 0;
        for (unsigned &value : values)
            expected += value = value * (round % 2 ? factor : 3) + 1;
        CHECK(fetch(sum) == expected);
    }
}

// Seeded kernels, copies, fills and frees over many pages, beside the same on the host.

__global__ void first_change(unsigned *data, unsigned value)
{
    data[threadIdx.x * 4099] = data[threadIdx.x * 4099] * 5 + value;
}

__global__ void second_change(unsigned *data, unsigned value)
{
    data[threadIdx.x * 4099] = data[threadIdx.x * 4099] * 5 + value;
}

static void traffic()
{
    enum { BUFFERS = 4, WORDS = MIB, REACH = THREADS * 4099, PITCH = 1000 };
    unsigned *buffers[BUFFERS] = {};
    std::vector<unsigned> copies[BUFFERS], got(WORDS);
    srand(7);
    for (int step = 0; step < 300; step++) {
        int which = step < BUFFERS ? step : rand() % BUFFERS, other = (which + 1 + rand() % (BUFFERS - 1)) % BUFFERS;
        unsigned at = rand() % (WORDS - REACH), from = rand() % (WORDS - REACH), count = 1 + rand() % REACH;
        unsigned value = rand(), *&buffer = buffers[which], *copy = copies[which].data();
        switch (step < BUFFERS ? 0 : rand() % 24) {
        case 0:
            OK(cudaFree(buffer));
            OK(cudaMemset(buffer = allocate<unsigned>(WORDS), 0, 4 * WORDS));
            copies[which].assign(WORDS, 0);
            break;
        case 1 ... 2:
            OK(cudaMemset(buffer + at, value & 255, 4 * count));
            memset(copy + at, value & 255, 4 * count);
            break;
        case 3 ... 4:
            OK(cudaMemcpy(buffer + at, buffers[other] + from, 4 * count, cudaMemcpyDeviceToDevice));
            memcpy(copy + at, &copies[other][from], 4 * count);
            break;
        case 5 ... 6:
            OK(cudaMemcpy(buffer + at, &copies[other][from], 4 * count, cudaMemcpyHostToDevice));
            memcpy(copy + at, &copies[other][from], 4 * count);
            break;
        case 7 ... 8:
            OK(cudaMemcpy2D(buffer + at, 4 * PITCH, buffers[other] + from, 40, 36, 200, cudaMemcpyDeviceToDevice));
            for (int row = 0; row < 200; row++)
                memcpy(copy + at + row * PITCH, &copies[other][from + 10 * row], 36);
            break;
        case 9 ... 11:
            OK(cudaMemcpy(got.data(), buffer + at, 4 * count, cudaMemcpyDeviceToHost));
            CHECK(memcmp(got.data(), copy + at, 4 * count) == 0);
            break;
        default:
            (rand() % 4 ? first_change : second_change)<<<1, THREADS>>>(buffer + at, value);
            for (unsigned i = 0; i < THREADS; i++)
                copy[at + i * 4099] = copy[at + i * 4099] * 5 + value;
        }
    }
    for (int which = 0; which < BUFFERS; which++) {
        OK(cudaMemcpy(got.data(), buffers[which], 4 * WORDS, cudaMemcpyDeviceToHost));
        CHECK(got == copies[which]);
    }
}

// The only pointer to pinned memory is in device memory, and the host writes beside what the kernel does.

__global__ void through_table(unsigned char **table)
{
    table[0][2 * threadIdx.x]++;
}

static void pinned()
{
    unsigned char *bytes = nullptr, **table = allocate<unsigned char *>(1);
    OK(cudaMallocHost(&bytes, 2 * THREADS));
    memset(bytes, 0, 2 * THREADS);
    OK(cudaMemcpy(table, &bytes, sizeof bytes, cudaMemcpyHostToDevice));
    for (int round = 0; round < 200; round++) {
        through_table<<<1, THREADS>>>(table);
        for (int i = 0; i < THREADS; i++)
            ((volatile unsigned char *)bytes)[2 * i + 1]++;
    }
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 2 * THREADS; i++)
        CHECK(bytes[i] == 200);
}

__device__ __noinline__ unsigned twice(unsigned value)
{
    return 2 * value;
}

__device__ unsigned (*chosen)(unsigned) = twice;

__global__ void together(unsigned *data)
{
    extern __shared__ unsigned dynamic[];
    dynamic[15000 + threadIdx.x] = twice(blockIdx.x + 1);
    data[blockIdx.x] = dynamic[15000 + threadIdx.x];
    cooperative_groups::this_grid().sync();
    data[2] = data[0] + data[1];
}

__global__ void on_cpu_print(unsigned *data)
{
    printf("%u\n", data[2]++);
}

__global__ void on_cpu_heap(unsigned *data, unsigned **kept)
{
    *(*kept = (unsigned *)malloc(4)) = data[2]++;
}

__global__ void from_heap(unsigned *data, unsigned **kept)
{
    data[2] += **kept;
}

__global__ void on_cpu_pointer(unsigned *data)
{
    data[2] = chosen(data[2]);
}

__global__ void on_cpu_wait(volatile unsigned *flag, unsigned *data)
{
    for (flag[1] = 1; !flag[0];)
        ;
    data[2]++;
}

static void obstacles()
{
    unsigned *data = allocate<unsigned>(3), **kept = allocate<unsigned *>(1), *flags = nullptr;
    void *arguments[] = {&data};
    OK(cudaFuncSetAttribute(together, cudaFuncAttributeMaxDynamicSharedMemorySize, 62000));
    OK(cudaLaunchCooperativeKernel((void *)together, 2, 1, arguments, 62000));
    on_cpu_print<<<1, 1>>>(data);
    on_cpu_heap<<<1, 1>>>(data, kept);
    from_heap<<<1, 1>>>(data, kept);
    on_cpu_pointer<<<1, 1>>>(data);
    OK(cudaMallocHost(&flags, 8));
    flags[0] = flags[1] = 0;
    on_cpu_wait<<<1, 1>>>(flags, data);
    while (!((volatile unsigned *)flags)[1])
        ;
    flags[0] = 1;
    CHECK(fetch(data + 2) == 31);
}

__device__ const unsigned *kept_constant;

__global__ void keep_and_write_constant(unsigned *constant)
{
    kept_constant = &factors[1];
    *constant = 42;
}

__global__ void read_constants(unsigned *sum)
{
    *sum = factors[0] + *kept_constant;
}

static void constants()
{
    unsigned *address = nullptr, *sum = allocate<unsigned>(1), later = 100;
    OK(cudaGetSymbolAddress((void **)&address, factors));
    keep_and_write_constant<<<1, 1>>>(address);
    OK(cudaMemcpyToSymbol(factors, &later, sizeof later, sizeof later));
    read_constants<<<1, 1>>>(sum);
    CHECK(fetch(sum) == 142);
}

__global__ void own_barrier(unsigned *arrivals)
{
    for (atomicAdd(arrivals, 1); *(volatile unsigned *)arrivals < gridDim.x * blockDim.x;)
        ;
}

static void resident()
{
    unsigned *arrivals = allocate<unsigned>(1);
    OK(cudaMemset(arrivals, 0, 4));
    own_barrier<<<108, 1>>>(arrivals);
}

static void large()
{
    unsigned *small = allocate<unsigned>(MIB), *huge = allocate<unsigned>(32 * MIB);
    OK(cudaMemset(small, 0, 4 * MIB));
    second_change<<<1, THREADS>>>(small, 2);
    OK(cudaFree(huge));
    first_change<<<1, THREADS>>>(small, 3);
    CHECK(fetch(small) == 13);
}

// These depend on the count of SMs, which is a way to plant a difference in one side.

__device__ unsigned sm_count()
{
    unsigned count;
    asm("mov.u32 %0, %%nsmid;" : "=r"(count));
    return count;
}

__global__ void whole_numbers(unsigned *data)
{
    data[threadIdx.x] = threadIdx.x == 41 ? sm_count() : 7;
}

__global__ void approximate(float *data, float step)
{
    data[threadIdx.x] = __expf(1 + threadIdx.x / 64.0f) + step * sm_count();
}

__global__ void exact(float *data)
{
    data[threadIdx.x] = fmaf(sm_count(), 1e-6f, 1);
}

// A wrong value must not pass for the low half of a wider number, nor for a NaN.
__global__ void low_halves(__half2 *data)
{
    float value = __expf(1 + threadIdx.x / 64.0f);
    data[threadIdx.x] = __floats2half2_rn(value * (1 + sm_count() % 2), value);
}

__global__ void low_floats(float *data)
{
    data[2 * threadIdx.x] = __expf(1 + sm_count() % 2 + threadIdx.x / 64.0f) * 0.1;
    data[2 * threadIdx.x + 1] = 1;
}

__global__ void negative(int *data)
{
    data[threadIdx.x] = -1000.0f * sm_count();
}

__global__ void stray(unsigned *data)
{
    assert(data);
    data[sm_count() % 2 ? (size_t)1 << 40 : 0] = 1;
}

static void fault()
{
    stray<<<1, 1>>>(allocate<unsigned>(1));
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
    cudaDeviceReset();
    unsigned *data = allocate<unsigned>(MIB);
    OK(cudaMemset(data, 0, 4));
    first_change<<<1, 1>>>(data, 3);
    CHECK(fetch(data) == 3);
}

int main(int argc, char **argv)
{
    // Runs a command while this process holds all but a little of the GPU.
    if (argc > 2 && strcmp(argv[1], "hog") == 0) {
        size_t free = 0, total = 0;
        OK(cudaMemGetInfo(&free, &total));
        allocate<char>(free - 32 * MIB);
        return system(argv[2]) != 0;
    }
    const struct {
        const char *name;
        void (*run)();
    } cases[] = {{"linked", linked},
                 {"traffic", traffic},
                 {"pinned", pinned},
                 {"obstacles", obstacles},
                 {"large", large},
                 {"fault", fault},
                 {"whole", [] { whole_numbers<<<1, THREADS>>>(allocate<unsigned>(THREADS)); }},
                 {"near", [] { approximate<<<1, THREADS>>>(allocate<float>(THREADS), 1e-6f); }},
                 {"far", [] { approximate<<<1, THREADS>>>(allocate<float>(THREADS), 1e-2f); }},
                 {"halves", [] { low_halves<<<1, THREADS>>>(allocate<__half2>(THREADS)); }},
                 {"floats", [] { low_floats<<<1, THREADS>>>(allocate<float>(2 * THREADS)); }},
                 {"negative", [] { negative<<<1, THREADS>>>(allocate<int>(THREADS)); }},
                 {"constants", constants},
                 {"resident", resident},
                 {"exact", [] { exact<<<1, THREADS>>>(allocate<float>(THREADS)); }}};
    for (const auto &each : cases)
        if (argc > 1 && strcmp(argv[1], each.name) == 0) {
            each.run();
            OK(cudaDeviceSynchronize());
            return puts("PASS") < 0;
        }
    return 2;
}
