// GEMM, GEMV, GER and GEAM against their definitions.
#pragma once

#include "blas_array.cuh"

struct Types {
    cudaDataType inputs, result, scalars;
    cublasComputeType_t compute;
};

struct Gemm {
    Types types;
    int m, n, k, batch;
    Matrix a, b, c;
    Scalars alpha, beta;
    Pointers as, bs, cs;

    Gemm(Types types, int batch, int m = pick(1, 80), int n = pick(1, 24), int k = pick(1, 40))
        : types(types), m(m), n(n), k(k), batch(batch), a(types.inputs, m, k, batch), b(types.inputs, k, n, batch),
          c(types.result, m, n, batch, CUBLAS_OP_N), alpha(types.scalars, {Number(2, is_complex(types.scalars))}),
          beta(types.scalars, {Number(-1, is_complex(types.scalars))}), as(a.data, a.stride, batch),
          bs(b.data, b.stride, batch), cs(c.data, c.stride, batch)
    {
    }

    bool matches(double tolerance = 0)
    {
        for (int i = 0; i < batch * m * n; i++) {
            int row = i % m, column = i / m % n, which = i / m / n;
            Number sum = 0, &result = c.stored(row, column, which);
            for (int j = 0; j < k && alpha.host[0] != 0.0; j++)
                sum += a.at(row, j, which) * b.at(j, column, which);
            result = alpha.host[0] * sum + (beta.host[0] == 0.0 ? 0 : beta.host[0] * result);
        }
        return c.data.matches(tolerance);
    }

#define SHAPE handle, a.operation, b.operation, m, n, k, alpha
    template <class Function> cublasStatus_t plain(Function function)
    {
        return function(SHAPE, a.data, a.leading, b.data, b.leading, beta, c.data, c.leading);
    }

    template <class Function> cublasStatus_t batched(Function function)
    {
        return function(SHAPE, as, a.leading, bs, b.leading, beta, cs, c.leading, batch);
    }

    template <class Function> cublasStatus_t strided(Function function)
    {
        return function(SHAPE, a.data, a.leading, a.stride, b.data, b.leading, b.stride, beta, c.data, c.leading,
                        c.stride, batch);
    }

    template <class Function> cublasStatus_t typed(Function function)
    {
        return function(SHAPE, a.data, types.inputs, a.leading, b.data, types.inputs, b.leading, beta, c.data,
                        types.result, c.leading);
    }

    cublasStatus_t ex()
    {
        return cublasGemmEx(SHAPE, a.data, types.inputs, a.leading, b.data, types.inputs, b.leading, beta, c.data,
                            types.result, c.leading, types.compute, CUBLAS_GEMM_DEFAULT);
    }

