// Dynamic parallelism against the programming guide. With an argument, it runs one small family for its results.
#include "check.cuh"

#include <cstring>

__global__ void append(unsigned *digits, unsigned digit, int delay)
{
    for (int i = 0; i < delay; i++)
        __nanosleep(100);
    *digits = *digits * 10 + digit;
}

// Each CTA's launches are in order among themselves, however long the first takes.
__global__ void order_in_each_cta(unsigned *digits)
{
    unsigned *own = digits + blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    for (unsigned digit = 1; digit <= 3; digit++) {
        if (threadIdx.x == 32 * (3 - digit))
            append<<<1, 1>>>(own, digit, digit == 1 ? 50 : 0);
        __syncthreads();
    }
}

__global__ void meet(volatile unsigned *arrived, unsigned count)
{
    atomicAdd((unsigned *)arrived, 1);
    while (*arrived < count) {
    }
}

// These end only if no two CTAs share a stream.
__global__ void meet_across_ctas(unsigned *arrived)
{
    meet<<<1, 1>>>(arrived, gridDim.x * gridDim.y * gridDim.z);
}

__global__ void descend(unsigned *count, int depth)
{
    atomicAdd(count, 1);
    if (depth > 0)
        descend<<<1, 2, 0, cudaStreamFireAndForget>>>(count, depth - 1);
}

__global__ void copy_word(unsigned *to, const unsigned *from)
{
    *to = *from;
}

__global__ void leave_tails(unsigned *out)
{
    copy_word<<<1, 1, 0, cudaStreamTailLaunch>>>(out + 1, out);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(out + 1, 7, 0);
    descend<<<1, 1>>>(out, 6);
}

__global__ void use_streams_and_events(unsigned *out)
{
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    append<<<1, 1, 0, first>>>(out, 4, 100);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
    append<<<1, 1, 0, second>>>(out, 2, 0);
    cudaMemcpyAsync(out + 1, out, 4, cudaMemcpyDeviceToDevice, second);
    cudaMemsetAsync(out + 2, 1, 2, second);
    cudaEventDestroy(event);
    cudaStreamDestroy(first);
    cudaStreamDestroy(second);
    out[3] = cudaGetLastError();
    cudaDeviceGetAttribute((int *)out + 4, cudaDevAttrWarpSize, 0);
    append<<<1, 1, 0, first>>>(out, 9, 0);
    out[5] = cudaGetLastError();
    append<<<1, 2000>>>(out, 9, 0);
    out[6] = cudaPeekAtLastError();
    out[7] = cudaGetErrorName(cudaGetLastError())[9];
    out[8] = cudaGetLastError();
}

__global__ void launch_many(unsigned *out, int count)
{
    for (int i = 0; i < count; i++) {
        descend<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 0);
        out[1] += cudaGetLastError() == cudaErrorLaunchPendingCountExceeded;
    }
}

__global__ void fan_out(unsigned *count)
{
    descend<<<1, 1, 0, cudaStreamFireAndForget>>>(count, 1);
}

// Each child has ended long before the next few are launched.
__global__ void launch_slowly(unsigned *count, int launches)
{
    for (int i = 0; i < launches; i++) {
        descend<<<1, 1, 0, cudaStreamFireAndForget>>>(count, 0);
        __nanosleep(20000);
    }
}

__global__ void recur_for_ever(unsigned *count)
{
    atomicAdd(count, 1);
    recur_for_ever<<<1, 1, 0, cudaStreamFireAndForget>>>(count);
}

__global__ void stray_child()
{
    copy_word<<<1, 1>>>(nullptr, nullptr);
}

int main(int argc, char **)
{
    unsigned *out;
    OK(cudaMallocManaged(&out, 256));
    auto finishes = [&](auto launch) {
        memset(out, 0, 256);
        launch();
        return cudaDeviceSynchronize() == cudaSuccess;
    };
    if (argc > 1)
        return !finishes([&] { descend<<<1, 1>>>(out, 2); });

    CHECK(finishes([&] { order_in_each_cta<<<dim3(2, 3, 2), 96>>>(out); }));
    for (int cta = 0; cta < 12; cta++)
        CHECK(out[cta] == 123);
    CHECK(finishes([&] { meet_across_ctas<<<dim3(2, 2, 2), 1>>>(out); }) && out[0] == 8);
    CHECK(finishes([&] { leave_tails<<<1, 1>>>(out); }) && out[1] == 1277);
    CHECK(finishes([&] {
              descend<<<1, 1>>>(out, 4);
              copy_word<<<1, 1>>>(out + 1, out);
          }) &&
          out[1] == 31);

    CHECK(finishes([&] { use_streams_and_events<<<1, 1>>>(out); }));
    CHECK(out[0] == 42 && out[1] == 42 && out[2] == 0x0101 && out[3] == cudaSuccess && out[4] == 32);
    CHECK(out[5] == cudaErrorInvalidResourceHandle && out[6] == cudaErrorInvalidConfiguration && out[7] == 'I' &&
          !out[8]);

    CHECK(finishes([&] { fan_out<<<4, 150>>>(out); }) && out[0] == 3 * 600);
    OK(cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 10));
    CHECK(finishes([&] { launch_many<<<1, 1>>>(out, 25); }) && out[0] == 10 && out[1] == 15);
    CHECK(finishes([&] { launch_slowly<<<1, 1>>>(out, 40); }) && out[0] == 40);
    CHECK(finishes([&] { recur_for_ever<<<1, 1>>>(out); }) && out[0] == 1 + 10);

    stray_child<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    puts("PASS");
}
