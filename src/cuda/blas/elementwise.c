/* GEAM, AXPY, SCAL, COPY and SWAP. */
#include "cuda/blas/device.h"
#include "cuda/blas/operands.h"

enum { MAX_GRID_Y = 65535 };

/* Launches C = alpha A + beta B. A CTA is as tall as the matrix needs, and has columns for the rest of its threads. */
static enum blas_status launch_sum(const struct handle *handle, struct blas_sum *sum)
{
    if (sum->m <= 0 || sum->n <= 0)
        return BLAS_SUCCESS;
    struct launch_shape shape = shape_for_vector(sum->m);
    for (; shape.block_x / 2 >= sum->m; shape.block_x /= 2)
        shape.block_y *= 2;
    shape.grid_y = MIN(ceil_div(sum->n, shape.block_y), MAX_GRID_Y);
    return launch(handle, sum->c.type.imaginary_offset ? KERNEL_sum_complex : KERNEL_sum_real, shape, sum);
}

/* Whether an input of GEAM is valid. It may be C itself only if each element stays where it is. */
static bool is_valid_addend(struct matrix input, struct matrix c, int64_t m, int64_t n)
{
    return matrix_is_valid(input, m, n) &&
           (input.data != c.data || !c.data || (input.operation == OP_NONE && input.leading == c.leading));
}

static enum blas_status geam(const struct handle *handle, int64_t m, int64_t n, const void *alpha, struct matrix a,
                             const void *beta, struct matrix b, struct matrix c)
{
    if (!is_valid_addend(a, c, m, n) || !is_valid_addend(b, c, m, n) || !matrix_is_valid(c, m, n) || !alpha || !beta)
        return BLAS_INVALID_VALUE;
    return launch_sum(handle, &(struct blas_sum){.a = describe_matrix(a),
                                                 .b = describe_matrix(b),
                                                 .c = describe_matrix(c),
                                                 .alpha = describe_scalar(handle, alpha, c.type),
                                                 .beta = describe_scalar(handle, beta, c.type),
                                                 .m = m,
                                                 .n = n});
}

static enum blas_status axpy(const struct handle *handle, int64_t n, const void *alpha, enum data_type alpha_type,
                             struct vector x, struct vector y, enum data_type execution)
{
    if (!is_floating(x.type) || y.type != x.type || execution != execution_type_of(x.type) || alpha_type != execution)
        return BLAS_NOT_SUPPORTED;
    if (!alpha)
        return BLAS_INVALID_VALUE;
    struct blas_matrix result = describe_vector(y, n);
    return launch_sum(handle, &(struct blas_sum){.a = describe_vector(x, n),
                                                 .b = result,
                                                 .c = result,
                                                 .alpha = describe_scalar(handle, alpha, alpha_type),
                                                 .beta = {.real = 1},
                                                 .m = n,
                                                 .n = 1});
}

static enum blas_status scal(const struct handle *handle, int64_t n, const void *alpha, enum data_type alpha_type,
                             struct vector x, enum data_type execution)
{
    if (!is_floating(x.type) || execution != execution_type_of(x.type) ||
        (alpha_type != execution && alpha_type != real_part_of(execution)))
        return BLAS_NOT_SUPPORTED;
    if (!alpha)
        return BLAS_INVALID_VALUE;
    if (x.increment <= 0)
        return BLAS_SUCCESS;
    struct blas_matrix result = describe_vector(x, n);
    return launch_sum(handle, &(struct blas_sum){.a = result,
                                                 .c = result,
                                                 .alpha = describe_scalar(handle, alpha, alpha_type),
                                                 .m = n,
                                                 .n = 1,
                                                 .always_reads_a = true});
}

