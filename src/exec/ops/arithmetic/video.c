/* The video instructions: scalar ones, on a byte, a half or a word, and SIMD ones, on two halves or four bytes. */
#include "exec/ops/lanes/lanes.h"

/* What an opcode does with one piece of each input. */
typedef wide_s64 piece_function(const struct op *op, s64 a, s64 b);

static const struct video_selector *selector_of(const struct op *op, unsigned operand)
{
    return (const struct video_selector *)op->detail + operand;
}

/* vset names only the types of its sources, and its result is unsigned. */
static bool is_signed(const struct op *op, unsigned operand)
{
    bool has_two_types = op->middle_types[1] == TYPE_NONE;
    if (operand == SELECT_D)
        return !has_two_types && type_is_signed(op->type);
    if (operand == SELECT_B)
        return type_is_signed(op->last_type);
    return type_is_signed(has_two_types ? op->type : op->middle_types[0]);
}

static s64 extended(u64 value, unsigned bits, bool has_sign)
{
    return has_sign ? (s64)(value << (64 - bits)) >> (64 - bits) : (s64)(value & low_bits(bits));
}

static wide_s64 saturated(const struct op *op, wide_s64 value, unsigned bits, bool has_sign)
{
    s64 most = (s64)low_bits(bits - has_sign), least = has_sign ? -most - 1 : 0;
    return op_has(op, MOD_sat) ? MAX(least, MIN(value, most)) : value;
}

/* The value of the byte, the half or the word of an input that its selector names. */
static s64 part_of(const struct op *op, unsigned operand, u64 value)
{
    const struct video_selector *part = selector_of(op, operand);
    return extended(value >> part->pieces[0] * part->bits, part->bits ? part->bits : 32, is_signed(op, operand));
}

/* `into`, with so many bits of a piece put in at `shift`. */
static u64 merged(u64 into, u64 piece, unsigned shift, unsigned bits)
{
    return into ^ ((into ^ piece << shift) & low_bits(bits) << shift);
}

/* A scalar video operation. Its result is combined with c, or merged into c. */
static u64 one_piece(const struct op *op, u64 a, u64 b, u64 c, piece_function *function)
{
    const struct video_selector *target = selector_of(op, SELECT_D);
    bool has_sign = is_signed(op, SELECT_D);
    wide_s64 other = extended(c, 32, has_sign);
    wide_s64 value = saturated(op, function(op, part_of(op, SELECT_A, a), part_of(op, SELECT_B, b)),
                               target->bits ? target->bits : 32, has_sign);
    if (op_has(op, MOD_add))
        value += other;
    else if (op_has(op, MOD_min))
        value = MIN(value, other);
    else if (op_has(op, MOD_max))
        value = MAX(value, other);
    return target->bits ? merged(c, (u64)value, target->pieces[0] * target->bits, target->bits) : (u64)value;
}

/* A video operation on pieces of so many bits. The results that are wanted are added to c, or merged into c. */
static u64 each_piece(const struct op *op, u64 a, u64 b, u64 c, unsigned bits, piece_function *function)
{
    const struct video_selector *targets = selector_of(op, SELECT_D), *from_a = selector_of(op, SELECT_A),
                                *from_b = selector_of(op, SELECT_B);
    unsigned count = 32 / bits, wanted = targets->bits ? 0 : (unsigned)low_bits(count);
    for (unsigned i = 0; i < targets->count; i++)
        wanted |= 1U << targets->pieces[i];
    u64 both = b << 32 | a;
    FOR_EACH_BIT(i, wanted) {
        s64 x = extended(both >> (from_a->bits ? from_a->pieces[i] : i) * bits, bits, is_signed(op, SELECT_A));
        s64 y = extended(both >> (from_b->bits ? from_b->pieces[i] : count + i) * bits, bits, is_signed(op, SELECT_B));
        u64 piece = (u64)saturated(op, function(op, x, y), bits, is_signed(op, SELECT_D));
        c = op_has(op, MOD_add) ? c + piece : merged(c, piece, i * bits, bits);
    }
    return c;
}

