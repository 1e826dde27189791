/* Copies of vectors and matrices between the host and the device. */
#include "cuda/blas/device.h"
#include "cuda/blas/driver.h"

/* Copies a matrix either way. It is queued in `*stream` or, if `stream` is null, done at once. */
static enum blas_status copy_matrix(int64_t rows, int64_t columns, int64_t element_bytes, const void *from,
                                    int64_t from_leading, void *to, int64_t to_leading, void **stream)
{
    if (rows < 0 || columns < 0 || element_bytes <= 0 || from_leading <= 0 || to_leading <= 0)
        return BLAS_INVALID_VALUE;
    if (!rows || !columns)
        return BLAS_SUCCESS;
    if (columns == 1 || (from_leading == rows && to_leading == rows)) {
        rows *= columns;
        from_leading = rows;
        to_leading = rows;
        columns = 1;
    }
    struct copy_2d copy = {
        .from = {.memory_type = MEMORY_TYPE_UNIFIED, .device = (uintptr_t)from, .pitch = from_leading * element_bytes},
        .to = {.memory_type = MEMORY_TYPE_UNIFIED, .device = (uintptr_t)to, .pitch = to_leading * element_bytes},
        .width_bytes = rows * element_bytes,
        .height = columns,
    };
    bool failed = !enter_context() || (stream ? cuMemcpy2DAsync_v2(&copy, *stream) : cuMemcpy2DUnaligned_v2(&copy));
    return failed ? BLAS_MAPPING_ERROR : BLAS_SUCCESS;
}

/* A vector is a matrix of one row, whose leading dimension is the increment. */
#define COPY_VECTOR(name, INT, stream_pointer, ...)                                                                   \
    EXPORT enum blas_status name(INT n, INT element_bytes, const void *x, INT incx, void *y, INT incy, ##__VA_ARGS__) \
    {                                                                                                                 \
        return end_call(__func__, copy_matrix(1, n, element_bytes, x, incx, y, incy, stream_pointer));                \
    }
#define COPY_MATRIX(name, INT, stream_pointer, ...)                                                         \
    EXPORT enum blas_status name(INT m, INT n, INT element_bytes, const void *a, INT lda, void *b, INT ldb, \
                                 ##__VA_ARGS__)                                                             \
    {                                                                                                       \
        return end_call(__func__, copy_matrix(m, n, element_bytes, a, lda, b, ldb, stream_pointer));        \
    }
#define COPIES(direction)                                                           \
    BOTH_WIDTHS(COPY_VECTOR, cublas##direction##Vector, NULL)                       \
    BOTH_WIDTHS(COPY_MATRIX, cublas##direction##Matrix, NULL)                       \
    BOTH_WIDTHS(COPY_VECTOR, cublas##direction##VectorAsync, &stream, void *stream) \
    BOTH_WIDTHS(COPY_MATRIX, cublas##direction##MatrixAsync, &stream, void *stream)

COPIES(Set)
COPIES(Get)
