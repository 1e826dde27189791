/* A slot of pairs of f16 to and from two of floats. x86 has instructions for it, which no compiler picks by itself, so
 * the handlers that use these know their SIMD level. */
#pragma once

#include "exec/ops/lanes/half.h"
#include "exec/ops/lanes/lanes.h"

/* A meaning for all types, from a call that may use `warp`, `op`, `mask` and the constant `simd`. AVX2's handler serves
 * AVX-512 too. */
#define LEVELLED_MEANING(name, call)                            \
    LEVELLED_HANDLER(name##_portable, SIMD_PORTABLE, , call)    \
    LEVELLED_HANDLER(name##_avx2, SIMD_AVX2, TARGET_AVX2, call) \
    static const struct meaning name[] = {{TYPE_NONE, {name##_portable, name##_avx2, name##_avx2}}, {0}};
#define LEVELLED_HANDLER(name, level, attributes, call)                           \
    attributes static void name(struct warp *warp, const struct op *op, u32 mask) \
    {                                                                             \
        const enum simd_level simd = level;                                       \
        call;                                                                     \
    }

#if defined(__x86_64__)
#include <immintrin.h>

/* Calls name_avx2 or name_portable. The functions for AVX2 do the same as the portable ones, further on. */
#define AT_LEVEL(simd, name, ...) ((simd) == SIMD_PORTABLE ? name##_portable(__VA_ARGS__) : name##_avx2(__VA_ARGS__))

TARGET_AVX2 static inline void split_halves_avx2(const u32 *pairs, float *low, float *high)
{
    const __m256i lows_first =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    for (unsigned lane = 0; lane < WARP_SIZE; lane += 8) {
        __m256i parted = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)(pairs + lane)), lows_first);
        parted = _mm256_permute4x64_epi64(parted, _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu_ps(low + lane, _mm256_cvtph_ps(_mm256_castsi256_si128(parted)));
        _mm256_storeu_ps(high + lane, _mm256_cvtph_ps(_mm256_extracti128_si256(parted, 1)));
    }
}

TARGET_AVX2 static inline void widen_halves_avx2(const u32 *pairs, float *to)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane += 4)
        _mm256_storeu_ps(to + 2 * lane, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(pairs + lane))));
}

TARGET_AVX2 static inline void join_halves_avx2(const float *low, const float *high, u32 *pairs)
{
    const __m256i canonical = _mm256_set1_epi16(CANONICAL_NAN_16), infinity = _mm256_set1_epi16(0x7c00);
    for (unsigned lane = 0; lane < WARP_SIZE; lane += 8) {
        __m128i lows = _mm256_cvtps_ph(_mm256_loadu_ps(low + lane), _MM_FROUND_TO_NEAREST_INT);
        __m128i highs = _mm256_cvtps_ph(_mm256_loadu_ps(high + lane), _MM_FROUND_TO_NEAREST_INT);
        __m256i joined = _mm256_set_m128i(_mm_unpackhi_epi16(lows, highs), _mm_unpacklo_epi16(lows, highs));
        __m256i is_nan = _mm256_cmpgt_epi16(joined & canonical, infinity);
        _mm256_storeu_si256((__m256i *)(pairs + lane), _mm256_blendv_epi8(joined, canonical, is_nan));
    }
}
#else
#define AT_LEVEL(simd, name, ...) ((void)(simd), name##_portable(__VA_ARGS__))
#endif

/* Makes floats of a slot's pairs: one for each lane's low half, and one for its high half. A NaN stays a NaN, but its
 * bits depend on the SIMD level. */
ALWAYS_INLINE void split_halves_portable(const u32 *restrict pairs, float *restrict low, float *restrict high)
{
    FOR_EACH_LANE(lane) {
        low[lane] = half_to_float(pairs[lane]);
        high[lane] = half_to_float(pairs[lane] >> 16);
    }
}

/* Makes 64 floats of a slot's pairs, in their order, which is quicker than splitting them. */
ALWAYS_INLINE void widen_halves_portable(const u32 *restrict pairs, float *restrict to)
{
    for (unsigned i = 0; i < 2 * WARP_SIZE; i++)
        to[i] = half_to_float(((const u16 *)pairs)[i]);
}

/* Rounds two floats for each lane to a slot of pairs. */
ALWAYS_INLINE void join_halves_portable(const float *low, const float *high, u32 *restrict pairs)
{
    FOR_EACH_LANE(lane)
        pairs[lane] = float_to_half(high[lane]) << 16 | float_to_half(low[lane]);
}
