/* Integer arithmetic, carry chains and dot products. Signed arithmetic wraps: the build passes -fwrapv. */
#include "exec/ops/lanes/lanes.h"

#define SHORTS(X, ...) X(u16, __VA_ARGS__) X(s16, __VA_ARGS__)
#define NARROW(X, ...) SHORTS(X, __VA_ARGS__) X(u32, __VA_ARGS__) X(s32, __VA_ARGS__)
/* Shapes whose result, and addend, are twice as wide as the factors. */
#define WIDENING(T, name, expression) LANEWISE(name##_##T, wide_##T, 2, T, T, T, expression)
#define WIDENING_SUM(T, name, expression) LANEWISE(name##_##T, wide_##T, 3, T, T, wide_##T, expression)

// clang-format off
#define WIDE_PRODUCT(a, b) \
    (_Generic(a, s16: (wide_s16)(a), u16: (wide_u16)(a), s32: (wide_s32)(a), u32: (wide_u32)(a), \
                 s64: (wide_s64)(a), u64: (wide_u64)(a)) * (b))
// clang-format on

MEANING(add, INTEGERS, BINARY, a + b)
MEANING(subtract, INTEGERS, BINARY, a - b)
MEANING(multiply, INTEGERS, BINARY, (a * b))
MEANING(multiply_high, INTEGERS, BINARY, WIDE_PRODUCT(a, b) >> 8 * sizeof a)
MEANING(multiply_wide, SHORTS, WIDENING, WIDE_PRODUCT(a, b))
MEANING(multiply_add, INTEGERS, TERNARY, (a * b + c))
MEANING(multiply_add_wide, NARROW, WIDENING_SUM, WIDE_PRODUCT(a, b) + c)
MEANING(minimum, INTEGERS, BINARY, a < b ? a : b)
MEANING(maximum, INTEGERS, BINARY, a > b ? a : b)
MEANING(negate, SIGNED, UNARY, -a)
MEANING(absolute, SIGNED, UNARY, a < 0 ? -a : a)

HALVES_MEANING(add_64, 2, a + b, A_HIGH + B_HIGH + (a + b < a))
HALVES_MEANING(subtract_64, 2, a - b, A_HIGH - B_HIGH - (a < b))
HALVES_MEANING(multiply_wide_signed, 2, (a * b), (u32)(WIDE_PRODUCT((s32)a, (s32)b) >> 32))
HALVES_MEANING(multiply_wide_unsigned, 2, (a * b), (u32)(WIDE_PRODUCT(a, b) >> 32))

/* The ISA leaves division by zero to the machine; here it gives all ones. Dividing by -1 is a negation, which the
 * host's divide would trap on. */
#define IS_MINUS_ONE(value) ((value) < 1 && (value) + 1 == 0)
/* Hosts have no vector division of integers, but that of doubles truncates to the same for up to 32 bits. */
#define QUOTIENT(a, b) (sizeof(a) > 4 ? (a) / (b) : (__typeof__(a))((double)(a) / (double)(b)))
#define SAFE_QUOTIENT(a, b) (IS_MINUS_ONE(b) ? -(a) : QUOTIENT(a, b))
#define SAFE_REMAINDER(a, b) (IS_MINUS_ONE(b) ? 0 : (a)-QUOTIENT(a, b) * (b))
MEANING(divide, INTEGERS, BINARY, b == 0 ? ~b : SAFE_QUOTIENT(a, b))
MEANING(modulo, INTEGERS, BINARY, b == 0 ? ~b : SAFE_REMAINDER(a, b))

#define LONGS(X, ...) X(u32, __VA_ARGS__) X(s32, __VA_ARGS__)
MEANING(multiply_24_low, LONGS, BINARY, (a << 8 >> 8) * (b << 8 >> 8))
MEANING(multiply_add_24_low, LONGS, TERNARY, (a << 8 >> 8) * (b << 8 >> 8) + c)

/* An integer's exact value, from its raw bits. */
static wide_s64 value_of(enum ptx_type type, u64 bits)
{
    return type_is_signed(type) ? (wide_s64)(s64)type_extend(type, bits) : (wide_s64)type_extend(type, bits);
}

