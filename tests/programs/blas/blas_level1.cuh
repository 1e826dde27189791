// The functions of vectors against their definitions.
#pragma once

#include "blas_array.cuh"

static bool is_near(Number found, Number wanted, double tolerance = 1e-6)
{
    return abs(found - wanted) <= tolerance * abs(wanted);
}

static cudaDataType real_part_of(cudaDataType type)
{
    return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}

// Two vectors of one length, and a check for each function, given as a call with the usual parameters.
struct Vectors {
    cudaDataType type;
    int n;
    Vector x, y;

    Vectors(cudaDataType type, int n) : type(type), n(n), x(type, n, pick(1, 2)), y(type, n, pick_increment())
    {
    }

    template <class Function> void axpy(Function function, cudaDataType alpha_type)
    {
        Scalars alpha(alpha_type, {Number(2, is_complex(alpha_type))});
        BLAS(function(handle, n, alpha, x, x.increment, y, y.increment));
        for (int i = 0; i < n; i++)
            y.at(i) += alpha.host[0] * x.at(i);
        CHECK(y.matches());
    }

    template <class Function> void scal(Function function, cudaDataType alpha_type)
    {
        Scalars alpha(alpha_type, {Number(-1, is_complex(alpha_type))});
        BLAS(function(handle, n, alpha, x, x.increment));
        BLAS(function(handle, n, alpha, x, -1));
        for (int i = 0; i < n; i++)
            x.at(i) *= alpha.host[0];
        CHECK(x.matches());
    }

    template <class Function> void move(Function function, bool exchanges)
    {
        BLAS(function(handle, n, x, x.increment, y, y.increment));
        for (int i = 0; i < n; i++)
            exchanges ? std::swap(x.at(i), y.at(i)) : (void)(y.at(i) = x.at(i));
        CHECK(x.matches() && y.matches());
    }

    template <class Function> void dot(Function function, bool conjugates)
    {
        Scalars result(type, {99});
        BLAS(function(handle, n, x, x.increment, y, y.increment, result));
        Number sum = 0;
        for (int i = 0; i < n; i++)
            sum += (conjugates ? conj(x.at(i)) : x.at(i)) * y.at(i);
        CHECK(result.result() == sum);
    }

    double magnitude(int i)
    {
        return fabs(x.at(i).real()) + fabs(x.at(i).imag());
    }

    template <class Asum, class Nrm2> void norms(Asum asum, Nrm2 nrm2, double tolerance = 1e-6)
    {
        double sum = 0, squares = 0;
        for (int i = 0; i < n; i++)
            sum += magnitude(i), squares += norm(x.at(i));
        Scalars result(real_part_of(type), {99});
        BLAS(asum(handle, n, x, x.increment, result));
        CHECK(result.result() == sum);
        BLAS(nrm2(handle, n, x, x.increment, result));
        CHECK(is_near(result.result(), sqrt(squares), tolerance));
    }

    template <class Function> void extreme(Function function, int sign)
    {
        int best = 0;
        for (int i = 0; i < n; i++)
            best = sign * magnitude(i) > sign * magnitude(best) ? i : best;
        Scalars result(CUDA_R_32I, {99});
        BLAS(function(handle, n, x, x.increment, result));
        CHECK(result.result() == (n ? best + 1.0 : 0));
    }

    void check_transformed(Number h11, Number h12, Number h21, Number h22)
    {
        for (int i = 0; i < n; i++) {
            Number old_x = x.at(i);
            x.at(i) = h11 * old_x + h12 * y.at(i);
            y.at(i) = h21 * old_x + h22 * y.at(i);
        }
        CHECK(x.matches() && y.matches());
    }

    template <class Function> void rot(Function function, cudaDataType s_type)
    {
        Scalars c(real_part_of(type), {2}), s(s_type, {Number(-1, is_complex(s_type))});
        BLAS(function(handle, n, x, x.increment, y, y.increment, c, s));
        check_transformed(2, s.host[0], -conj(s.host[0]), 2);
    }

    template <class Function> void rotm(Function function)
    {
        // The flag, then the rows of the matrix that it makes of (2, 3, 4, 5).
        const double cases[][5] = {{-2, 1, 0, 0, 1}, {-1, 2, 4, 3, 5}, {0, 1, 4, 3, 1}, {1, 2, 1, -1, 5}};
        for (const double *row : cases) {
            Scalars param(type, {row[0], 2, 3, 4, 5});
            BLAS(function(handle, n, x, x.increment, y, y.increment, param));
            check_transformed(row[1], row[2], row[3], row[4]);
        }
    }
};

