/* DOT, ASUM, NRM2, AMAX and AMIN. */
#include "cuda/blas/device.h"
#include "cuda/blas/operands.h"

/* Runs a reduction: one launch, and a second to merge the CTAs' partial results if there are several. A result for the
 * host passes through scratch memory, and the call waits for it. */
static enum blas_status reduce(struct handle *handle, enum kernel kernel, struct blas_reduction *reduction,
                               void *result, enum data_type result_type)
{
    if (!result)
        return BLAS_INVALID_VALUE;
    uint64_t scratch = 0;
    enum blas_status status = find_scratch(handle, &scratch);
    if (status != BLAS_SUCCESS)
        return status;
    uint64_t for_host = scratch + offsetof(struct scratch_contents, host_values);
    reduction->partials = scratch + offsetof(struct scratch_contents, partials);
    reduction->result = scalar_on_device(handle->has_device_pointers ? (uintptr_t)result : for_host, result_type);
    struct launch_shape shape = shape_for_vector(reduction->n);
    status = launch(handle, kernel, shape, reduction);
    if (status == BLAS_SUCCESS && shape.grid_x > 1) {
        reduction->partial_count = shape.grid_x;
        shape.grid_x = 1;
        status = launch(handle, kernel, shape, reduction);
    }
    if (status != BLAS_SUCCESS || handle->has_device_pointers)
        return status;
    return read_back(handle, result, for_host, bytes_of(result_type));
}

static enum blas_status dot(struct handle *handle, int64_t n, struct vector x, struct vector y, void *result,
                            enum data_type result_type, enum data_type execution, bool conjugates)
{
    if (!is_floating(x.type) || y.type != x.type || result_type != x.type || execution != execution_type_of(x.type))
        return BLAS_NOT_SUPPORTED;
    struct blas_reduction reduction = {.x = describe_vector(x, n), .y = describe_vector(y, n), .n = n};
    reduction.x.is_conjugated = conjugates;
    return reduce(handle, is_complex(x.type) ? KERNEL_dot_complex : KERNEL_dot_real, &reduction, result, result_type);
}

/* The arguments of a reduction of one vector. An increment that is not positive means that it has no elements. */
static struct blas_reduction over_vector(int64_t n, struct vector x)
{
    return (struct blas_reduction){.x = describe_vector(x, n), .n = x.increment > 0 ? n : 0};
}

/* Does ASUM or NRM2, as `kernel` says. */
static enum blas_status norm(struct handle *handle, enum kernel kernel, int64_t n, struct vector x, void *result,
                             enum data_type result_type, enum data_type execution)
{
    enum data_type part = real_part_of(x.type);
    if (!is_floating(x.type) || result_type != part ||
        (execution != execution_type_of(part) && execution != execution_type_of(x.type)))
        return BLAS_NOT_SUPPORTED;
    struct blas_reduction reduction = over_vector(n, x);
    return reduce(handle, kernel, &reduction, result, result_type);
}

/* Does AMAX or, if `finds_least`, AMIN. */
static enum blas_status extreme(struct handle *handle, int64_t n, struct vector x, void *result, size_t result_bytes,
                                bool finds_least)
{
    if (!is_floating(x.type))
        return BLAS_NOT_SUPPORTED;
    struct blas_reduction reduction = over_vector(n, x);
    reduction.finds_least = finds_least;
    return reduce(handle, KERNEL_extreme, &reduction, result, result_bytes == sizeof(int64_t) ? R_64I : R_32I);
}

#define DOT(name, INT, type, conjugates)                                                 \
    ENTRY(name, (INT n, const void *x, INT incx, const void *y, INT incy, void *result), \
          dot(handle, n, VECTOR(x, type, incx), VECTOR(y, type, incy), result, type, type, conjugates))
#define DOT_EX(name, INT, conjugates)                                                                   \
    ENTRY(name,                                                                                         \
          (INT n, TYPED_VECTOR(x, INT), TYPED_VECTOR(y, INT), void *result, enum data_type result_type, \
           enum data_type execution),                                                                   \
          dot(handle, n, VECTOR(x, xtype, incx), VECTOR(y, ytype, incy), result, result_type, execution, conjugates))
#define NORM(name, INT, type, kernel)                           \
    ENTRY(name, (INT n, const void *x, INT incx, void *result), \
          norm(handle, kernel, n, VECTOR(x, type, incx), result, real_part_of(type), type))
#define NORM_EX(name, INT, kernel)                                                                                 \
    ENTRY(name, (INT n, TYPED_VECTOR(x, INT), void *result, enum data_type result_type, enum data_type execution), \
          norm(handle, kernel, n, VECTOR(x, xtype, incx), result, result_type, execution))
#define EXTREME(name, INT, type, finds_least)                  \
    ENTRY(name, (INT n, const void *x, INT incx, INT *result), \
          extreme(handle, n, VECTOR(x, type, incx), result, sizeof *result, finds_least))
#define EXTREME_EX(name, INT, finds_least)                   \
    ENTRY(name, (INT n, TYPED_VECTOR(x, INT), INT * result), \
          extreme(handle, n, VECTOR(x, xtype, incx), result, sizeof *result, finds_least))

#define OF_ONE_VECTOR(norm_letters, extreme_letters, type)              \
    BOTH_WIDTHS(NORM, cublas##norm_letters##asum_v2, type, KERNEL_asum) \
    BOTH_WIDTHS(NORM, cublas##norm_letters##nrm2_v2, type, KERNEL_nrm2) \
    BOTH_WIDTHS(EXTREME, cublas##extreme_letters##amax_v2, type, false) \
    BOTH_WIDTHS(EXTREME, cublas##extreme_letters##amin_v2, type, true)

OF_ONE_VECTOR(S, Is, R_32F)
OF_ONE_VECTOR(D, Id, R_64F)
OF_ONE_VECTOR(Sc, Ic, C_32F)
OF_ONE_VECTOR(Dz, Iz, C_64F)
BOTH_WIDTHS(NORM_EX, cublasAsumEx, KERNEL_asum)
BOTH_WIDTHS(NORM_EX, cublasNrm2Ex, KERNEL_nrm2)
BOTH_WIDTHS(EXTREME_EX, cublasIamaxEx, false)
BOTH_WIDTHS(EXTREME_EX, cublasIaminEx, true)

BOTH_WIDTHS(DOT, cublasSdot_v2, R_32F, false)
BOTH_WIDTHS(DOT, cublasDdot_v2, R_64F, false)
BOTH_WIDTHS(DOT, cublasCdotu_v2, C_32F, false)
BOTH_WIDTHS(DOT, cublasCdotc_v2, C_32F, true)
BOTH_WIDTHS(DOT, cublasZdotu_v2, C_64F, false)
BOTH_WIDTHS(DOT, cublasZdotc_v2, C_64F, true)
BOTH_WIDTHS(DOT_EX, cublasDotEx, false)
BOTH_WIDTHS(DOT_EX, cublasDotcEx, true)
