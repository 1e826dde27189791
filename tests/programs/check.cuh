#pragma once

#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                                           \
    do {                                                                           \
        if (!(condition)) {                                                        \
            printf("%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition, \
                   cudaGetErrorName(cudaPeekAtLastError()));                       \
            exit(1);                                                               \
        }                                                                          \
    } while (0)

#define OK(call) CHECK((call) == cudaSuccess)

// The error is also the thread's last, until it is read.
#define FAILS(call, error) \
    CHECK((call) == (error) && cudaGetLastError() == (error) && cudaGetLastError() == cudaSuccess)
