#include "ir/float_format.h"

#include <fenv.h>

static const struct format {
    int exponent_bits, fraction_bits;
    int padding_bits; /* below the fraction */
    bool finite_only; /* the top exponent holds numbers too, and one NaN */
} formats[TYPE_COUNT] = {
    [TYPE_e4m3] = {.exponent_bits = 4, .fraction_bits = 3, .finite_only = true},
    [TYPE_e5m2] = {.exponent_bits = 5, .fraction_bits = 2},
    [TYPE_f16] = {.exponent_bits = 5, .fraction_bits = 10},
    [TYPE_bf16] = {.exponent_bits = 8, .fraction_bits = 7},
    [TYPE_tf32] = {.exponent_bits = 8, .fraction_bits = 10, .padding_bits = 13},
    [TYPE_f32] = {.exponent_bits = 8, .fraction_bits = 23},
    [TYPE_f64] = {.exponent_bits = 11, .fraction_bits = 52},
};

static int bias(const struct format *format)
{
    return (1 << (format->exponent_bits - 1)) - 1;
}

static uint64_t sign_bit(const struct format *format)
{
    return bit_at((unsigned)(format->exponent_bits + format->fraction_bits));
}

/* The first magnitude that is not a finite number. */
static uint64_t overflow_code(const struct format *format)
{
    return sign_bit(format) - (format->finite_only ? 1 : bit_at((unsigned)format->fraction_bits));
}

enum rounding op_rounding(const struct op *op)
{
    if (op_has(op, MOD_rz) || op_has(op, MOD_rzi))
        return ROUND_TO_ZERO;
    if (op_has(op, MOD_rm) || op_has(op, MOD_rmi))
        return ROUND_DOWN;
    if (op_has(op, MOD_rp) || op_has(op, MOD_rpi))
        return ROUND_UP;
    return op_has(op, MOD_rna) ? ROUND_NEAREST_AWAY : ROUND_NEAREST_EVEN;
}

double float_decode(enum ptx_type type, uint64_t bits)
{
    if (type == TYPE_f64)
        return double_of_bits(bits);
    if (type == TYPE_f32)
        return float_of_bits((uint32_t)bits);
    const struct format *format = &formats[type];
    bits >>= format->padding_bits;
    uint64_t magnitude = bits & (sign_bit(format) - 1);
    double value = NAN;
    if (magnitude < overflow_code(format)) {
        /* Placed in a double's fields, the value lacks only the difference between the biases. */
        value = double_of_bits(magnitude << (52 - format->fraction_bits)) *
                double_of_bits((uint64_t)(2046 - bias(format)) << 52);
    } else if (magnitude == overflow_code(format) && !format->finite_only) {
        value = INFINITY;
    }
    return bits & sign_bit(format) ? -value : value;
}

/* Whether a magnitude is rounded up. `lost` is what did not fit, and `half` is half of the last place kept. */
static bool rounds_away(enum rounding rounding, bool negative, bool odd, uint64_t lost, uint64_t half)
{
    switch (rounding) {
    case ROUND_NEAREST_EVEN: return lost > half || (lost == half && odd);
    case ROUND_NEAREST_AWAY: return lost >= half;
    case ROUND_DOWN: return lost && negative;
    case ROUND_UP: return lost && !negative;
    default: return false;
    }
}

/* Encodes ±significand × 2^exponent. */
static uint64_t encode(const struct format *format, bool negative, uint64_t significand, int exponent,
                       enum rounding rounding)
{
    uint64_t magnitude = 0;
    if (significand) {
        int leading_zeros = __builtin_clzll(significand);
        significand <<= leading_zeros;
        int biased = exponent - leading_zeros + 63 + bias(format);
        int dropped = 63 - format->fraction_bits + MAX(0, 1 - biased);
        uint64_t kept = dropped < 64 ? significand >> dropped : 0;
        uint64_t lost = dropped <= 64 ? significand << (64 - dropped) : 1;
        /* The leading bit of a normal number carries into the exponent, as does rounding up. */
        magnitude = ((uint64_t)MAX(0, biased - 1) << format->fraction_bits) + kept +
                    rounds_away(rounding, negative, kept & 1, lost, bit_at(63));
        if (magnitude >= overflow_code(format))
            magnitude = overflow_code(format) - !rounds_away(rounding, negative, true, 1, 0);
    }
    return (magnitude | (negative ? sign_bit(format) : 0)) << format->padding_bits;
}

uint64_t float_encode(enum ptx_type type, double value, enum rounding rounding)
{
    const struct format *format = &formats[type];
    uint64_t bits = bits_of_double(value);
    if (type == TYPE_f64)
        return bits;
    if (isnan(value))
        return (sign_bit(format) - 1) << format->padding_bits;
    if (isinf(value))
        return (overflow_code(format) | (value < 0 ? sign_bit(format) : 0)) << format->padding_bits;
    int biased = (int)(bits >> 52 & 0x7ff);
    return encode(format, bits >> 63, (bits & low_bits(52)) | (biased ? bit_at(52) : 0), MAX(biased, 1) - 1075,
                  rounding);
}

uint64_t float_from_integer(enum ptx_type type, uint64_t value, bool is_signed, enum rounding rounding)
{
    bool negative = is_signed && (int64_t)value < 0;
    return encode(&formats[type], negative, negative ? -value : value, 0, rounding);
}

double float_largest(enum ptx_type type)
{
    return float_decode(type, (overflow_code(&formats[type]) - 1) << formats[type].padding_bits);
}

uint64_t float_flush(enum ptx_type type, uint64_t bits)
{
    const struct format *format = &formats[type];
    uint64_t sign = sign_bit(format) << format->padding_bits;
    return (bits & (sign - 1)) >> (format->fraction_bits + format->padding_bits) ? bits : bits & sign;
}

/* The product is exact, and the sum's error can be recovered exactly. An inexact sum is rounded to odd, which keeps
 * the fact that something was lost for the second rounding to see. */
double fused_for_narrowing(double a, double b, double c, enum rounding rounding)
{
    double product = a * b, sum = product + c;
    if (sum == 0 && rounding == ROUND_DOWN)
        return -(-product - c);
    double c_part = sum - product, lost = (product - (sum - c_part)) + (c - c_part);
    uint64_t bits = bits_of_double(sum);
    if (!isfinite(sum) || lost == 0 || bits & 1)
        return sum;
    return double_of_bits((lost > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

void set_host_rounding(enum rounding rounding)
{
    switch (rounding) {
    case ROUND_DOWN: fesetround(FE_DOWNWARD); break;
    case ROUND_UP: fesetround(FE_UPWARD); break;
    case ROUND_TO_ZERO: fesetround(FE_TOWARDZERO); break;
    default: fesetround(FE_TONEAREST);
    }
}

/* The volatile objects pin the arithmetic between the two changes of mode. */
double fused_double(double a, double b, double c, enum rounding rounding)
{
    volatile double x = a, y = b, z = c;
    set_host_rounding(rounding);
    volatile double result = fma(x, y, z);
    set_host_rounding(ROUND_NEAREST_EVEN);
    return result;
}

uint64_t float_finish(const struct op *op, enum ptx_type format, double value, bool flushes)
{
    if (op_has(op, MOD_sat))
        value = value > 0 ? MIN(value, 1) : 0;
    if (op_has(op, MOD_relu) && value <= 0)
        value = 0;
    if (op_has(op, MOD_satfinite) && fabs(value) > float_largest(format))
        value = copysign(float_largest(format), value);
    uint64_t bits = float_encode(format, value, op_rounding(op));
    return flushes ? float_flush(format, bits) : bits;
}
