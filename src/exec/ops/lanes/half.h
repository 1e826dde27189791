/* f16 and bf16 to and from f32, to the nearest even, without branches, so that loops over them become vector code. */
#pragma once

#include "ir/float_format.h"

enum { CANONICAL_NAN_16 = 0x7fff };

/* The f16 in the low 16 bits, as a float. */
ALWAYS_INLINE float half_to_float(uint32_t half)
{
    uint32_t magnitude = half & 0x7fff, rebiased = (magnitude << 13) + (112U << 23);
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t finite = magnitude < 0x400 ? subnormal : rebiased;
    uint32_t bits = magnitude >= 0x7c00 ? rebiased | 0x7f800000 : finite;
    return float_of_bits(bits | (half & 0x8000) << 16);
}

/* The bits of the f16 that is nearest to a float. */
ALWAYS_INLINE uint32_t float_to_half(float value)
{
    uint32_t magnitude = bits_of_float(value) & 0x7fffffff, sign = bits_of_float(value) >> 16 & 0x8000;
    /* The last place of 0.5 is that of a subnormal half, so the host's addition does the rounding. */
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + 0.5F) - bits_of_float(0.5F);
    uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    uint32_t half = magnitude < 113U << 23 ? subnormal : MIN(normal, 0x7c00);
    return magnitude > 0x7f800000 ? CANONICAL_NAN_16 : half | sign;
}

/* The bf16 in the low 16 bits, as a float. */
ALWAYS_INLINE float bfloat_to_float(uint32_t bfloat)
{
    return float_of_bits(bfloat << 16);
}

/* The bits of the bf16 that is nearest to a float. */
ALWAYS_INLINE uint32_t float_to_bfloat(float value)
{
    uint32_t bits = bits_of_float(value);
    return isnan(value) ? CANONICAL_NAN_16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
