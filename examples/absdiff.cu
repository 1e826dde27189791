// Uses the instruction of absdiff.c. With a virtual architecture, nvcc does not ask ptxas about it:
//
//   nvcc -arch=compute_80 absdiff.cu -o absdiff
#include <cstdio>

__global__ void compare(unsigned a, unsigned b)
{
    unsigned sum;
    asm("absdiff.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(threadIdx.x * 100));
    printf("thread %u: %u\n", threadIdx.x, sum);
}

int main()
{
    compare<<<1, 2>>>(0x0a000003, 0x04000008);
    return cudaDeviceSynchronize();
}
