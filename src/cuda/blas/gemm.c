/* The GEMM family. */
#include "cuda/blas/operands.h"
#include "cuda/blas/product.h"

#include <stdlib.h>
#include <string.h>

/* cublasComputeType_t */
enum compute {
    COMPUTE_UNKNOWN,
    COMPUTE_16F = 64,
    COMPUTE_16F_PEDANTIC,
    COMPUTE_32F = 68,
    COMPUTE_32F_PEDANTIC,
    COMPUTE_64F,
    COMPUTE_64F_PEDANTIC,
    COMPUTE_32I,
    COMPUTE_32I_PEDANTIC,
    COMPUTE_32F_FAST_16F,
    COMPUTE_32F_FAST_16BF,
    COMPUTE_32F_FAST_TF32 = 77,
    COMPUTE_32F_EMULATED,
    COMPUTE_64F_EMULATED,
};

/* For each compute type, the plain one that has the same precision, and the math mode that it asks for. */
static const struct compute_facts {
    enum compute compute, family;
    enum math_mode math;
} computes[] = {
    {COMPUTE_16F, COMPUTE_16F, MATH_DEFAULT},          {COMPUTE_16F_PEDANTIC, COMPUTE_16F, MATH_PEDANTIC},
    {COMPUTE_32F, COMPUTE_32F, MATH_DEFAULT},          {COMPUTE_32F_PEDANTIC, COMPUTE_32F, MATH_PEDANTIC},
    {COMPUTE_64F, COMPUTE_64F, MATH_DEFAULT},          {COMPUTE_64F_PEDANTIC, COMPUTE_64F, MATH_PEDANTIC},
    {COMPUTE_32I, COMPUTE_32I, MATH_DEFAULT},          {COMPUTE_32I_PEDANTIC, COMPUTE_32I, MATH_PEDANTIC},
    {COMPUTE_32F_FAST_16F, COMPUTE_32F, MATH_TF32},    {COMPUTE_32F_FAST_16BF, COMPUTE_32F, MATH_TF32},
    {COMPUTE_32F_FAST_TF32, COMPUTE_32F, MATH_TF32},   {COMPUTE_32F_EMULATED, COMPUTE_32F, MATH_DEFAULT},
    {COMPUTE_64F_EMULATED, COMPUTE_64F, MATH_DEFAULT},
};

/* The types that GEMM supports with each plain compute type. */
static const struct combination {
    enum compute family;
    enum data_type inputs, result, scalars;
} combinations[] = {
    {COMPUTE_16F, R_16F, R_16F, R_16F},   {COMPUTE_32I, R_8I, R_32I, R_32I},  {COMPUTE_32F, R_16F, R_16F, R_32F},
    {COMPUTE_32F, R_16BF, R_16BF, R_32F}, {COMPUTE_32F, R_16F, R_32F, R_32F}, {COMPUTE_32F, R_16BF, R_32F, R_32F},
    {COMPUTE_32F, R_8I, R_32F, R_32F},    {COMPUTE_32F, R_32F, R_32F, R_32F}, {COMPUTE_32F, C_8I, C_32F, C_32F},
    {COMPUTE_32F, C_32F, C_32F, C_32F},   {COMPUTE_64F, R_64F, R_64F, R_64F}, {COMPUTE_64F, C_64F, C_64F, C_64F},
};

enum { ALGORITHM_DEFAULT = -1 };

/* The arguments of any function of the family. */
struct gemm {
    int64_t m, n, k;
    const void *alpha, *beta;
    struct matrix a, b, c;
    int64_t batch;
    enum compute compute;
    int algorithm;
};

static const struct compute_facts *find_compute(enum compute compute)
{
    for (size_t i = 0; i < COUNT_OF(computes); i++)
        if (computes[i].compute == compute)
            return &computes[i];
    return NULL;
}

