/* Conversions between the binary floating-point formats of GPUs, under every rounding mode. A double holds any value of
 * any of them exactly. */
#pragma once

#include "ir/op.h"

#include <math.h>

enum rounding { ROUND_NEAREST_EVEN, ROUND_NEAREST_AWAY, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP };

/* The only NaN that a GPU's arithmetic on f32 gives. */
#define CANONICAL_NAN_F32 UINT32_C(0x7fffffff)

/* What a tensor copy puts outside its tensor, if asked to: a NaN in every format, however often it is repeated. */
enum { OUT_OF_BOUNDS_NAN = 0x7ff7 };

/* The rounding mode that an operation's modifiers name; to the nearest even if they name none. */
enum rounding op_rounding(const struct op *op);

/* The value of a number's bits. `format` is not a packed type, here or below. */
double float_decode(enum ptx_type format, uint64_t bits);

/* Rounds a value to a format, and gives its bits. A NaN becomes the format's canonical one, except in f64. */
uint64_t float_encode(enum ptx_type format, double value, enum rounding rounding);
/* Rounds an integer to a format, and gives its bits. */
uint64_t float_from_integer(enum ptx_type format, uint64_t value, bool is_signed, enum rounding rounding);

/* The greatest finite value of a format. */
double float_largest(enum ptx_type format);

/* Makes a subnormal number a zero of its sign. */
uint64_t float_flush(enum ptx_type format, uint64_t bits);

/* a × b + c for values of at most 24 bits, rounded so that one more rounding to such a format is the correct one. */
double fused_for_narrowing(double a, double b, double c, enum rounding rounding);

/* Sets the rounding mode of the calling thread, which must go back to ROUND_NEAREST_EVEN before it does other work. */
void set_host_rounding(enum rounding rounding);

/* a × b + c in f64, rounded once in the given mode. */
double fused_double(double a, double b, double c, enum rounding rounding);

/* Encodes a result under the operation's rounding, .ftz, .sat, .satfinite and .relu. */
uint64_t float_finish(const struct op *op, enum ptx_type format, double value, bool flushes);

/* A double's bits. */
static inline uint64_t bits_of_double(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The double that has these bits. */
static inline double double_of_bits(uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A float's bits. */
static inline uint32_t bits_of_float(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The float that has these bits. */
static inline float float_of_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}
