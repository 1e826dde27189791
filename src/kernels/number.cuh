// The three kinds of number that kernels compute in (float, double, Complex), and their way to and from memory.
#pragma once

#include "blas.h"

#define DEVICE __device__ __forceinline__

struct __align__(16) Complex
{
    double real, imaginary;
};

DEVICE Complex operator+(Complex a, Complex b)
{
    return {a.real + b.real, a.imaginary + b.imaginary};
}

DEVICE Complex conjugate(Complex a)
{
    return {a.real, -a.imaginary};
}

template <class T> DEVICE T multiply_add(T a, T b, T sum)
{
    return fma(a, b, sum);
}

DEVICE Complex multiply_add(Complex a, Complex b, Complex sum)
{
    return {fma(a.real, b.real, fma(-a.imaginary, b.imaginary, sum.real)),
            fma(a.real, b.imaginary, fma(a.imaginary, b.real, sum.imaginary))};
}

// Multiplies a value by a factor.
template <class T> DEVICE T scale(T factor, T value)
{
    return factor * value;
}

// A real factor is applied to each half alone, so that an infinite half does not make the other a NaN.
DEVICE Complex scale(Complex factor, Complex value)
{
    return factor.imaginary == 0 ? Complex{factor.real * value.real, factor.real * value.imaginary}
                                 : multiply_add(factor, value, Complex{});
}

template <class T> DEVICE bool is_zero(T value)
{
    return value == 0;
}

DEVICE bool is_zero(Complex value)
{
    return value.real == 0 && value.imaginary == 0;
}

// The object at an address in global memory.
template <class T> DEVICE T &at(uint64_t address)
{
    return *(T *)__cvta_global_to_generic(address);
}

// Widens an f16 or a bf16.
DEVICE float from_16_bits(uint16_t bits, uint32_t format)
{
    float half;
    asm volatile("cvt.f32.f16 %0, %1;" : "=f"(half) : "h"(bits));
    return format == FORMAT_F16 ? half : __uint_as_float((uint32_t)bits << 16);
}

DEVICE uint16_t to_half(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// Rounds to a bf16, to nearest even. It is done by hand, since the instruction needs sm_80.
DEVICE uint16_t to_bfloat(float value)
{
    uint32_t bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Reads a number of any format that a float holds exactly.
DEVICE float read_float(uint64_t address, uint32_t format)
{
    if (format == FORMAT_F32)
        return at<float>(address);
    if (format == FORMAT_I8)
        return at<int8_t>(address);
    return from_16_bits(at<uint16_t>(address), format);
}

DEVICE void write_float(uint64_t address, uint32_t format, float value)
{
    if (format == FORMAT_F32)
        at<float>(address) = value;
    else
        at<uint16_t>(address) = format == FORMAT_F16 ? to_half(value) : to_bfloat(value);
}

// Reads a real number of any format. It is not inlined, which keeps the rarer formats' code out of every loop.
extern "C" __device__ __noinline__ double read_any(uint64_t address, uint32_t format)
{
    return format == FORMAT_F64   ? at<double>(address)
           : format == FORMAT_I32 ? (double)at<int32_t>(address)
                                  : read_float(address, format);
}

// Writes a real number in any format.
extern "C" __device__ __noinline__ void write_any(uint64_t address, uint32_t format, double value)
{
    if (format == FORMAT_F64)
        at<double>(address) = value;
    else if (format == FORMAT_I64)
        at<int64_t>(address) = (int64_t)value;
    else if (format == FORMAT_I32)
        at<int32_t>(address) = (int32_t)(int64_t)value;
    else
        write_float(address, format, (float)value);
}

// Reads one element of a matrix as a T, and conjugates it if the matrix says so.
template <class T> DEVICE T read(uint64_t address, const blas_matrix &matrix);

template <> DEVICE float read(uint64_t address, const blas_matrix &matrix)
{
    return read_float(address, matrix.type.format);
}

template <> DEVICE double read(uint64_t address, const blas_matrix &matrix)
{
    uint32_t format = matrix.type.format;
    return format == FORMAT_F32   ? at<float>(address)
           : format == FORMAT_F64 ? at<double>(address)
                                  : read_any(address, format);
}

template <> DEVICE Complex read(uint64_t address, const blas_matrix &matrix)
{
    uint32_t offset = matrix.type.imaginary_offset;
    Complex value = {read<double>(address, matrix), offset ? read<double>(address + offset, matrix) : 0};
    return matrix.is_conjugated ? conjugate(value) : value;
}

DEVICE void write(uint64_t address, blas_type type, float value)
{
    write_float(address, type.format, value);
}

DEVICE void write(uint64_t address, blas_type type, double value)
{
    if (type.format == FORMAT_F32)
        at<float>(address) = (float)value;
    else if (type.format == FORMAT_F64)
        at<double>(address) = value;
    else
        write_any(address, type.format, value);
}

DEVICE void write(uint64_t address, blas_type type, Complex value)
{
    write(address, type, value.real);
    if (type.imaginary_offset)
        write(address + type.imaginary_offset, type, value.imaginary);
}

// A scalar argument's value, from device memory or from the argument itself.
template <class T> DEVICE T value_of(const blas_scalar &scalar)
{
    return (T)(scalar.address ? read_any(scalar.address, scalar.type.format) : scalar.real);
}

template <> DEVICE Complex value_of(const blas_scalar &scalar)
{
    uint32_t offset = scalar.type.imaginary_offset;
    return {value_of<double>(scalar),
            scalar.address && offset ? read_any(scalar.address + offset, scalar.type.format) : scalar.imaginary};
}

// Writes a result to a scalar in device memory.
DEVICE void assign(const blas_scalar &scalar, double value)
{
    write_any(scalar.address, scalar.type.format, value);
}

DEVICE void assign(const blas_scalar &scalar, Complex value)
{
    assign(scalar, value.real);
    if (scalar.type.imaginary_offset)
        write_any(scalar.address + scalar.type.imaginary_offset, scalar.type.format, value.imaginary);
}

DEVICE uint64_t address_of(const blas_matrix &matrix, int64_t row, int64_t column = 0)
{
    return matrix.address + row * matrix.row_step + column * matrix.column_step;
}

// The address of an element of one matrix of a batch.
DEVICE uint64_t address_in_batch(const blas_matrix &matrix, uint32_t batch, int64_t row, int64_t column)
{
    return address_of(matrix, row, column) +
           (matrix.pointers ? at<uint64_t>(matrix.pointers + batch * sizeof(uint64_t)) : batch * matrix.batch_step);
}

// A grid-stride loop along one axis: neighbouring threads take neighbouring elements, and then move on by the grid's
// width.
#define FOR_EACH_ITEM(index, count, axis)                                                                              \
    _Pragma("unroll 1") for (int64_t index = (int64_t)blockIdx.axis * blockDim.axis + threadIdx.axis; index < (count); \
                             index += gridDim.axis * blockDim.axis)