/* Does COPY or, if `exchanges`, SWAP. */
static enum blas_status move(const struct handle *handle, int64_t n, struct vector x, struct vector y, bool exchanges)
{
    if (!bytes_of(x.type) || y.type != x.type)
        return BLAS_NOT_SUPPORTED;
    if (n <= 0)
        return BLAS_SUCCESS;
    unsigned part_bytes = bytes_of(real_part_of(x.type)), word_bytes = part_bytes < 4 ? 1 : part_bytes;
    struct blas_move arguments = {.x = describe_vector(x, n),
                                  .y = describe_vector(y, n),
                                  .n = n,
                                  .words = bytes_of(x.type) / word_bytes,
                                  .word_bytes = word_bytes,
                                  .exchanges = exchanges};
    return launch(handle, KERNEL_move, shape_for_vector(n), &arguments);
}

/* The families of entry points, for BOTH_WIDTHS. */
#define GEAM(name, INT, type)                                                                                     \
    ENTRY(name,                                                                                                   \
          (enum operation transa, enum operation transb, INT m, INT n, const void *alpha, const void *a, INT lda, \
           const void *beta, const void *b, INT ldb, void *c, INT ldc),                                           \
          geam(handle, m, n, alpha, MATRIX(a, type, lda, transa), beta, MATRIX(b, type, ldb, transb),             \
               MATRIX(c, type, ldc)))
#define AXPY(name, INT, type)                                                           \
    ENTRY(name, (INT n, const void *alpha, const void *x, INT incx, void *y, INT incy), \
          axpy(handle, n, alpha, type, VECTOR(x, type, incx), VECTOR(y, type, incy), type))
#define AXPY_EX(name, INT, ...)                                                                             \
    ENTRY(name,                                                                                             \
          (INT n, const void *alpha, enum data_type alpha_type, TYPED_VECTOR(x, INT), TYPED_VECTOR(y, INT), \
           enum data_type execution),                                                                       \
          axpy(handle, n, alpha, alpha_type, VECTOR(x, xtype, incx), VECTOR(y, ytype, incy), execution))
#define SCAL(name, INT, type, alpha_type)                      \
    ENTRY(name, (INT n, const void *alpha, void *x, INT incx), \
          scal(handle, n, alpha, alpha_type, VECTOR(x, type, incx), type))
#define SCAL_EX(name, INT, ...)                                                                                        \
    ENTRY(name, (INT n, const void *alpha, enum data_type alpha_type, TYPED_VECTOR(x, INT), enum data_type execution), \
          scal(handle, n, alpha, alpha_type, VECTOR(x, xtype, incx), execution))
#define MOVE(name, INT, type, exchanges)                             \
    ENTRY(name, (INT n, const void *x, INT incx, void *y, INT incy), \
          move(handle, n, VECTOR(x, type, incx), VECTOR(y, type, incy), exchanges))
#define MOVE_EX(name, INT, exchanges)                                \
    ENTRY(name, (INT n, TYPED_VECTOR(x, INT), TYPED_VECTOR(y, INT)), \
          move(handle, n, VECTOR(x, xtype, incx), VECTOR(y, ytype, incy), exchanges))

#define ELEMENTWISE(letter, type)                           \
    BOTH_WIDTHS(GEAM, cublas##letter##geam, type)           \
    BOTH_WIDTHS(AXPY, cublas##letter##axpy_v2, type)        \
    BOTH_WIDTHS(SCAL, cublas##letter##scal_v2, type, type)  \
    BOTH_WIDTHS(MOVE, cublas##letter##copy_v2, type, false) \
    BOTH_WIDTHS(MOVE, cublas##letter##swap_v2, type, true)

ELEMENTWISE(S, R_32F)
ELEMENTWISE(D, R_64F)
ELEMENTWISE(C, C_32F)
ELEMENTWISE(Z, C_64F)
BOTH_WIDTHS(SCAL, cublasCsscal_v2, C_32F, R_32F)
BOTH_WIDTHS(SCAL, cublasZdscal_v2, C_64F, R_64F)
BOTH_WIDTHS(AXPY_EX, cublasAxpyEx, )
BOTH_WIDTHS(SCAL_EX, cublasScalEx, )
BOTH_WIDTHS(MOVE_EX, cublasCopyEx, false)
BOTH_WIDTHS(MOVE_EX, cublasSwapEx, true)
