// Ordinary CUDA C++, with each function compared against its own compilation for the host.
#include "check.cuh"

#include <cmath>
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#define BOTH __host__ __device__

constexpr int THREADS = 64;

struct Settings {
    char tag;
    short table[7];
    double scale;
};

struct Shape {
    BOTH virtual double area() const = 0;
};

struct Square : Shape {
    double side;
    BOTH explicit Square(double side) : side(side)
    {
    }
    BOTH double area() const override
    {
        return side * side;
    }
};

struct Circle : Square {
    using Square::Square;
    BOTH double area() const override
    {
        return 3.25 * side * side;
    }
};

BOTH __noinline__ int ackermann(int m, int n)
{
    return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

BOTH __noinline__ Settings rescaled(Settings settings, int index)
{
    settings.scale *= settings.table[index % 7];
    return settings;
}

BOTH int sorted_median(int seed)
{
    unsigned char values[9];
    for (int i = 0; i < 9; i++) {
        int j = i;
        unsigned char value = (unsigned char)(seed * 37 + i * i * 101);
        for (; j > 0 && values[j - 1] > value; j--)
            values[j] = values[j - 1];
        values[j] = value;
    }
    return values[4];
}

constexpr int FUNCTIONS = 14;

BOTH double evaluate(int function, int i, const Settings &settings)
{
    double x = 0.375 * i + 0.125;
    float y = (float)x;
    Square square(x);
    Circle circle(x);
    switch (function) {
    case 0: return sin(1e9 * x) + cos(x) + tan(x);
    case 1: return exp(x) * log(x) + pow(x, 2.5);
    case 2: return erf(x) + atan2(x, 3.0) + cbrt(x) + fmod(x, 1.5) + lgamma(x) + hypot(x, 2.0);
    case 3: return 3 + sinf(1e6F * y) + cosf(y);
    case 4: return expf(y) + powf(y, 1.5F) + tanhf(y) + log1pf(y) + sqrtf(y) / (y + 1);
    case 5: return (double)(llrint(x * 1e10) / (i - 70) % 1000003) + floorf(y) + roundf(-y);
    case 6: return (double)(unsigned long long)(((unsigned __int128)(~0ULL - i) * (i + 3)) % 1000000007);
    case 7: return ackermann(2, i % 4);
    case 8: return rescaled(settings, i).scale + settings.tag;
    case 9: return settings.table[i % 7];
    case 10: return sorted_median(i);
    case 11: return (i % 2 ? (const Shape &)square : circle).area();
    case 12: return (signed char)(i * 5) >> 2;
    default: return __half2float(__float2half(y));
    }
}

__global__ void evaluate_all(Settings settings, double *results)
{
    results[blockIdx.x * THREADS + threadIdx.x] = evaluate(blockIdx.x, threadIdx.x, settings);
}

__global__ void cooperate(int *sums)
{
    auto tile = cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
    int *own = (int *)malloc(sizeof(int)), sum = *own = threadIdx.x;
    for (int distance = 4; distance > 0; distance /= 2)
        sum += tile.shfl_xor(sum, distance);
    sums[*own] = sum + 1000 * __syncthreads_count(threadIdx.x % 3 == 0);
    free(own);
#if __CUDA_ARCH__ >= 800
    auto whole = cooperative_groups::tiled_partition<THREADS>(cooperative_groups::this_thread_block());
    sums[threadIdx.x] += whole.shfl(threadIdx.x, 40) - 40;
#endif
    sums[threadIdx.x] += cooperative_groups::this_grid().thread_rank() - threadIdx.x;
}

int main()
{
    Settings settings = {'A', {3, -1, 4, -1, 5, -9, 2}, 0.5};
    double *results;
    int *sums;
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    OK(cudaMallocManaged(&results, FUNCTIONS * THREADS * sizeof *results));
    OK(cudaMallocManaged(&sums, THREADS * sizeof *sums));
    evaluate_all<<<FUNCTIONS, THREADS>>>(settings, results);
    cooperate<<<1, THREADS>>>(sums);
    OK(cudaGetLastError());
    OK(cudaDeviceSynchronize());
    for (int function = 0; function < FUNCTIONS; function++)
        for (int i = 0; i < THREADS; i++) {
            double got = results[function * THREADS + i], wanted = evaluate(function, i, settings);
            if (!(fabs(got - wanted) <= 1e-6 * fabs(wanted)))
                return printf("function %d of %d is %.17g, not %.17g\n", function, i, got, wanted), 1;
        }
    for (int i = 0; i < THREADS; i++)
        CHECK(sums[i] == i / 8 * 64 + 28 + 22000);
    puts("PASS");
}
