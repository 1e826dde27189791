/* Slots and masks, the two shapes in which a warp's lanes are handled all at once. A slot is one 32-bit word for each
 * lane. A mask has one bit for each lane, with lane 0 lowest. */
#pragma once

#include "base/geometry.h"
#include "base/util.h"

#define ALL_LANES UINT32_MAX
#define FOR_EACH_LANE(lane) for (unsigned lane = 0; lane < WARP_SIZE; lane++)

/* A function that is marked with one of these is compiled for those vector instructions, whatever the build's flags. */
#if defined(__x86_64__)
#include <emmintrin.h>
#define TARGET_AVX2 __attribute__((target("avx2,f16c,fma,bmi,bmi2,lzcnt,popcnt")))
#define TARGET_AVX512 __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx2,f16c,fma,bmi,bmi2,lzcnt,popcnt")))
#else
#define TARGET_AVX2
#define TARGET_AVX512
#endif

/* A piece is eight neighbouring lanes. They often reach consecutive addresses, as a row of a tile does. */
enum { PIECE_LANES = 8, PIECES = WARP_SIZE / PIECE_LANES };

enum { HOST_LINE_BYTES = 64 };

/* Each lane's bit. It is a table, because not every instruction set can shift each element of a vector by a different
 * amount. */
#define EIGHT_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n), 16U << (n), 32U << (n), 64U << (n), 128U << (n)
static const uint32_t lane_bits[WARP_SIZE] = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16), EIGHT_BITS(24)};

/* Copies a slot. memcpy may store in narrower pieces than the next instruction loads, which stalls that load. */
ALWAYS_INLINE void copy_slot(uint32_t *restrict to, const uint32_t *restrict from)
{
    FOR_EACH_LANE(lane)
        to[lane] = from[lane];
}

/* All ones if the lane is in the mask, and else 0. */
ALWAYS_INLINE uint32_t lane_select(uint32_t mask, unsigned lane)
{
    return mask & lane_bits[lane] ? UINT32_MAX : 0;
}

/* The mask of the lanes whose word in the slot is `value`. */
ALWAYS_INLINE uint32_t lanes_equal_to(const uint32_t *slot, uint32_t value)
{
    uint32_t lanes = 0;
#if defined(__x86_64__)
    /* No compiler finds this in the loop below, which takes three times as long. */
    for (unsigned first = 0; first < WARP_SIZE; first += 16) {
        __m128i equal[4];
        for (unsigned i = 0; i < 4; i++)
            equal[i] =
                _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)(slot + first) + i), _mm_set1_epi32((int)value));
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3]));
        lanes |= (uint32_t)_mm_movemask_epi8(bytes) << first;
    }
#else
    FOR_EACH_LANE(lane)
        lanes |= lane_bits[lane] & (slot[lane] == value ? UINT32_MAX : 0);
#endif
    return lanes;
}
