/* Heddle's libcublas: it checks arguments and launches the kernels of src/kernels, through the public driver API alone.
 * It is built once for each major release of CUDA, whose number is in CUDA_MAJOR. The types here have the values of
 * cuBLAS's, so that no NVIDIA header is needed. */
#pragma once

#include "base/error.h"
#include "kernels/blas.h"

#define EXPORT __attribute__((visibility("default")))

/* cublasStatus_t: X(name, value, meaning) */
#define BLAS_STATUSES(X)                                                                     \
    X(SUCCESS, 0, "success")                                                                 \
    X(NOT_INITIALIZED, 1, "there is no cuBLAS handle, or no GPU")                            \
    X(ALLOC_FAILED, 3, "out of memory")                                                      \
    X(INVALID_VALUE, 7, "an argument has an illegal value")                                  \
    X(ARCH_MISMATCH, 8, "the GPU lacks a feature that the function needs")                   \
    X(MAPPING_ERROR, 11, "a copy to or from the GPU failed")                                 \
    X(EXECUTION_FAILED, 13, "a kernel could not run")                                        \
    X(INTERNAL_ERROR, 14, "an internal step failed")                                         \
    X(NOT_SUPPORTED, 15, "the function, or this choice of types or sizes, is not supported") \
    X(LICENSE_ERROR, 16, "there is no licence")

#define STATUS_VALUE(name, value, meaning) BLAS_##name = (value),
enum blas_status { BLAS_STATUSES(STATUS_VALUE) };

/* cublasOperation_t */
enum operation { OP_NONE, OP_TRANSPOSE, OP_CONJUGATE_TRANSPOSE };

/* cudaDataType: real or complex, and the format of each number. */
enum data_type { R_32F, R_64F, R_16F, R_8I, C_32F, C_64F, C_16F, C_8I, R_32I = 10, R_16BF = 14, C_16BF, R_64I = 24 };

/* cublasMath_t */
enum math_mode { MATH_DEFAULT, MATH_TENSOR, MATH_PEDANTIC, MATH_TF32, MATH_PRECISION_MASK = 3, MATH_ALL_FLAGS = 31 };

/* What a cublasHandle_t points to. */
struct handle {
    void *stream;
    int has_device_pointers, atomics_mode, math_mode, sm_count_target;
    int capability_major;
    struct scratch *scratches; /* a list, with one for each stream that has needed it (device.h) */
};

/* Defines an entry point, and its variant with 64-bit sizes, whose name ends with _64. `family` is the macro that
 * defines one, given its name, the type of its sizes, and any further arguments. */
#define BOTH_WIDTHS(family, name, ...) family(name, int, __VA_ARGS__) family(name##_64, int64_t, __VA_ARGS__)

/* Defines an entry point whose first parameter is `handle`, and whose work is one call. */
#define ENTRY(name, parameters, ...)                                                 \
    EXPORT enum blas_status name(struct handle *handle, WITHOUT_BRACKETS parameters) \
    {                                                                                \
        return handle ? end_call(__func__, __VA_ARGS__) : BLAS_NOT_INITIALIZED;      \
    }
#define WITHOUT_BRACKETS(...) __VA_ARGS__

/* Ends an entry point's call, and returns its status. It tells the user of a refused argument, since many programs
 * never look at the status. */
enum blas_status end_call(const char *function, enum blas_status status);
