/* What libcublas, in C, and its kernels, in CUDA, agree on: each kernel takes one of these structs. Formats and
 * layouts are arguments and not template parameters, so that a few kernels serve hundreds of functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How a real number, or each half of a complex one, is stored. */
enum blas_format { FORMAT_F32, FORMAT_F16, FORMAT_BF16, FORMAT_I8, FORMAT_F64, FORMAT_I32, FORMAT_I64 };

/* How an element is stored. */
struct blas_type {
    uint32_t format;
    uint32_t imaginary_offset; /* in bytes; 0 for a real number */
};

/* A number in device memory or, if its address is 0, in the arguments. */
struct blas_scalar {
    uint64_t address;
    double real, imaginary;
    struct blas_type type;
};

/* A batch of matrices. A vector is one column. Steps are in bytes, and may be zero or negative. */
struct blas_matrix {
    uint64_t address;
    int64_t row_step, column_step, batch_step;
    struct blas_type type;
    uint32_t is_conjugated;
    uint64_t pointers; /* if not 0, an array of one address for each of the batch, to which `address` is added */
};

enum {
    BLAS_THREADS = 128, /* in a CTA of any kernel but the next two */
    GEMV_THREADS = 512,
    GEMM_THREADS = 64,
    GEMM_TILE_ROWS = 64,
    GEMM_F32_TILE_COLUMNS = 64,
    GEMM_F64_TILE_COLUMNS = 32,
    GEMM_COMPLEX_TILE_COLUMNS = 8,
};

/* C = alpha A B' + beta C, where A is m × k and B is n × k. The grid counts row tiles, then column tiles, then the
 * batch. GEMV is the case of n = 1, with `tile_rows` of GEMV_THREADS / 32 or 32. */
struct blas_product {
    struct blas_matrix a, b, c;
    struct blas_scalar alpha, beta;
    int64_t m, n, k;
    uint32_t tile_rows, row_tiles, column_tiles;
};

/* C = alpha A + beta B. A matrix whose factor is zero is not read, unless it is A and `always_reads_a`. */
struct blas_sum {
    struct blas_matrix a, b, c;
    struct blas_scalar alpha, beta;
    int64_t m, n;
    uint32_t always_reads_a;
};

/* Copies x to y, or exchanges them. An element is `words` of `word_bytes` each. */
struct blas_move {
    struct blas_matrix x, y;
    int64_t n;
    uint32_t words, word_bytes, exchanges;
};

/* Applies a plane rotation: `h` is c and s or, if `is_modified`, the flag and the matrix that ROTMG gives. */
struct blas_rotation {
    struct blas_matrix x, y;
    struct blas_scalar h[5];
    int64_t n;
    uint32_t is_modified;
};

/* The arguments of ROTG (a, b, c, s) or of ROTMG (d1, d2, x1, y1, then the five of param), all in device memory. */
struct blas_rotation_setup {
    struct blas_scalar values[9];
};

/* What some of a vector's elements reduce to. Each reduction gives the words its own meaning. */
struct blas_partial {
    double words[3];
};

/* A grid of one CTA writes the result. A larger one writes `partials`, for a second launch with `partial_count`. */
struct blas_reduction {
    struct blas_matrix x, y;
    struct blas_scalar result;
    int64_t n;
    uint64_t partials;
    uint32_t partial_count, finds_least;
};

/* Each one's name in the PTX starts with __heddle_cublas_. */
// clang-format off
#define BLAS_KERNELS(X) \
    X(gemm_f32) X(gemm_tf32) X(gemm_f64) X(gemm_complex) X(gemv_real) X(gemv_complex) X(sum_real) X(sum_complex) \
    X(move) X(rot) X(rotg) X(rotmg) X(dot_real) X(dot_complex) X(asum) X(nrm2) X(extreme)
// clang-format on
