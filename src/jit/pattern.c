#include "jit/plan.h"

/* With these limits, a sample's bit 30 is its highest, and no step carries past it. */
enum { MOST_KNOWN_BITS = 16, LARGEST_STEP = 1 << 28, SAMPLE_BASE = 1 << 30 };

static struct pattern knowing(struct pattern pattern, unsigned bits)
{
    pattern.known_bits = (uint8_t)(bits >= 32U * pattern.slots ? ALL_BITS_KNOWN : MIN(bits, MOST_KNOWN_BITS));
    pattern.known &= low_bits(MIN(pattern.known_bits, 32U * pattern.slots));
    return pattern;
}

struct pattern pattern_constant(uint64_t bits, unsigned slots)
{
    return slots > 2 ? (struct pattern){0} : knowing((struct pattern){NULL, bits, 0, (uint8_t)slots}, ALL_BITS_KNOWN);
}

struct pattern pattern_of(struct plan *plan, const uint64_t values[WARP_SIZE], unsigned slots, unsigned known_bits)
{
    int32_t steps[WARP_SIZE], any = 0;
    FOR_EACH_LANE(lane) {
        int64_t step = (int64_t)type_extend(slots == 1 ? TYPE_s32 : TYPE_s64, values[lane] - values[0]);
        if (step <= -LARGEST_STEP || step >= LARGEST_STEP)
            return (struct pattern){0};
        any |= steps[lane] = (int32_t)step;
    }
    int32_t *kept = any ? text_map_find(&plan->all_steps, (struct text){(char *)steps, sizeof steps}) : NULL;
    if (any && !kept) {
        kept = arena_copy(&plan->arena, steps, sizeof steps);
        text_map_put(&plan->all_steps, &plan->arena, (struct text){(char *)kept, sizeof steps}, kept);
    }
    return knowing((struct pattern){kept, values[0], 0, (uint8_t)slots}, known_bits);
}

void pattern_sample(struct pattern pattern, uint64_t values[WARP_SIZE])
{
    uint64_t base = pattern.known + (pattern_is_constant(pattern) ? 0 : SAMPLE_BASE);
    FOR_EACH_LANE(lane)
        values[lane] = (base + (uint64_t)(int64_t)pattern_step(pattern, lane)) & low_bits(UINT64_C(32) * pattern.slots);
}

struct pattern pattern_narrowed(struct pattern pattern, unsigned slots)
{
    if (slots > pattern.slots)
        return (struct pattern){0};
    pattern.slots = (uint8_t)slots;
    return knowing(pattern, pattern.known_bits);
}

struct pattern pattern_merged(struct pattern a, struct pattern b)
{
    if (!a.slots || a.slots != b.slots || a.steps != b.steps)
        return (struct pattern){0};
    unsigned agreeing = a.known == b.known ? ALL_BITS_KNOWN : lowest_bit(a.known ^ b.known);
    return knowing(a, MIN(agreeing, MIN(a.known_bits, b.known_bits)));
}