static u64 multiply_add_parts(const struct op *op, u64 a, u64 b, u64 c)
{
    bool negates_product = selector_of(op, SELECT_A)->minus != selector_of(op, SELECT_B)->minus;
    bool negates_c = selector_of(op, SELECT_C)->minus;
    bool has_sign = is_signed(op, SELECT_A) || is_signed(op, SELECT_B) || negates_product || negates_c;
    wide_s64 product = (wide_s64)part_of(op, SELECT_A, a) * part_of(op, SELECT_B, b), other = extended(c, 32, has_sign);
    wide_s64 sum = (negates_product ? -product : product) + (negates_c ? -other : other) + op_has(op, MOD_po);
    if (op_has(op, MOD_shr7))
        sum >>= 7;
    else if (op_has(op, MOD_shr15))
        sum >>= 15;
    return (u64)saturated(op, sum, 32, has_sign);
}

static s64 shift_amount(const struct op *op, s64 amount)
{
    return op_has(op, MOD_clamp) ? MIN(amount, 32) : amount & 31;
}

static bool compares(const struct op *op, s64 a, s64 b)
{
    if (a < b)
        return op_has(op, MOD_lt) || op_has(op, MOD_le) || op_has(op, MOD_ne);
    if (a > b)
        return op_has(op, MOD_gt) || op_has(op, MOD_ge) || op_has(op, MOD_ne);
    return op_has(op, MOD_eq) || op_has(op, MOD_le) || op_has(op, MOD_ge);
}

/* From an expression on pieces, SCALAR defines the meaning `name`, and PACKED defines name_2 and name_4. */
#define PIECE(name, expression)                                                             \
    static wide_s64 name##_piece(__attribute__((unused)) const struct op *op, s64 a, s64 b) \
    {                                                                                       \
        return expression;                                                                  \
    }
#define SCALAR(name) GENERAL_MEANING(name, one_piece(op, a, b, c, name##_piece))
#define PACKED(name)                                                     \
    GENERAL_MEANING(name##_2, each_piece(op, a, b, c, 16, name##_piece)) \
    GENERAL_MEANING(name##_4, each_piece(op, a, b, c, 8, name##_piece))
#define SCALAR_MEANING(name, expression) PIECE(name, expression) SCALAR(name)
#define PACKED_MEANINGS(name, expression) PIECE(name, expression) PACKED(name)
#define VIDEO_MEANINGS(name, expression) PIECE(name, expression) SCALAR(name) PACKED(name)

VIDEO_MEANINGS(add, a + b)
VIDEO_MEANINGS(subtract, a - b)
VIDEO_MEANINGS(distance, a < b ? b - a : a - b)
VIDEO_MEANINGS(minimum, MIN(a, b))
VIDEO_MEANINGS(maximum, MAX(a, b))
VIDEO_MEANINGS(compare, compares(op, a, b))
PACKED_MEANINGS(average, (a + b + (a + b >= 0)) >> 1)
SCALAR_MEANING(shift_left, (wide_s64)a *(s64)bit_at((u64)shift_amount(op, b)))
SCALAR_MEANING(shift_right, a >> shift_amount(op, b))
GENERAL_MEANING(multiply_add, multiply_add_parts(op, a, b, c))

// clang-format off
#define PACKED_ROWS(opcode, name) {opcode, name##_2, .with = MOD_two_halves}, {opcode, name##_4, .with = MOD_four_bytes}
#define VIDEO_ROWS(opcode, name) PACKED_ROWS(opcode, name), {opcode, name}
// clang-format on

const struct meaning_row video_meanings[] = {
    VIDEO_ROWS(OP_video_add, add),
    VIDEO_ROWS(OP_video_subtract, subtract),
    VIDEO_ROWS(OP_video_distance, distance),
    VIDEO_ROWS(OP_video_minimum, minimum),
    VIDEO_ROWS(OP_video_maximum, maximum),
    VIDEO_ROWS(OP_video_compare, compare),
    PACKED_ROWS(OP_video_average, average),
    {OP_video_shift_left, shift_left},
    {OP_video_shift_right, shift_right},
    {OP_video_multiply_add, multiply_add},
    {0},
};
