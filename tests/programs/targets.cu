// Says which of its own codes runs, and how that was assembled. The tests build it for several sets of targets.
#include <cstdio>
#include <cuda_fp16.h>

struct Facts {
    int target, warp_sum, marked;
    __half half; // 300 before, and after only finite if 300 * 300 - 60000 is fused
};

__global__ void describe(Facts *facts)
{
#ifdef __CUDA_ARCH__
    facts->target = __CUDA_ARCH__;
#endif
#if __CUDA_ARCH__ >= 800
    facts->warp_sum = __reduce_add_sync(1, 1);
#endif
    facts->half = facts->half * facts->half - __half(60000.0F);
}

__global__ void only_for_sm_80(Facts *facts)
{
#if __CUDA_ARCH__ == 800
    facts->marked = 1;
#endif
}

__global__ void always_empty()
{
}

// Much work, of which nothing shows outside the CTA.
__device__ __forceinline__ int prepare(const int *count)
{
    __shared__ int shared[32];
    volatile int local[4];
    for (int i = 0; i < *count; i++) {
        local[i % 4] = i;
        atomicAdd(&shared[i % 32], __shfl_xor_sync(1, local[0], 0));
        __syncthreads();
    }
    __syncwarp();
    __threadfence();
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;");
#endif
    return shared[0];
}

__global__ void prepares_for_sm_80(Facts *facts)
{
    [[maybe_unused]] int sum = prepare(&facts->warp_sum);
#if __CUDA_ARCH__ == 800
    facts->warp_sum = sum;
#endif
}

__global__ void only_prepares(Facts *facts)
{
    prepare(&facts->warp_sum);
}

// It needs over 64 registers.
__global__ void heavy(volatile float *data)
{
    float kept[100];
#pragma unroll
    for (int i = 0; i < 100; i++)
        kept[i] = *data;
#pragma unroll
    for (int i = 0; i < 100; i++)
        *data = kept[i];
}

int main()
{
    Facts *facts;
    cudaMallocManaged(&facts, sizeof *facts);
    *facts = {0, 0, 0, __half(300.0F)};
    describe<<<1, 1>>>(facts);
    printf("describe: %s\n", cudaGetErrorName(cudaGetLastError()));
    only_for_sm_80<<<1, 1>>>(facts);
    printf("only_for_sm_80: %s\n", cudaGetErrorName(cudaGetLastError()));
    always_empty<<<1, 1>>>();
    printf("always_empty: %s\n", cudaGetErrorName(cudaGetLastError()));
    cudaDeviceSynchronize();
    printf("target %d, marked %d, half %g\n", facts->target, facts->marked, (float)facts->half);

    prepares_for_sm_80<<<1, 1>>>(facts);
    printf("prepares_for_sm_80: %s\n", cudaGetErrorName(cudaGetLastError()));
    only_prepares<<<1, 1>>>(facts);
    printf("only_prepares: %s\n", cudaGetErrorName(cudaGetLastError()));

    cudaFuncAttributes attributes = {};
    int ctas = -1;
    cudaFuncGetAttributes(&attributes, heavy);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ctas, heavy, 1024, 0);
    heavy<<<1, 1024>>>((float *)facts);
    printf("heavy: at most %d threads, %d CTAs of 1024, %s\n", attributes.maxThreadsPerBlock, ctas,
           cudaGetErrorName(cudaGetLastError()));
    cudaDeviceSynchronize();
}
