// Leaves, or waits, in the way that its argument names.
#include "check.cuh"

#include <string>
#include <unistd.h>

__device__ volatile unsigned stop, beats;

__global__ void beat()
{
    beats = beats + 1;
}

__global__ void serve()
{
    while (!stop)
        beats = beats + 1;
}

__global__ void beat_for_ever()
{
    for (;;)
        beats = beats + 1;
}

__global__ void await()
{
    while (!stop) {
    }
}

__global__ void speak()
{
    printf("last words\n");
}

__global__ void stray(int *pointer)
{
    *pointer = 1;
}

static cudaError_t poll_until_done()
{
    cudaError_t status;
    while ((status = cudaStreamQuery(nullptr)) == cudaErrorNotReady)
        usleep(50);
    return status;
}

static void release_while_polling()
{
    const unsigned one = 1;
    cudaStream_t aside;
    OK(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking));
    await<<<1, 32>>>();
    for (int i = 0; i < 500; i++)
        CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
    OK(cudaMemcpyToSymbolAsync(stop, &one, sizeof one, 0, cudaMemcpyHostToDevice, aside));
    puts(cudaGetErrorName(poll_until_done()));
}

int main(int, char **argv)
{
    std::string way = argv[1];
    beat<<<1, 1>>>();
    if (way == "serving") {
        serve<<<2, 64>>>();
    } else if (way == "stuck") {
        await<<<1, 32>>>();
    } else if (way == "looping") {
        beat_for_ever<<<1, 32>>>();
    } else if (way == "gated") {
        cudaLaunchHostFunc(
            nullptr, [](void *) { pause(); }, nullptr);
        beat<<<1, 1>>>();
    } else if (way == "reset") {
        await<<<1, 32>>>();
        OK(cudaDeviceReset());
        beat<<<1, 1>>>();
        puts(cudaGetErrorName(cudaDeviceSynchronize()));
    } else if (way == "_exit") {
        beat<<<1, 1>>>();
        speak<<<1, 1>>>();
        _exit(0);
    } else if (way == "poll") {
        await<<<1, 32>>>();
        puts(cudaGetErrorName(poll_until_done()));
    } else if (way == "release") {
        release_while_polling();
    } else if (way == "stray") {
        stray<<<1, 1>>>(nullptr);
        puts(cudaGetErrorName(cudaPeekAtLastError()));
    }
}
