/* Before main, a program registers its fat binaries, and the kernels and variables in them. It then names each by a
 * host address: a kernel's stub, or a variable's shadow. The registry finds what those mean. Each fat binary becomes
 * one of the driver's libraries when something in it is first used. */
#pragma once

#include "cuda/driver_api.h"

/* Finds the driver's CUfunction for a kernel's host stub, or for a cudaKernel_t. */
enum status find_kernel(const void *host_function, void **function);

/* Returns the host stub of a CUfunction that find_kernel has given, or else the CUfunction itself. */
const void *host_function_of(void *function);

/* Finds the device address and the size of a __device__ or __constant__ variable. Either output may be null. */
enum status find_variable(const void *host_variable, char **address, size_t *bytes);