static const struct combination *find_combination(const struct gemm *call, enum compute family)
{
    for (const struct combination *row = combinations; row < combinations + COUNT_OF(combinations); row++)
        if (row->family == family && row->inputs == call->a.type && row->inputs == call->b.type &&
            row->result == call->c.type)
            return row;
    return NULL;
}

/* Whether a number is a cublasGemmAlgo_t. All of them run the same kernels here. */
static bool is_algorithm(int algorithm)
{
    return (algorithm >= ALGORITHM_DEFAULT && algorithm <= 23) || (algorithm >= 99 && algorithm <= 115) ||
           algorithm == 999;
}

/* Whether a matrix's columns start at multiples of four bytes, which cuBLAS asks of int8 inputs to an int32 result. */
static bool is_word_aligned(struct matrix matrix)
{
    return (uintptr_t)matrix.data % 4 == 0 && matrix.leading % 4 == 0;
}

/* With NVIDIA_TF32_OVERRIDE=0, a user keeps every bit of f32 inputs, whatever the program asks for. */
static bool user_forbids_tf32(void)
{
    const char *value = getenv("NVIDIA_TF32_OVERRIDE");
    return value && strcmp(value, "0") == 0;
}

/* Whether a product may use tensor cores. They round f32 inputs to TF32, so for those the program must have asked. */
static bool allows_tensor_cores(const struct handle *handle, enum math_mode asked, enum data_type inputs)
{
    enum math_mode math = asked == MATH_DEFAULT ? (enum math_mode)(handle->math_mode & MATH_PRECISION_MASK) : asked;
    if (math == MATH_PEDANTIC)
        return false;
    return inputs != R_32F || (math != MATH_DEFAULT && !user_forbids_tf32());
}

static enum blas_status gemm(const struct handle *handle, const struct gemm *call)
{
    if (!matrix_is_valid(call->a, call->m, call->k) || !matrix_is_valid(call->b, call->k, call->n) ||
        !matrix_is_valid(call->c, call->m, call->n) || call->batch < 0 || !call->alpha || !call->beta ||
        !is_algorithm(call->algorithm))
        return BLAS_INVALID_VALUE;
    const struct compute_facts *compute = find_compute(call->compute);
    const struct combination *types = compute ? find_combination(call, compute->family) : NULL;
    if (!types || (types->result == R_32I && !(is_word_aligned(call->a) && is_word_aligned(call->b))))
        return BLAS_NOT_SUPPORTED;
    struct blas_product product = {
        .a = describe_matrix(call->a),
        .b = transposed(describe_matrix(call->b)),
        .c = describe_matrix(call->c),
        .alpha = describe_scalar(handle, call->alpha, types->scalars),
        .beta = describe_scalar(handle, call->beta, types->scalars),
        .m = call->m,
        .n = call->n,
        .k = call->k,
    };
    return launch_gemm(handle, &product, call->batch, allows_tensor_cores(handle, compute->math, types->inputs));
}

/* Defines one form of GEMM. Every form has the same parameters at its start, and differs in those that describe a
 * matrix and those at its end. */
#define GEMM_ENTRY(name, INT, OPERAND, end, a_type, b_type, c_type, a_batch, b_batch, c_batch, ...)               \
    ENTRY(name,                                                                                                   \
          (enum operation transa, enum operation transb, INT m, INT n, INT k, const void *alpha, OPERAND(a, INT), \
           OPERAND(b, INT), const void *beta, OPERAND(c, INT) WITHOUT_BRACKETS end),                              \
          gemm(handle, &(struct gemm){m,                                                                          \
                                      n,                                                                          \
                                      k,                                                                          \
                                      alpha,                                                                      \
                                      beta,                                                                       \
                                      {a, a_type, lda, transa, a_batch},                                          \
                                      {b, b_type, ldb, transb, b_batch},                                          \
                                      {c, c_type, ldc, OP_NONE, c_batch},                                         \
                                      __VA_ARGS__}))

