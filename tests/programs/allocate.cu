// Allocates and clears as many MiB of device and of pinned memory as it is told, and runs a kernel on a word of each.
#include "check.cuh"

__global__ void pass_on(int *to, int *from)
{
    *to = ++*from;
}

int main(int argument_count, char **arguments)
{
    CHECK(argument_count == 3);
    size_t device_bytes = atol(arguments[1]) << 20, pinned_bytes = atol(arguments[2]) << 20;
    int *on_device, *pinned;
    OK(cudaMalloc(&on_device, device_bytes));
    OK(cudaMallocHost(&pinned, pinned_bytes));
    OK(cudaMemset(on_device, 0, device_bytes));
    OK(cudaMemset(pinned, 0, pinned_bytes));
    pass_on<<<1, 1>>>(pinned, on_device);
    OK(cudaDeviceSynchronize());
    CHECK(*pinned == 1);
    OK(cudaFreeHost(pinned));
    OK(cudaFree(on_device));
    puts("PASS");
}