#define CHECK_COMMON(letter, norm_letters, extreme_letters, type, n)       \
    Vectors vectors(type, n);                                              \
    vectors.extreme(cublas##extreme_letters##amin, -1);                    \
    vectors.axpy(cublas##letter##axpy, type);                              \
    vectors.scal(cublas##letter##scal_64, type);                           \
    vectors.move(cublas##letter##swap, true);                              \
    vectors.rot(cublas##letter##rot, type);                                \
    vectors.norms(cublas##norm_letters##asum, cublas##norm_letters##nrm2); \
    vectors.extreme(cublas##extreme_letters##amax, 1);                     \
    Vectors(type, n).move(cublas##letter##copy, false)

static void check_vectors(int n)
{
    {
        CHECK_COMMON(S, S, Is, CUDA_R_32F, n);
        vectors.dot(cublasSdot, false);
        vectors.rotm(cublasSrotm);
    }
    {
        CHECK_COMMON(D, D, Id, CUDA_R_64F, n);
        vectors.dot(cublasDdot_64, false);
        vectors.rotm(cublasDrotm);
    }
    {
        CHECK_COMMON(C, Sc, Ic, CUDA_C_32F, n);
        vectors.dot(cublasCdotu, false), vectors.dot(cublasCdotc, true);
        vectors.scal(cublasCsscal, CUDA_R_32F), vectors.rot(cublasCsrot, CUDA_R_32F);
    }
    {
        CHECK_COMMON(Z, Dz, Iz, CUDA_C_64F, n);
        vectors.dot(cublasZdotu, false), vectors.dot(cublasZdotc, true);
        vectors.scal(cublasZdscal, CUDA_R_64F), vectors.rot(cublasZdrot, CUDA_R_64F);
    }
}

// Short enough that a 16-bit type holds every sum exactly.
static void check_ex_forms(cudaDataType type)
{
    constexpr cudaDataType F32 = CUDA_R_32F;
    using Handle = cublasHandle_t;
    Vectors v(type, 20);
    v.dot([&](Handle h, int n, void *x, int incx, void *y, int incy,
              void *to) { return cublasDotEx(h, n, x, type, incx, y, type, incy, to, type, F32); },
          false);
    v.norms(
        [&](Handle h, int n, void *x, int incx, void *to) { return cublasAsumEx(h, n, x, type, incx, to, type, F32); },
        [&](Handle h, int n, void *x, int incx, void *to) { return cublasNrm2Ex(h, n, x, type, incx, to, type, F32); },
        0x1p-8);
    v.axpy([&](Handle h, int n, void *alpha, void *x, int incx, void *y,
               int incy) { return cublasAxpyEx(h, n, alpha, F32, x, type, incx, y, type, incy, F32); },
           F32);
    v.scal([&](Handle h, int n, void *alpha, void *x,
               int incx) { return cublasScalEx(h, n, alpha, F32, x, type, incx, F32); },
           F32);
    v.move([&](Handle h, int n, void *x, int incx, void *y,
               int incy) { return cublasSwapEx(h, n, x, type, incx, y, type, incy); },
           true);
    v.rot([&](Handle h, int n, void *x, int incx, void *y, int incy, void *c,
              void *s) { return cublasRotEx(h, n, x, type, incx, y, type, incy, c, s, type, F32); },
          type);
    v.extreme([&](Handle h, int n, void *x, int incx, int *to) { return cublasIamaxEx(h, n, x, type, incx, to); }, 1);
    v.move([&](Handle h, int n, void *x, int incx, void *y,
               int incy) { return cublasCopyEx(h, n, x, type, incx, y, type, incy); },
           false);
}

static void check_nrm2_at_the_ends_of_the_range()
{
    for (double size : {1e300, 1e-300, 1e120, 1e-121}) {
        Array x(CUDA_R_64F, {3 * size, 0, -4 * size});
        Scalars result(CUDA_R_64F, {0});
        BLAS(cublasDnrm2(handle, 3, x, 1, result));
        CHECK(is_near(result.result(), 5 * size, 1e-15));
    }
    Array x(CUDA_R_32F, {3e37, 4e37, NAN});
    Scalars result(CUDA_R_32F, {0});
    BLAS(cublasSnrm2(handle, 2, x, 1, result));
    CHECK(is_near(result.result(), 5e37));
    BLAS(cublasSnrm2(handle, 3, x, 1, result));
    CHECK(std::isnan(result.result().real()));
}

static void check_rotg()
{
    // a, b, then r, z, c, s
    const double cases[][6] = {{3, 4, 5, 1 / 0.6, 0.6, 0.8},
                               {-4, 3, -5, -0.6, 0.8, -0.6},
                               {0, 0, 0, 0, 1, 0},
                               {0, -2, -2, 1, 0, 1},
                               {4e300, 3e300, 5e300, 0.6, 0.8, 0.6}};
    for (const double *row : cases) {
        Scalars a(CUDA_R_64F, {row[0]}), b(CUDA_R_64F, {row[1]}), c(CUDA_R_64F, {9}), s(CUDA_R_64F, {9});
        BLAS(cublasDrotg(handle, a, b, c, s));
        CHECK(is_near(a.result(), row[2]) && is_near(b.result(), row[3]) && is_near(c.result(), row[4]) &&
              is_near(s.result(), row[5]));
    }
    const Number f(1, 2), g(-2, 4);
    Scalars a(CUDA_C_32F, {f}), b(CUDA_C_32F, {g}), c(CUDA_R_32F, {9}), s(CUDA_C_32F, {9});
    BLAS(cublasCrotg(handle, a, b, c, s));
    CHECK(is_near(abs(a.result()), 5) && is_near(c.result() * f + s.result() * g, a.result()));
    CHECK(is_near(conj(s.result()) * f, c.result() * g));
}

// H must zero y, keep the weighted length, and leave the weights between 2^-24 and 2^24.
static void check_rotmg()
{
    // d1, d2, x, y, then the flag
    const double cases[][5] = {
        {2, 3, 5, 1, 0}, {2, 3, 1, 5, 1}, {1e-12, 1e12, 1e13, 1, -1}, {1e9, 1e-9, 1e-10, 3, -1}, {2, 3, 5, 0, -2}};
    for (const double *row : cases) {
        double old_d1 = row[0], old_d2 = row[1], x = row[2], y = row[3], flag = row[4];
        Scalars d1(CUDA_R_64F, {old_d1}), d2(CUDA_R_64F, {old_d2}), x1(CUDA_R_64F, {x}), y1(CUDA_R_64F, {y});
        // The entries that a flag implies are not written, so they start with their implied values.
        Scalars param(CUDA_R_64F, {9, 1, flag == 1 ? -1.0 : 0, flag == 1 ? 1.0 : 0, 1});
        BLAS(cublasDrotmg(handle, d1, d2, x1, y1, param));
        std::vector<Number> h = param.results();
        CHECK(h[0] == flag && is_near(h[1] * x + h[3] * y, x1.result()) && is_near(h[2] * x, -h[4] * y));
        CHECK(is_near(d1.result() * norm(x1.result()), old_d1 * x * x + old_d2 * y * y));
        CHECK(is_near(d1.result() * norm(h[3]) + d2.result() * norm(h[4]), old_d2));
        for (Number weight : {d1.result(), d2.result()})
            CHECK(abs(weight) > 0x1p-24 && abs(weight) < 0x1p24);
    }
}

// The same methods in other types: (3, 4) turns into (5, 0), and H = (1, 1/2; -1/2, 1) zeroes the 1 of (2, 1).
static void check_typed_rotations()
{
    constexpr cudaDataType F16 = CUDA_R_16F, F32 = CUDA_R_32F;
    Scalars a(F16, {3}), b(F16, {4}), c(F16, {9}), s(F16, {9});
    BLAS(cublasRotgEx(handle, a, b, F16, c, s, F16, F32));
    CHECK(a.result() == 5.0 && is_near(c.result(), 0.6, 0x1p-10) && is_near(s.result(), 0.8, 0x1p-10));
    Scalars d1(F32, {5}), d2(F32, {5}), x1(F32, {2}), y1(F32, {1}), param(F32, {9, 9, 9, 9, 9});
    BLAS(cublasRotmgEx(handle, d1, F32, d2, F32, x1, F32, y1, F32, param, F32, F32));
    CHECK(param.results() == std::vector<Number>({0, 9, -0.5, 0.5, 9}) && d2.result() == 4.0 && x1.result() == 2.5);
    Vectors v(F32, 9);
    BLAS(cublasRotmEx(handle, v.n, v.x, F32, v.x.increment, v.y, F32, v.y.increment, param, F32, F32));
    v.check_transformed(1, 0.5, -0.5, 1);
}

// The extremes lie in a later CTA's share, and come twice.
static void check_wide_positions()
{
    Array x(CUDA_R_32F, 3000);
    x.host.assign(3000, 2);
    x.host[1400] = x.host[2000] = -7, x.host[130] = x.host[2999] = 1;
    x.upload();
    BLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    int64_t most = -1, least = -1;
    BLAS(cublasIsamax_64(handle, 3000, x, 1, &most));
    BLAS(cublasIaminEx_64(handle, 3000, x, CUDA_R_32F, 1, &least));
    CHECK(most == 1401 && least == 131);
}

static void check_level1()
{
    check_vectors(0);
    check_vectors(has_device_pointers() ? pick(2, 100) : pick(1100, 1200));
    check_ex_forms(CUDA_R_16F);
    check_ex_forms(CUDA_R_16BF);
    check_nrm2_at_the_ends_of_the_range();
    check_rotg();
    check_rotmg();
    check_typed_rotations();
    check_wide_positions();
}
