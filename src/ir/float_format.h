/* Conversions between the binary floating-point formats of PTX, under every rounding mode. A double holds any value of
 * any of them exactly. */
#pragma once

#include "ir/op.h"

#include <math.h>

enum rounding { ROUND_NEAREST_EVEN, ROUND_NEAREST_AWAY, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP };

/* What a tensor copy puts outside its tensor, if asked to: a NaN in every format, however often it is repeated. */
enum { OUT_OF_BOUNDS_NAN = 0x7ff7 };

enum rounding op_rounding(const struct op *op);

double float_decode(enum ptx_type format, uint64_t bits);

/* A NaN becomes the format's canonical one, except in f64, which keeps it. */
uint64_t float_encode(enum ptx_type format, double value, enum rounding rounding);
uint64_t float_from_integer(enum ptx_type format, uint64_t value, bool is_signed, enum rounding rounding);

double float_largest(enum ptx_type format);

/* A subnormal becomes a zero of its sign. */
uint64_t float_flush(enum ptx_type format, uint64_t bits);

/* a × b + c for values of at most 24 bits, rounded so that one more rounding to such a format is the correct one. */
double fused_for_narrowing(double a, double b, double c, enum rounding rounding);

/* a × b + c in f64. */
double fused_double(double a, double b, double c, enum rounding rounding);

/* Encodes a result under the operation's rounding, .ftz, .sat, .satfinite and .relu. */
uint64_t float_finish(const struct op *op, enum ptx_type format, double value, bool flushes);

static inline uint64_t bits_of_double(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_bits(uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}
