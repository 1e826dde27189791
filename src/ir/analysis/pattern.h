/* Patterns: what is known about the values that the lanes of a warp hold in one register.
 *
 * With a pattern, each active lane holds one number, the base, plus a constant step of its own. A uniform value has no
 * steps, and %tid.x has the steps 0, 1, 2 and so on. The low bits of the base may be known too. */
#pragma once

#include "base/geometry.h"
#include "base/text.h"

/* A zeroed struct says that nothing is known. */
struct pattern {
    const int32_t *steps; /* by lane, from 0 for the first; null if all are 0. Equal steps have one address. */
    uint64_t known;       /* the base's low bits */
    uint32_t parameters;  /* if nothing else decides it: a bit for each of the first words of the parameters that do */
    uint8_t known_bits;   /* how many of those there are, or ALL_BITS_KNOWN */
    uint8_t slots;        /* of the value, 1 or 2; 0 if there is no pattern */
};

enum { ALL_BITS_KNOWN = 64 };

/* Owns the steps of patterns, so that they can be compared by their addresses. Start with only the arena set. */
struct step_table {
    struct arena *arena;
    struct text_map steps;
};

/* Whether all lanes hold the same value. */
static inline bool pattern_is_uniform(struct pattern pattern)
{
    return pattern.slots && !pattern.steps;
}

/* Whether each lane's value is known, though the lanes may differ. */
static inline bool pattern_is_constant(struct pattern pattern)
{
    return pattern.known_bits == ALL_BITS_KNOWN;
}

/* Whether all lanes hold the same value, and that is known. */
static inline bool pattern_is_number(struct pattern pattern)
{
    return pattern_is_constant(pattern) && !pattern.steps;
}

/* What a lane holds beyond the base. */
static inline int32_t pattern_step(struct pattern pattern, unsigned lane)
{
    return pattern.steps ? pattern.steps[lane] : 0;
}

/* Whether the lanes differ only in so many low bits, all of which are known of the base. */
static inline bool pattern_varies_only_within(struct pattern pattern, int bits)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        if ((pattern.known & low_bits(bits)) + (uint64_t)(int64_t)pattern_step(pattern, lane) > low_bits(bits))
            return false;
    return true;
}

/* The pattern of a number that all lanes hold. A value of more than two slots has none. */
struct pattern pattern_of_number(uint64_t bits, unsigned slots);

/* The pattern of some sample values, with no more known of its base than the lowest `known_bits`. There is none if the
 * values lie too far apart. */
struct pattern pattern_of_values(struct step_table *table, const uint64_t values[WARP_SIZE], unsigned slots,
                                 unsigned known_bits);

/* Gives values that fit a pattern, and lie far from where a 32-bit number wraps round. */
void pattern_sample_values(struct pattern pattern, uint64_t values[WARP_SIZE]);

/* What an operand of that many slots sees of a register that has a pattern. */
struct pattern pattern_narrow(struct pattern pattern, unsigned slots);

/* The pattern of a value that has either of two patterns. */
struct pattern pattern_merge(struct pattern a, struct pattern b);
