/* GEMV and GER. */
#include "cuda/blas/operands.h"
#include "cuda/blas/product.h"

/* The arguments of any form of GEMV. `a` is m × n as it is stored. The vectors' batches are laid out as its batch is,
 * with strides of their own. */
struct gemv {
    int64_t m, n;
    const void *alpha, *beta;
    struct matrix a;
    struct vector x, y;
    int64_t batch, x_stride, y_stride;
};

/* Describes a batch of vectors to a kernel. */
static struct blas_matrix describe_vectors(struct vector first, int64_t length, int64_t stride, bool is_pointer_array)
{
    struct blas_matrix vectors = describe_vector(first, length);
    vectors.batch_step = stride * bytes_of(first.type);
    vectors.pointers = is_pointer_array ? (uintptr_t)first.data : 0;
    vectors.address -= vectors.pointers;
    return vectors;
}

static enum blas_status gemv(const struct handle *handle, const struct gemv *call)
{
    int64_t rows = call->a.operation == OP_NONE ? call->m : call->n,
            depth = call->a.operation == OP_NONE ? call->n : call->m;
    if (!matrix_is_valid(call->a, rows, depth) || !call->x.increment || !call->y.increment || call->batch < 0 ||
        !call->alpha || !call->beta)
        return BLAS_INVALID_VALUE;
    /* Unlike GEMM, the BLAS leave y unscaled here. */
    if (!depth)
        return BLAS_SUCCESS;
    enum data_type scalars = execution_type_of(call->a.type);
    struct blas_product product = {
        .a = describe_matrix(call->a),
        .b = transposed(describe_vectors(call->x, depth, call->x_stride, call->a.is_pointer_array)),
        .c = describe_vectors(call->y, rows, call->y_stride, call->a.is_pointer_array),
        .alpha = describe_scalar(handle, call->alpha, scalars),
        .beta = describe_scalar(handle, call->beta, scalars),
        .m = rows,
        .n = 1,
        .k = depth,
    };
    return launch_gemv(handle, &product, call->batch);
}

/* Does GER. An outer product is a GEMM of depth one. */
static enum blas_status ger(const struct handle *handle, int64_t m, int64_t n, const void *alpha, struct vector x,
                            struct vector y, struct matrix a, bool conjugates)
{
    if (!matrix_is_valid(a, m, n) || !x.increment || !y.increment || !alpha)
        return BLAS_INVALID_VALUE;
    struct blas_product product = {
        .a = describe_vector(x, m),
        .b = describe_vector(y, n),
        .c = describe_matrix(a),
        .alpha = describe_scalar(handle, alpha, a.type),
        .beta = {.real = 1},
        .m = m,
        .n = n,
        .k = 1,
    };
    product.b.is_conjugated = conjugates;
    return launch_gemm(handle, &product, 1, false);
}

#define GEMV_START(INT) enum operation trans, INT m, INT n, const void *alpha, const void *a, INT lda
#define GEMV_CALL(type, y_type, a_batch, ...) \
    gemv(handle,                              \
         &(struct gemv){                      \
             m, n, alpha, beta, {a, type, lda, trans, a_batch}, {x, type, incx}, {y, y_type, incy}, __VA_ARGS__})

#define GEMV(name, INT, type)                                                                    \
    ENTRY(name, (GEMV_START(INT), const void *x, INT incx, const void *beta, void *y, INT incy), \
          GEMV_CALL(type, type, 0, 1))
#define GEMV_BATCHED(name, INT, type, y_type)                                                               \
    ENTRY(name, (GEMV_START(INT), const void *x, INT incx, const void *beta, void *y, INT incy, INT batch), \
          GEMV_CALL(type, y_type, .is_pointer_array = true, batch))
#define GEMV_STRIDED(name, INT, type, y_type)                                                                         \
    ENTRY(name,                                                                                                       \
          (GEMV_START(INT), long long stridea, const void *x, INT incx, long long stridex, const void *beta, void *y, \
           INT incy, long long stridey, INT batch),                                                                   \
          GEMV_CALL(type, y_type, stridea, batch, stridex, stridey))
#define GER(name, INT, type, conjugates)                                                                               \
    ENTRY(name, (INT m, INT n, const void *alpha, const void *x, INT incx, const void *y, INT incy, void *a, INT lda), \
          ger(handle, m, n, alpha, VECTOR(x, type, incx), VECTOR(y, type, incy), MATRIX(a, type, lda), conjugates))

#define BATCHED_GEMVS(name, type, y_type) \
    BOTH_WIDTHS(GEMV_BATCHED, name##Batched, type, y_type) BOTH_WIDTHS(GEMV_STRIDED, name##StridedBatched, type, y_type)
#define GEMVS(name, type) BOTH_WIDTHS(GEMV, name##_v2, type) BATCHED_GEMVS(name, type, type)

GEMVS(cublasSgemv, R_32F)
GEMVS(cublasDgemv, R_64F)
GEMVS(cublasCgemv, C_32F)
GEMVS(cublasZgemv, C_64F)
BATCHED_GEMVS(cublasHSHgemv, R_16F, R_16F)
BATCHED_GEMVS(cublasHSSgemv, R_16F, R_32F)
BATCHED_GEMVS(cublasTSTgemv, R_16BF, R_16BF)
BATCHED_GEMVS(cublasTSSgemv, R_16BF, R_32F)

BOTH_WIDTHS(GER, cublasSger_v2, R_32F, false)
BOTH_WIDTHS(GER, cublasDger_v2, R_64F, false)
BOTH_WIDTHS(GER, cublasCgeru_v2, C_32F, false)
BOTH_WIDTHS(GER, cublasCgerc_v2, C_32F, true)
BOTH_WIDTHS(GER, cublasZgeru_v2, C_64F, false)
BOTH_WIDTHS(GER, cublasZgerc_v2, C_64F, true)
