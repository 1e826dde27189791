#include "cuda/blas/operands.h"

#include <math.h>
#include <string.h>

static const struct type_facts {
    unsigned bytes;
    enum blas_format format;
    enum data_type real_part, execution_type;
    bool is_floating;
} types[] = {
    [R_16F] = {2, FORMAT_F16, R_16F, R_32F, true},
    [C_16F] = {4, FORMAT_F16, R_16F, C_32F, true},
    [R_16BF] = {2, FORMAT_BF16, R_16BF, R_32F, true},
    [C_16BF] = {4, FORMAT_BF16, R_16BF, C_32F, true},
    [R_32F] = {4, FORMAT_F32, R_32F, R_32F, true},
    [C_32F] = {8, FORMAT_F32, R_32F, C_32F, true},
    [R_64F] = {8, FORMAT_F64, R_64F, R_64F, true},
    [C_64F] = {16, FORMAT_F64, R_64F, C_64F, true},
    [R_8I] = {1, FORMAT_I8, R_8I},
    [C_8I] = {2, FORMAT_I8, R_8I},
    [R_32I] = {4, FORMAT_I32, R_32I},
    [R_64I] = {8, FORMAT_I64, R_64I},
};

static struct type_facts facts_of(enum data_type type)
{
    return (unsigned)type < COUNT_OF(types) ? types[type] : (struct type_facts){0};
}

unsigned bytes_of(enum data_type type)
{
    return facts_of(type).bytes;
}

enum data_type real_part_of(enum data_type type)
{
    return facts_of(type).real_part;
}

bool is_complex(enum data_type type)
{
    return real_part_of(type) != type;
}

enum data_type execution_type_of(enum data_type type)
{
    return facts_of(type).execution_type;
}

bool is_floating(enum data_type type)
{
    return facts_of(type).is_floating;
}

static struct blas_type describe_type(enum data_type type)
{
    return (struct blas_type){.format = facts_of(type).format,
                              .imaginary_offset = is_complex(type) ? bytes_of(type) / 2 : 0};
}

bool matrix_is_valid(struct matrix matrix, int64_t rows, int64_t columns)
{
    return (unsigned)matrix.operation <= OP_CONJUGATE_TRANSPOSE && rows >= 0 && columns >= 0 &&
           matrix.leading >= MAX(1, matrix.operation == OP_NONE ? rows : columns);
}

struct blas_matrix transposed(struct blas_matrix matrix)
{
    struct blas_matrix result = matrix;
    result.row_step = matrix.column_step;
    result.column_step = matrix.row_step;
    return result;
}

struct blas_matrix describe_matrix(struct matrix matrix)
{
    int64_t bytes = bytes_of(matrix.type);
    struct blas_matrix stored = {
        .address = matrix.is_pointer_array ? 0 : (uintptr_t)matrix.data,
        .pointers = matrix.is_pointer_array ? (uintptr_t)matrix.data : 0,
        .row_step = bytes,
        .column_step = matrix.leading * bytes,
        .batch_step = matrix.stride * bytes,
        .type = describe_type(matrix.type),
        .is_conjugated = matrix.operation == OP_CONJUGATE_TRANSPOSE,
    };
    return matrix.operation == OP_NONE ? stored : transposed(stored);
}

/* With a negative increment, the first element is the one at the highest address. */
struct blas_matrix describe_vector(struct vector vector, int64_t length)
{
    int64_t step = vector.increment * bytes_of(vector.type), offset = step < 0 ? (1 - length) * step : 0;
    return (struct blas_matrix){
        .address = (uintptr_t)vector.data + (uint64_t)offset, .row_step = step, .type = describe_type(vector.type)};
}

/* The value of an IEEE half-precision number. */
static double decode_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else if (exponent)
        size = (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -size : size;
}

/* Reads a real scalar of any type from the host's memory. */
static double decode(const char *pointer, enum data_type type)
{
    union {
        uint16_t half;
        int32_t integer;
        float single;
        double wide;
    } number = {.wide = 0};
    memcpy(&number, pointer, bytes_of(type));
    if (type == R_16BF)
        number.integer = (int32_t)((uint32_t)number.half << 16);
    switch (type) {
    case R_64F: return number.wide;
    case R_32I: return number.integer;
    case R_16F: return decode_half(number.half);
    default: return number.single;
    }
}

struct blas_scalar scalar_on_device(uint64_t address, enum data_type type)
{
    return (struct blas_scalar){.address = address, .type = describe_type(type)};
}

struct blas_scalar describe_scalar(const struct handle *handle, const void *pointer, enum data_type type)
{
    if (handle->has_device_pointers)
        return scalar_on_device((uintptr_t)pointer, type);
    enum data_type part = real_part_of(type);
    return (struct blas_scalar){.real = decode(pointer, part),
                                .imaginary =
                                    is_complex(type) ? decode((const char *)pointer + bytes_of(part), part) : 0};
}