/* Clamps a value to s32, if the operation has MOD_sat. */
static u64 saturated(const struct op *op, wide_s64 value)
{
    return (u64)(op_has(op, MOD_sat) ? MAX(INT32_MIN, MIN(INT32_MAX, value)) : value);
}

/* The high half of a product, if the operation asks for that, or else the low half. */
static u64 product_half(const struct op *op, u64 a, u64 b)
{
    wide_s64 product = value_of(op->type, a) * value_of(op->type, b);
    bool is_high = op->opcode == OP_multiply_add_high || op_has(op, MOD_hi);
    return (u64)(is_high ? product >> type_bits(op->type) : product);
}

/* The top 32 bits of the 48 that factors of 24 bits give. */
static u64 high_product_24(const struct op *op, u64 a, u64 b)
{
    wide_s64 product = (value_of(op->type, a << 8) >> 8) * (value_of(op->type, b << 8) >> 8);
    return (u64)(product >> 16);
}

static u64 sum(const struct op *op, u64 a, u64 b)
{
    return saturated(op, value_of(op->type, a) + value_of(op->type, b));
}

static u64 distance(const struct op *op, u64 a, u64 b)
{
    return value_of(op->type, a) < value_of(op->type, b) ? b - a : a - b;
}

GENERAL_MEANING(add_saturating, sum(op, a, b))
GENERAL_MEANING(subtract_saturating, saturated(op, value_of(op->type, a) - value_of(op->type, b)))
GENERAL_MEANING(multiply_add_high, sum(op, product_half(op, a, b), c))
GENERAL_MEANING(multiply_24_high, high_product_24(op, a, b))
GENERAL_MEANING(multiply_add_24_high, sum(op, high_product_24(op, a, b), c))
GENERAL_MEANING(add_distance, c + distance(op, a, b))

static u64 add_with_carry(const struct op *op, u64 a, u64 b, u64 carry, u64 *carry_out)
{
    u64 keep = low_bits(type_bits(op->type));
    wide_u64 total = (wide_u64)(a & keep) + (b & keep) + carry;
    *carry_out = (u64)(total >> type_bits(op->type));
    return (u64)total;
}

GENERAL_MEANING(add_carrying, add_with_carry(op, a, b, c & 1, &second))
/* As in the hardware, the flag after a subtraction is the carry of a + ~b + 1: set when nothing was borrowed. The ISA
 * does not say so, but nvcc's 128-bit division reads that flag with addc. */
GENERAL_MEANING(subtract_borrowing, add_with_carry(op, a, ~b, op->in_count > 2 ? c & 1 : 1, &second))
GENERAL_MEANING(multiply_add_carrying, add_with_carry(op, product_half(op, a, b), c, e & 1, &second))

/* The sum, the minimum or the maximum of each pair of elements, as the opcode says. */
static u64 each_element(const struct op *op, u64 a, u64 b)
{
    enum ptx_type element = ptx_types[op->type].element;
    u64 packed = 0;
    for (unsigned i = 0; i < type_elements(op->type); i++) {
        wide_s64 x = value_of(element, element_bits(op->type, a, i));
        wide_s64 y = value_of(element, element_bits(op->type, b, i));
        wide_s64 result = x + y;
        if (op->opcode != OP_add)
            result = op->opcode == OP_minimum ? MIN(x, y) : MAX(x, y);
        if (op_has(op, MOD_relu))
            result = MAX(result, 0);
        packed |= ((u64)result & low_bits(type_bits(element))) << i * type_bits(element);
    }
    return packed;
}

GENERAL_MEANING(by_elements, each_element(op, a, b))

/* One of the pieces of a word, each of so many bits. `sign` is the top one of those if they are signed, and else 0. */
ALWAYS_INLINE u32 piece_of(u32 word, unsigned index, unsigned bits, u32 sign)
{
    return ((word >> index * bits & (u32)low_bits(bits)) ^ sign) - sign;
}

