/* An SM's wheel, on which its warps wait for the cycles in which they should be looked at again. A warp is on it at
 * most once, and for less than a whole turn. So a byte for each warp holds its cycle, and a cycle finds its warps by
 * comparing all the bytes at once. That takes one line of the host's cache for 64 warps. */
#pragma once

#include "gpu/sm/sm.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

_Static_assert(CLOCK_LONGEST_SLEEP_CYCLES <= UINT8_MAX, "a byte tells apart the cycles that a warp may wait for");

/* Puts a warp on the wheel, for a cycle in which its SM will tick. */
static inline void wheel_add(struct sm *sm, const struct resident_warp *warp, uint64_t cycle)
{
    INVARIANT(!bitset_has(sm->on_wheel, warp->set_member));
    sm->wheel_cycles[warp->set_member] = (uint8_t)cycle;
    bitset_add(sm->on_wheel, warp->set_member);
}

/* One word of the set of the warps on the wheel whose cycle this is. */
static inline uint64_t wheel_due(const struct sm *sm, size_t word, uint64_t cycle)
{
    const uint8_t *cycles = &sm->wheel_cycles[64 * word];
    uint64_t matches = 0;
#if defined(__SSE2__)
    for (size_t first = 0; first < 64; first += sizeof(__m128i)) {
        __m128i equal = _mm_cmpeq_epi8(_mm_load_si128((const __m128i *)&cycles[first]), _mm_set1_epi8((char)cycle));
        matches |= (uint64_t)(uint32_t)_mm_movemask_epi8(equal) << first;
    }
#else
    for (size_t member = 0; member < 64; member++)
        matches |= (uint64_t)(cycles[member] == (uint8_t)cycle) << member;
#endif
    return matches & sm->on_wheel[word];
}