    cublasStatus_t batched_ex()
    {
        return cublasGemmBatchedEx(SHAPE, as, types.inputs, a.leading, bs, types.inputs, b.leading, beta, cs,
                                   types.result, c.leading, batch, types.compute, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    }

    cublasStatus_t strided_ex()
    {
        return cublasGemmStridedBatchedEx_64(SHAPE, a.data, types.inputs, a.leading, a.stride, b.data, types.inputs,
                                             b.leading, b.stride, beta, c.data, types.result, c.leading, c.stride,
                                             batch, types.compute, CUBLAS_GEMM_ALGO3);
    }
#undef SHAPE
};

#define CHECK_CALL(Problem, arguments, call) \
    do {                                     \
        Problem problem arguments;           \
        BLAS(problem.call);                  \
        CHECK(problem.matches());            \
    } while (0)

constexpr Types HALF = {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F},
                SINGLE = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                TF32 = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
                DOUBLE = {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
                COMPLEX = {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
                DOUBLE_COMPLEX = {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
                HSH = {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                HSS = {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC},
                TST = {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                TSS = {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                INTEGER = {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I},
                BYTES = {CUDA_R_8I, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                COMPLEX_BYTES = {CUDA_C_8I, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F};

static void check_gemm_forms()
{
#define CHECK_GEMMS(name, types)                             \
    CHECK_CALL(Gemm, (types, 1), plain(name));               \
    CHECK_CALL(Gemm, (types, 2), batched(name##Batched_64)); \
    CHECK_CALL(Gemm, (types, 2), strided(name##StridedBatched))
    CHECK_GEMMS(cublasHgemm, HALF);
    CHECK_GEMMS(cublasSgemm, SINGLE);
    CHECK_GEMMS(cublasDgemm, DOUBLE);
    CHECK_GEMMS(cublasCgemm, COMPLEX);
    CHECK_GEMMS(cublasZgemm, DOUBLE_COMPLEX);
    CHECK_CALL(Gemm, (DOUBLE_COMPLEX, 1), plain(cublasZgemm3m));
    CHECK_CALL(Gemm, (HSH, 1), typed(cublasSgemmEx));
    CHECK_CALL(Gemm, (COMPLEX_BYTES, 1), typed(cublasCgemmEx));
    for (Types types : {HALF, TF32, HSH, HSS, TST, TSS, INTEGER, BYTES, COMPLEX_BYTES})
        CHECK_CALL(Gemm, (types, 1), ex());
    CHECK_CALL(Gemm, (TST, 3), batched_ex());
    CHECK_CALL(Gemm, (INTEGER, 3), strided_ex());
}

// Whole tiles and ragged ones in every direction, each way up.
static void check_gemm_tiles()
{
    for (Types types : {SINGLE, TF32, DOUBLE})
        for (int round = 0; round < 3; round++)
            CHECK_CALL(Gemm, (types, 1, pick(64, 80), pick(64, 80), pick(32, 45)), ex());
}

static void check_gemm_zeros()
{
    Gemm no_beta(SINGLE, 1), no_alpha(DOUBLE, 1);
    no_beta.beta.fill(0), no_beta.c.data.fill(NAN);
    BLAS(no_beta.ex());
    CHECK(no_beta.matches());
    no_alpha.alpha.fill(0), no_alpha.a.data.fill(NAN);
    BLAS(no_alpha.ex());
    CHECK(no_alpha.matches());
    CHECK_CALL(Gemm, (SINGLE, 1, 5, 7, 0), ex());
    CHECK_CALL(Gemm, (SINGLE, 1, 0, 7, 5), ex());
    CHECK_CALL(Gemm, (SINGLE, 1, 5, 0, 7), ex());
}

// 1 + 2^-12 needs more than TF32's ten bits of fraction.
static void check_tf32_only_on_request()
{
    int major = 0;
    OK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    for (cublasMath_t math : {CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_DEFAULT_MATH}) {
        Gemm problem(SINGLE, 1, 4, 4, 8);
        problem.a.data.fill(1 + 0x1p-12);
        BLAS(cublasSetMathMode(handle, math));
        BLAS(problem.plain(cublasSgemm));
        if (math == CUBLAS_TF32_TENSOR_OP_MATH && major >= 8)
            problem.a.data.fill(1);
        CHECK(problem.matches());
    }
}

static void check_user_can_forbid_tf32()
{
    Gemm problem(TF32, 1, 4, 4, 8);
    problem.a.data.fill(1 + 0x1p-12);
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    BLAS(problem.ex());
    unsetenv("NVIDIA_TF32_OVERRIDE");
    CHECK(problem.matches());
}

struct Gemv {
    int rows = pick(1, 40), depth = pick(0, 3) ? pick(256, 600) : pick(1, 70), batch;
    Matrix a;
    Vector x, y;
    Scalars alpha, beta;
    int m = a.operation ? depth : rows, n = a.operation ? rows : depth;

    Gemv(Types types, int batch)
        : batch(batch), a(types.inputs, rows, depth, batch), x(types.inputs, depth, pick_increment(), batch),
          y(types.result, rows, pick_increment(), batch), alpha(types.scalars, {Number(2, is_complex(types.scalars))}),
          beta(types.scalars, {pick(0, 1) * 3.0})
    {
        if (beta.host[0] == 0.0)
            y.fill(NAN);
    }

    bool matches()
    {
        for (int i = 0; i < batch * rows; i++) {
            Number sum = 0, &result = y.at(i % rows, i / rows);
            for (int j = 0; j < depth; j++)
                sum += a.at(i % rows, j, i / rows) * x.at(j, i / rows);
            result = alpha.host[0] * sum + (beta.host[0] == 0.0 ? 0 : beta.host[0] * result);
        }
        return y.matches();
    }

    template <class Function> cublasStatus_t plain(Function function)
    {
        return function(handle, a.operation, m, n, alpha, a.data, a.leading, x, x.increment, beta, y, y.increment);
    }

    template <class Function> cublasStatus_t batched(Function function)
    {
        Pointers as(a.data, a.stride, batch), xs(x, x.stride(), batch), ys(y, y.stride(), batch);
        cublasStatus_t status =
            function(handle, a.operation, m, n, alpha, as, a.leading, xs, x.increment, beta, ys, y.increment, batch);
        OK(cudaDeviceSynchronize());
        return status;
    }

    template <class Function> cublasStatus_t strided(Function function)
    {
        return function(handle, a.operation, m, n, alpha, a.data, a.leading, a.stride, x, x.increment, x.stride(), beta,
                        y, y.increment, y.stride(), batch);
    }
};

static void check_gemv_forms()
{
#define CHECK_BATCHED_GEMVS(name, types)                  \
    CHECK_CALL(Gemv, (types, 2), batched(name##Batched)); \
    CHECK_CALL(Gemv, (types, 2), strided(name##StridedBatched_64))
    CHECK_CALL(Gemv, (SINGLE, 1), plain(cublasSgemv));
    CHECK_BATCHED_GEMVS(cublasSgemv, SINGLE);
    CHECK_CALL(Gemv, (DOUBLE, 1), plain(cublasDgemv));
    CHECK_BATCHED_GEMVS(cublasDgemv, DOUBLE);
    CHECK_CALL(Gemv, (COMPLEX, 1), plain(cublasCgemv));
    CHECK_BATCHED_GEMVS(cublasCgemv, COMPLEX);
    CHECK_CALL(Gemv, (DOUBLE_COMPLEX, 1), plain(cublasZgemv));
    CHECK_BATCHED_GEMVS(cublasZgemv, DOUBLE_COMPLEX);
    CHECK_BATCHED_GEMVS(cublasHSHgemv, HSH);
    CHECK_BATCHED_GEMVS(cublasHSSgemv, HSS);
    CHECK_BATCHED_GEMVS(cublasTSTgemv, TST);
    CHECK_BATCHED_GEMVS(cublasTSSgemv, TSS);
}

template <class Function> void check_ger(Function function, cudaDataType type, bool conjugates)
{
    int m = pick(1, 80), n = pick(1, 40);
    Vector x(type, m, pick_increment()), y(type, n, pick_increment());
    Matrix a(type, m, n, 1, CUBLAS_OP_N);
    Scalars alpha(type, {Number(2, is_complex(type))});
    BLAS(function(handle, m, n, alpha, x, x.increment, y, y.increment, a.data, a.leading));
    for (int i = 0; i < m * n; i++)
        a.stored(i % m, i / m) += alpha.host[0] * x.at(i % m) * (conjugates ? conj(y.at(i / m)) : y.at(i / m));
    CHECK(a.data.matches());
}

template <class Function> void check_geam(Function function, cudaDataType type, int m, int n, double beta_value)
{
    Matrix a(type, m, n), b(type, m, n), c(type, m, n, 1, CUBLAS_OP_N);
    Scalars alpha(type, {Number(2, is_complex(type))}), beta(type, {beta_value});
    if (!beta_value)
        OK(cudaMemset(b.data.device, 0xff, b.data.bytes.size()));
    BLAS(function(handle, a.operation, b.operation, m, n, alpha, a.data, a.leading, beta, b.data, b.leading, c.data,
                  c.leading));
    for (int i = 0; i < m * n; i++)
        c.stored(i % m, i / m) = alpha.host[0] * a.at(i % m, i / m) + beta_value * b.at(i % m, i / m);
    CHECK(c.data.matches());
}

static void check_matrices()
{
    check_gemm_forms();
    check_gemm_tiles();
    check_gemm_zeros();
    check_tf32_only_on_request();
    check_user_can_forbid_tf32();
    check_gemv_forms();
    check_ger(cublasSger, CUDA_R_32F, false);
    check_ger(cublasDger_64, CUDA_R_64F, false);
    check_ger(cublasCgerc, CUDA_C_32F, true);
    check_ger(cublasZgeru, CUDA_C_64F, false);
    check_geam(cublasSgeam, CUDA_R_32F, 150, 5, 3);
    check_geam(cublasDgeam, CUDA_R_64F, 3, 70, 0);
    check_geam(cublasCgeam, CUDA_C_32F, 20, 21, -1);
    check_geam(cublasZgeam_64, CUDA_C_64F, 1, 9, 1);
}