/* Gives c plus `terms` pieces of a, each times one byte of b. */
ALWAYS_INLINE void add_dot_product(struct warp *warp, const struct op *op, u32 mask, unsigned terms)
{
    const u32 *a = input(warp, op, 0), *b = input(warp, op, 1);
    unsigned bits = 32 / terms;
    unsigned unused_bits = op_has(op, MOD_hi) ? 16 : 0;
    u32 sign_of_a = type_is_signed(op->type) ? (u32)bit_at(bits - 1) : 0;
    u32 sign_of_b = type_is_signed(op->last_type) ? 0x80 : 0;
    u32 sums[WARP_SIZE];
    copy_slot(sums, input(warp, op, 2));
    FOR_EACH_LANE(lane)
        for (unsigned i = 0; i < terms; i++)
            sums[lane] += piece_of(a[lane], i, bits, sign_of_a) * piece_of(b[lane] >> unused_bits, i, 8, sign_of_b);
    write_slots(output(warp, op, 0), sums, 1, mask);
}

ALWAYS_INLINE void dot_4_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    add_dot_product(warp, op, mask, 4);
}
SIMD_MEANING(dot_4)

ALWAYS_INLINE void dot_2_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    add_dot_product(warp, op, mask, 2);
}
SIMD_MEANING(dot_2)

#define OF_PAIRS (OF(u16x2) | OF(s16x2))

const struct meaning_row integer_meanings[] = {
    {OP_add, by_elements, OF_PAIRS},
    {OP_add, add_saturating, OF(s32), .with = MOD_sat},
    {OP_add, add_carrying, .with = MOD_cc},
    {OP_add, add_64, OF_64_BITS, .only = NO_MODIFIERS, .may_inline = true},
    {OP_add, add, .only = NO_MODIFIERS, .may_inline = true},
    {OP_add_with_carry, add_carrying},
    {OP_subtract, subtract_saturating, OF(s32), .with = MOD_sat},
    {OP_subtract, subtract_borrowing, .with = MOD_cc},
    {OP_subtract, subtract_64, OF_64_BITS, .only = NO_MODIFIERS, .may_inline = true},
    {OP_subtract, subtract, .only = NO_MODIFIERS, .may_inline = true},
    {OP_subtract_with_carry, subtract_borrowing},
    {OP_multiply, multiply_wide_signed, OF(s32), .with = MOD_wide, .may_inline = true},
    {OP_multiply, multiply_wide_unsigned, OF(u32), .with = MOD_wide, .may_inline = true},
    {OP_multiply, multiply_wide, .with = MOD_wide, .may_inline = true},
    {OP_multiply, multiply, .only = MODIFIERS(MOD_lo), .may_inline = true},
    {OP_multiply_high, multiply_high, .only = MODIFIERS(MOD_hi), .may_inline = true},
    {OP_multiply_add, multiply_add_carrying, .with = MOD_cc},
    {OP_multiply_add, multiply_add_wide, .with = MOD_wide, .may_inline = true},
    {OP_multiply_add, multiply_add, .only = MODIFIERS(MOD_lo), .may_inline = true},
    {OP_multiply_add_high, multiply_add_carrying, .with = MOD_cc},
    {OP_multiply_add_high, multiply_add_high},
    {OP_multiply_add_with_carry, multiply_add_carrying},
    {OP_multiply_24, multiply_24_high, .with = MOD_hi},
    {OP_multiply_24, multiply_24_low},
    {OP_multiply_add_24, multiply_add_24_high, .with = MOD_hi},
    {OP_multiply_add_24, multiply_add_24_low},
    {OP_add_distance, add_distance},
    {OP_divide, divide, .may_inline = true},
    {OP_remainder, modulo, .may_inline = true},
    {OP_absolute, absolute, .only = NO_MODIFIERS, .may_inline = true},
    {OP_negate, negate, .only = NO_MODIFIERS, .may_inline = true},
    {OP_minimum, minimum, OF_INTEGERS, .only = NO_MODIFIERS, .may_inline = true},
    {OP_minimum, by_elements, OF(s32) | OF_PAIRS},
    {OP_maximum, maximum, OF_INTEGERS, .only = NO_MODIFIERS, .may_inline = true},
    {OP_maximum, by_elements, OF(s32) | OF_PAIRS},
    {OP_dot_4, dot_4, .may_inline = true},
    {OP_dot_2, dot_2},
    {0},
};
