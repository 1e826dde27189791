// These programs judge nothing. Each prints a line "LABEL: RESULTS" for each case, on a real GPU and under Heddle
// alike.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

// Not the library's distributions, which differ between versions.
struct Random {
    uint64_t state;

    uint32_t next()
    {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        uint64_t mixed = (state ^ state >> 29) * 0xbf58476d1ce4e5b9ULL;
        return uint32_t(mixed >> 32);
    }

    int below(int limit)
    {
        return int(uint64_t(next()) * limit >> 32);
    }

    float between(float least, float most)
    {
        return least + (most - least) * (float(next() >> 8) / 0x1p24F);
    }
};

template <class T> T *upload(const std::vector<T> &values)
{
    T *memory = nullptr;
    cudaMalloc(&memory, values.size() * sizeof(T));
    cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return memory;
}

template <class T> std::vector<T> download(const T *memory, size_t count)
{
    std::vector<T> values(count);
    cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost);
    return values;
}

template <class T> unsigned digest(const std::vector<T> &values)
{
    uint32_t sum = 2166136261;
    for (size_t i = 0; i < values.size() * sizeof(T); i++)
        sum = (sum ^ ((const uint8_t *)values.data())[i]) * 16777619;
    return sum;
}

// A fault ends a process's use of the GPU, so a new process takes the cases after it.
template <class Run> int run_cases(size_t count, Run run)
{
    auto *next = (size_t *)mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    setvbuf(stdout, nullptr, _IONBF, 0);
    while (*next < count) {
        size_t first = *next;
        int status = 0;
        if (fork() == 0) {
            while (*next < count && cudaDeviceSynchronize() == cudaSuccess) {
                cudaGetLastError();
                run((*next)++);
                puts("");
            }
            exit(0);
        }
        if (wait(&status) < 0 || *next == first)
            return 1;
        if (status)
            puts(" a crash");
    }
    return 0;
}
