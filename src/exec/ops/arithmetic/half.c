/* Vector loops for the common forms of f16 and bf16. The rest are in float.c and convert.c.
 *
 * A float has more than twice the bits of either, so sums and products survive being rounded to one first. */
#include "exec/ops/lanes/half_pairs.h"

/* The product is exact. An inexact sum is rounded to odd, as in fused_for_narrowing. */
ALWAYS_INLINE float fused_for_half(float a, float b, float c)
{
    float product = a * b, sum = product + c, c_part = sum - product;
    float lost = (product - (sum - c_part)) + (c - c_part);
    u32 bits = bits_of_float(sum), towards_zero = (bits ^ bits_of_float(lost)) >> 31;
    return float_of_bits(fabsf(lost) > 0 ? (bits - towards_zero) | 1 : bits);
}

/* A product of two of these may be beyond a float's range, so the same is done in doubles. */
ALWAYS_INLINE float fused_for_bfloat(double a, double b, double c)
{
    double product = a * b, sum = product + c, c_part = sum - product;
    float nearest = (float)sum;
    double lost = (sum - nearest) + ((product - (sum - c_part)) + (c - c_part));
    /* Only its sign matters, which must survive the narrowing. */
    float direction = (float)(lost * 0x1p200);
    u32 bits = bits_of_float(nearest), towards_zero = (bits ^ bits_of_float(direction)) >> 31;
    return float_of_bits(fabsf(direction) > 0 ? (bits - towards_zero) | 1 : bits);
}

/* A NaN loses to a number, and -0 is less than +0. */
ALWAYS_INLINE float lesser(float a, float b)
{
    return isnan(a) | (b < a) | ((b == a) & ((s32)bits_of_float(b) < 0)) ? b : a;
}

enum format { HALF, BFLOAT };

/* A register as one plane of floats, and another for its upper half. */
ALWAYS_INLINE void split(enum format format, const u32 *slot, float (*planes)[WARP_SIZE], enum simd_level simd)
{
    if (format == HALF)
        AT_LEVEL(simd, split_halves, slot, planes[0], planes[1]);
    else
        FOR_EACH_LANE(lane) {
            planes[0][lane] = bfloat_to_float(slot[lane]);
            planes[1][lane] = float_of_bits(slot[lane] & 0xffff0000);
        }
}

/* Rounds one or two planes of floats into the result. `high` is null for a type that is not packed. */
ALWAYS_INLINE void write_result(struct warp *warp, const struct op *op, u32 mask, enum format format, const float *low,
                                const float *high, enum simd_level simd)
{
    static const float zeros[WARP_SIZE];
    u32 result[WARP_SIZE];
    if (format == HALF)
        AT_LEVEL(simd, join_halves, low, high ?: zeros, result);
    else
        FOR_EACH_LANE(lane)
            result[lane] = (high ? float_to_bfloat(high[lane]) << 16 : 0) | float_to_bfloat(low[lane]);
    write_slots(output(warp, op, 0), result, 1, mask);
}

