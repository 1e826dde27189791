// Six launches, in ranges and regions. With an argument it uses gem5's calls too.
#include <cstdio>
#include <cuda_profiler_api.h>
#include <heddle/m5.h>
#include <nvtx3/nvtx3.hpp>

template <int N> __global__ void step()
{
}

__global__ void other()
{
}

int main(int argc, char **)
{
    other<<<1, 32>>>();
    nvtxRangeId_t started = nvtxRangeStartA("caf\xe9");
    nvtxRangePushA("outer");
    step<1><<<2, 32>>>();
    nvtxRangeEnd(started);
    {
        static nvtx3::registered_string name{"inner [1]"};
        nvtx3::scoped_range inner{name};
        cudaProfilerStart();
        step<2><<<3, 32>>>();
    }
    other<<<4, 32>>>();
    cudaProfilerStop();
    nvtxRangePop();
    if (argc > 1) {
        m5_dump_reset_stats(0, 0);
        m5_switch_gpu(M5_GPU_TIMING);
    }
    step<1><<<5, 32>>>();
    if (argc > 1) {
        m5_dump_stats(0, 0);
        m5_switch_gpu(M5_GPU_FUNCTIONAL);
    }
    other<<<6, 32>>>();
    if (argc > 1) {
        printf("before the end\n");
        m5_fail(0, 9);
        printf("after the end\n");
    }
}
