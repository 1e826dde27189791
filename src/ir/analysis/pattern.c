#include "ir/analysis/pattern.h"

#include "ir/types.h"

/* With these limits, a sample's bit 30 is its highest, and no step carries past it. */
enum { MOST_KNOWN_BITS = 16, LARGEST_STEP = 1 << 28, SAMPLE_BASE = 1 << 30 };

/* The same pattern, with that many bits of its base known. */
static struct pattern with_known_bits(struct pattern pattern, unsigned bits)
{
    unsigned width = 32U * pattern.slots;
    pattern.known_bits = (uint8_t)(bits >= width ? ALL_BITS_KNOWN : MIN(bits, MOST_KNOWN_BITS));
    pattern.known &= low_bits(MIN(pattern.known_bits, width));
    return pattern;
}

struct pattern pattern_of_number(uint64_t bits, unsigned slots)
{
    if (slots > 2)
        return (struct pattern){0};
    return with_known_bits((struct pattern){.known = bits, .slots = (uint8_t)slots}, ALL_BITS_KNOWN);
}

/* The table's copy of some steps. */
static const int32_t *intern_steps(struct step_table *table, const int32_t steps[WARP_SIZE])
{
    size_t bytes = WARP_SIZE * sizeof steps[0];
    int32_t *kept = text_map_find(&table->steps, (struct text){(const char *)steps, bytes});
    if (kept)
        return kept;
    kept = arena_copy(table->arena, steps, bytes);
    text_map_put(&table->steps, table->arena, (struct text){(const char *)kept, bytes}, kept);
    return kept;
}

struct pattern pattern_of_values(struct step_table *table, const uint64_t values[WARP_SIZE], unsigned slots,
                                 unsigned known_bits)
{
    int32_t steps[WARP_SIZE];
    bool has_steps = false;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        int64_t step = (int64_t)type_extend(slots == 1 ? TYPE_s32 : TYPE_s64, values[lane] - values[0]);
        if (step <= -LARGEST_STEP || step >= LARGEST_STEP)
            return (struct pattern){0};
        steps[lane] = (int32_t)step;
        has_steps |= step != 0;
    }
    struct pattern pattern = {
        .steps = has_steps ? intern_steps(table, steps) : NULL, .known = values[0], .slots = (uint8_t)slots};
    return with_known_bits(pattern, known_bits);
}

void pattern_sample_values(struct pattern pattern, uint64_t values[WARP_SIZE])
{
    uint64_t base = pattern.known + (pattern_is_constant(pattern) ? 0 : SAMPLE_BASE);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        values[lane] = (base + (uint64_t)(int64_t)pattern_step(pattern, lane)) & low_bits(UINT64_C(32) * pattern.slots);
}

struct pattern pattern_narrow(struct pattern pattern, unsigned slots)
{
    if (slots > pattern.slots)
        return (struct pattern){0};
    pattern.slots = (uint8_t)slots;
    return with_known_bits(pattern, pattern.known_bits);
}

struct pattern pattern_merge(struct pattern a, struct pattern b)
{
    if (!a.slots || a.slots != b.slots || a.steps != b.steps)
        return (struct pattern){0};
    if (a.parameters != b.parameters)
        a.parameters = 0;
    unsigned agreeing = a.known == b.known ? ALL_BITS_KNOWN : lowest_bit(a.known ^ b.known);
    return with_known_bits(a, MIN(agreeing, MIN(a.known_bits, b.known_bits)));
}