/* The ways in which a form passes a matrix, for OPERAND. */
#define PLAIN(x, INT) const void *x, INT ld##x
#define TYPED(x, INT) const void *x, enum data_type x##type, INT ld##x
#define PLAIN_STRIDED(x, INT) PLAIN(x, INT), long long stride##x
#define TYPED_STRIDED(x, INT) TYPED(x, INT), long long stride##x
#define POINTERS .is_pointer_array = true

#define GEMM(name, INT, type, compute) \
    GEMM_ENTRY(name, INT, PLAIN, (), type, type, type, 0, 0, 0, 1, compute, ALGORITHM_DEFAULT)
#define GEMM_BATCHED(name, INT, type, compute)                                                                  \
    GEMM_ENTRY(name, INT, PLAIN, (, INT batch), type, type, type, POINTERS, POINTERS, POINTERS, batch, compute, \
               ALGORITHM_DEFAULT)
#define GEMM_STRIDED(name, INT, type, compute)                                                                       \
    GEMM_ENTRY(name, INT, PLAIN_STRIDED, (, INT batch), type, type, type, stridea, strideb, stridec, batch, compute, \
               ALGORITHM_DEFAULT)
#define GEMM_TYPED(name, INT, compute) \
    GEMM_ENTRY(name, INT, TYPED, (), atype, btype, ctype, 0, 0, 0, 1, compute, ALGORITHM_DEFAULT)
#define GEMM_EX(name, INT, ...)                                                                                     \
    GEMM_ENTRY(name, INT, TYPED, (, enum compute compute, int algorithm), atype, btype, ctype, 0, 0, 0, 1, compute, \
               algorithm)
#define GEMM_BATCHED_EX(name, INT, OPERAND, ...)                                                            \
    GEMM_ENTRY(name, INT, OPERAND, (, INT batch, enum compute compute, int algorithm), atype, btype, ctype, \
               __VA_ARGS__, batch, compute, algorithm)

#define GEMMS(name, suffix, type, compute)                  \
    BOTH_WIDTHS(GEMM, name##suffix, type, compute)          \
    BOTH_WIDTHS(GEMM_BATCHED, name##Batched, type, compute) \
    BOTH_WIDTHS(GEMM_STRIDED, name##StridedBatched, type, compute)

GEMMS(cublasHgemm, , R_16F, COMPUTE_16F)
GEMMS(cublasSgemm, _v2, R_32F, COMPUTE_32F)
GEMMS(cublasDgemm, _v2, R_64F, COMPUTE_64F)
GEMMS(cublasCgemm, _v2, C_32F, COMPUTE_32F)
GEMMS(cublasZgemm, _v2, C_64F, COMPUTE_64F)
GEMMS(cublasCgemm3m, , C_32F, COMPUTE_32F)
BOTH_WIDTHS(GEMM, cublasZgemm3m, C_64F, COMPUTE_64F)

/* The name fixes whether the scalars are complex, so a result of the other kind gets a compute type that fails. */
BOTH_WIDTHS(GEMM_TYPED, cublasSgemmEx, is_complex(ctype) ? COMPUTE_UNKNOWN : COMPUTE_32F)
BOTH_WIDTHS(GEMM_TYPED, cublasCgemmEx, is_complex(ctype) ? COMPUTE_32F : COMPUTE_UNKNOWN)
BOTH_WIDTHS(GEMM_TYPED, cublasCgemm3mEx, is_complex(ctype) ? COMPUTE_32F : COMPUTE_UNKNOWN)

BOTH_WIDTHS(GEMM_EX, cublasGemmEx, )
BOTH_WIDTHS(GEMM_BATCHED_EX, cublasGemmBatchedEx, TYPED, POINTERS, POINTERS, POINTERS)
BOTH_WIDTHS(GEMM_BATCHED_EX, cublasGemmStridedBatchedEx, TYPED_STRIDED, stridea, strideb, stridec)
