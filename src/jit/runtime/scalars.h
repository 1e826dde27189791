/* Moves registers between their two forms: a scalar for compiled code, and 32 lanes in the frame for the interpreter.
 * These are inline so that their callers have them compiled for AVX2. */
#pragma once

#include "jit/runtime/context.h"

static const int32_t no_steps[WARP_SIZE];

/* The low word of what a lane holds: the base plus its step. */
ALWAYS_INLINE uint32_t low_word(uint64_t base, const int32_t *steps, unsigned lane)
{
    return (uint32_t)base + (uint32_t)steps[lane];
}

/* The high word of that sum, from 32-bit arithmetic, which vectorises. */
ALWAYS_INLINE uint32_t high_word(uint64_t base, const int32_t *steps, unsigned lane)
{
    uint32_t carry = low_word(base, steps, lane) < (uint32_t)steps[lane];
    return (uint32_t)(base >> 32) + (uint32_t)(steps[lane] >> 31) + carry;
}

/* Writes one register for the lanes whose word in `chosen` is all ones. */
ALWAYS_INLINE void spread_one(uint32_t *restrict to, uint64_t base, const int32_t *steps, unsigned slots,
                              const uint32_t *restrict chosen)
{
    FOR_EACH_LANE(lane)
        to[lane] ^= (to[lane] ^ low_word(base, steps, lane)) & chosen[lane];
    if (slots == 2)
        FOR_EACH_LANE(lane)
            to[WARP_SIZE + lane] ^= (to[WARP_SIZE + lane] ^ high_word(base, steps, lane)) & chosen[lane];
}

/* Writes scalars into the frame, for some lanes. */
ALWAYS_INLINE void spread_scalars(struct warp *warp, const scalar_list *scalars, uint32_t lanes)
{
    if (!scalars->count)
        return;
    const struct jit_warp *state = warp->engine_state;
    uint32_t chosen[WARP_SIZE];
    FOR_EACH_LANE(lane)
        chosen[lane] = lane_select(lanes, lane);
    FOR_EACH_ITEM(scalar, scalars) {
        const struct pattern *pattern = &scalar->pattern;
        uint64_t base = pattern_is_constant(*pattern) ? pattern->known : state->scalars[scalar->slot];
        /* With two calls, the compiler drops the steps from the second. */
        if (pattern->steps)
            spread_one(frame_slot(warp, scalar->slot), base, pattern->steps, pattern->slots, chosen);
        else
            spread_one(frame_slot(warp, scalar->slot), base, no_steps, pattern->slots, chosen);
    }
}

/* Sets bits in `strays` for each lane in which one register is not its base plus the lane's step. */
ALWAYS_INLINE void compare_one(uint32_t *restrict strays, const uint32_t *restrict from, uint64_t base,
                               const int32_t *steps, unsigned slots)
{
    FOR_EACH_LANE(lane)
        strays[lane] |= from[lane] ^ low_word(base, steps, lane);
    if (slots == 2)
        FOR_EACH_LANE(lane)
            strays[lane] |= from[WARP_SIZE + lane] ^ high_word(base, steps, lane);
}

/* A register's base, if one of its lanes has the pattern. */
ALWAYS_INLINE uint64_t base_from_lane(const uint32_t *from, struct pattern pattern, unsigned lane)
{
    uint64_t step = (uint64_t)(int64_t)pattern_step(pattern, lane);
    if (pattern.slots == 1)
        return (uint32_t)(from[lane] - step);
    return ((uint64_t)from[WARP_SIZE + lane] << 32 | from[lane]) - step;
}

/* Takes scalars from the frame. False unless the active lanes have the patterns that the code was made for. */
ALWAYS_INLINE bool collect_scalars(struct warp *warp, const scalar_list *scalars)
{
    if (!scalars->count)
        return true;
    struct jit_warp *state = warp->engine_state;
    unsigned first = lowest_bit(warp->active);
    uint32_t strays[WARP_SIZE] = {0};
    uint64_t wrong_bits = 0;
    FOR_EACH_ITEM(scalar, scalars) {
        const struct pattern *pattern = &scalar->pattern;
        const uint32_t *from = frame_slot(warp, scalar->slot);
        uint64_t base = base_from_lane(from, *pattern, first);
        state->scalars[scalar->slot] = base;
        wrong_bits |= (base ^ pattern->known) & low_bits(pattern->known_bits);
        if (pattern->steps)
            compare_one(strays, from, base, pattern->steps, pattern->slots);
        else
            compare_one(strays, from, base, no_steps, pattern->slots);
    }
    return !wrong_bits && !(warp->active & ~lanes_equal_to(strays, 0));
}