/* A meaning that computes in floats on 1 or 2 elements of each register. */
#define ELEMENTWISE(name, format, elements, inputs, expression)                                             \
    ALWAYS_INLINE void name##_lanes(struct warp *warp, const struct op *op, u32 mask, enum simd_level simd) \
    {                                                                                                       \
        float in[inputs][2][WARP_SIZE], out[2][WARP_SIZE];                                                  \
        for (unsigned i = 0; i < (inputs); i++)                                                             \
            split(format, input(warp, op, i), in[i], simd);                                                 \
        for (unsigned i = 0; i < (elements); i++)                                                           \
            FOR_EACH_LANE(lane) {                                                                           \
                __attribute__((unused)) float a = in[0][i][lane], b = in[(inputs) > 1][i][lane],            \
                                              c = in[(inputs)-1][i][lane];                                  \
                out[i][lane] = expression;                                                                  \
            }                                                                                               \
        write_result(warp, op, mask, format, out[0], (elements) > 1 ? out[1] : NULL, simd);                 \
    }                                                                                                       \
    LEVELLED_MEANING(name, name##_lanes(warp, op, mask, simd))

/* The expression is in the floats a, b and c. Defines `name`, and `name_pair` for the packed type. */
#define NARROW_MEANINGS(name, format, inputs, expression) \
    ELEMENTWISE(name, format, 1, inputs, expression) ELEMENTWISE(name##_pair, format, 2, inputs, expression)
#define BOTH_MEANINGS(name, inputs, expression) \
    NARROW_MEANINGS(name##_half, HALF, inputs, expression) NARROW_MEANINGS(name##_bfloat, BFLOAT, inputs, expression)

BOTH_MEANINGS(add, 2, a + b)
BOTH_MEANINGS(subtract, 2, a - b)
BOTH_MEANINGS(multiply, 2, (a * b))
BOTH_MEANINGS(minimum, 2, lesser(a, b))
BOTH_MEANINGS(maximum, 2, -lesser(-a, -b))
BOTH_MEANINGS(negate, 1, -a)
BOTH_MEANINGS(absolute, 1, fabsf(a))
NARROW_MEANINGS(fuse_half, HALF, 3, fused_for_half(a, b, c))
NARROW_MEANINGS(fuse_bfloat, BFLOAT, 3, fused_for_bfloat(a, b, c))

/* Converts a half to f32. */
ALWAYS_INLINE void widen(struct warp *warp, const struct op *op, u32 mask, enum format format, enum simd_level simd)
{
    float planes[2][WARP_SIZE];
    u32 result[WARP_SIZE];
    split(format, input(warp, op, 0), planes, simd);
    FOR_EACH_LANE(lane)
        put_float(result, lane, planes[0][lane]);
    write_slots(output(warp, op, 0), result, 1, mask);
}

/* Converts f32 to a half, or two of them to a pair, of which the first input becomes the upper half. */
ALWAYS_INLINE void narrow(struct warp *warp, const struct op *op, u32 mask, enum format format, enum simd_level simd)
{
    const float *first = (const float *)input(warp, op, 0);
    if (op->in_count == 1)
        write_result(warp, op, mask, format, first, NULL, simd);
    else
        write_result(warp, op, mask, format, (const float *)input(warp, op, 1), first, simd);
}

LEVELLED_MEANING(from_half, widen(warp, op, mask, HALF, simd))
LEVELLED_MEANING(from_bfloat, widen(warp, op, mask, BFLOAT, simd))
LEVELLED_MEANING(to_half, narrow(warp, op, mask, HALF, simd))
LEVELLED_MEANING(to_bfloat, narrow(warp, op, mask, BFLOAT, simd))

/* tf32 drops the low 13 bits of an f32, and a tie goes away from zero. */
LANEWISE(to_tf32, u32, 1, u32, u32, u32, (isnan(float_of_bits(a)) ? CANONICAL_NAN_F32 : a + 0x1000) & 0xffffe000)
static const struct meaning to_tf32[] = {{TYPE_NONE, {to_tf32_0, to_tf32_1, to_tf32_2}}, {0}};

/* A conversion's result may have a register of 64 bits, which these do not fill. */
static bool has_one_slot(const struct op *op)
{
    return results_fit(op, 1);
}

// clang-format off
#define ROWS_OF(opcode, name, type, inlines) \
    {opcode, name, OF(type), .only = MODIFIERS(MOD_rn), .may_inline = (inlines)}, \
    {opcode, name##_pair, OF(type##x2), .only = MODIFIERS(MOD_rn), .may_inline = (inlines)}
#define ROWS(opcode, name) ROWS_OF(opcode, name##_half, f16, true), ROWS_OF(opcode, name##_bfloat, bf16, true)
// clang-format on

const struct meaning_row half_meanings[] = {
    ROWS(OP_add, add),
    ROWS(OP_subtract, subtract),
    ROWS(OP_multiply, multiply),
    ROWS_OF(OP_fma, fuse_half, f16, true),
    ROWS_OF(OP_fma, fuse_bfloat, bf16, false),
    ROWS(OP_minimum, minimum),
    ROWS(OP_maximum, maximum),
    ROWS(OP_negate, negate),
    ROWS(OP_absolute, absolute),
    {OP_convert, from_half, OF(f32), OF(f16), .only = NO_MODIFIERS, .when = has_one_slot, .may_inline = true},
    {OP_convert, from_bfloat, OF(f32), OF(bf16), .only = NO_MODIFIERS, .when = has_one_slot, .may_inline = true},
    {OP_convert, to_half, OF(f16) | OF(f16x2), OF(f32), .with = MOD_rn, .only = NO_MODIFIERS, .when = has_one_slot,
     .may_inline = true},
    {OP_convert, to_bfloat, OF(bf16) | OF(bf16x2), OF(f32), .with = MOD_rn, .only = NO_MODIFIERS, .when = has_one_slot,
     .may_inline = true},
    {OP_convert, to_tf32, OF(tf32), OF(f32), .with = MOD_rna, .only = NO_MODIFIERS},
    {0},
};
