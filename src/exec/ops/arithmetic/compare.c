/* Comparison and selection. */
#include "exec/ops/lanes/lanes.h"

/* A shape whose result is a predicate. */
#define TEST(T, name, expression) LANEWISE(name##_##T, bool, 2, T, T, T, expression)

MEANING(equal, NUMBERS, TEST, a == b)
MEANING(unequal, NUMBERS, TEST, a != b)
MEANING(less, NUMBERS, TEST, a < b)
MEANING(at_most, NUMBERS, TEST, a <= b)
MEANING(greater, NUMBERS, TEST, a > b)
MEANING(at_least, NUMBERS, TEST, a >= b)
MEANING(not_at_least, FLOATS, TEST, !(a >= b))
MEANING(not_greater, FLOATS, TEST, !(a > b))
MEANING(not_at_most, FLOATS, TEST, !(a <= b))
MEANING(not_less, FLOATS, TEST, !(a < b))
MEANING(ordered_unequal, FLOATS, TEST, (a < b) | (a > b))
MEANING(unordered_equal, FLOATS, TEST, !((a < b) | (a > b)))
MEANING(either_nan, FLOATS, TEST, isunordered(a, b))
MEANING(neither_nan, FLOATS, TEST, !isunordered(a, b))

MEANING(less_flushing, SINGLE, TEST, flush(a) < flush(b))
MEANING(at_most_flushing, SINGLE, TEST, flush(a) <= flush(b))
MEANING(greater_flushing, SINGLE, TEST, flush(a) > flush(b))
MEANING(at_least_flushing, SINGLE, TEST, flush(a) >= flush(b))

/* The high halves decide, as type T, unless they are equal. */
#define TEST_64(name, T, relation)                                                                                     \
    ON_HALVES(                                                                                                         \
        name, 2, 1,                                                                                                    \
        predicate_bits(((A_HIGH == B_HIGH) & (a relation b)) | ((A_HIGH != B_HIGH) & ((T)A_HIGH relation(T) B_HIGH))), \
        0)
#define ORDER_64(name, relation) TEST_64(name##_signed_64, s32, relation) TEST_64(name##_unsigned_64, u32, relation)

TEST_64(equal_64, u32, ==)
TEST_64(unequal_64, u32, !=)
ORDER_64(less, <)
ORDER_64(at_most, <=)
ORDER_64(greater, >)
ORDER_64(at_least, >=)

/* How two values compare. The general meanings, from here on, look up which of these a modifier accepts. */
enum order { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static const struct {
    enum modifier name;
    unsigned holds_for;
} comparisons[] = {
    {MOD_eq, EQUAL},
    {MOD_ne, LESS | GREATER},
    {MOD_lt, LESS},
    {MOD_le, LESS | EQUAL},
    {MOD_gt, GREATER},
    {MOD_ge, GREATER | EQUAL},
    {MOD_lo, LESS},
    {MOD_ls, LESS | EQUAL},
    {MOD_hi, GREATER},
    {MOD_hs, GREATER | EQUAL},
    {MOD_equ, EQUAL | UNORDERED},
    {MOD_neu, LESS | GREATER | UNORDERED},
    {MOD_ltu, LESS | UNORDERED},
    {MOD_leu, LESS | EQUAL | UNORDERED},
    {MOD_gtu, GREATER | UNORDERED},
    {MOD_geu, GREATER | EQUAL | UNORDERED},
    {MOD_num, LESS | EQUAL | GREATER},
    {MOD_nan, UNORDERED},
};

static enum order order_of(const struct op *op, u64 a, u64 b, unsigned element)
{
    enum ptx_type type = op->last_type;
    if (type_is_float(type)) {
        double x = element_value(op, type, a, element), y = element_value(op, type, b, element);
        if (isunordered(x, y))
            return UNORDERED;
        if (x == y)
            return EQUAL;
        return x < y ? LESS : GREATER;
    }
    u64 x = type_extend(type, a), y = type_extend(type, b);
    if (x == y)
        return EQUAL;
    bool is_less = type_is_signed(type) ? (s64)x < (s64)y : x < y;
    return is_less ? LESS : GREATER;
}

/* Whether the operation's comparison holds for one element of a and b. */
static bool holds(const struct op *op, u64 a, u64 b, unsigned element)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (op_has(op, comparisons[i].name))
            return comparisons[i].holds_for & order_of(op, a, b, element);
    return false;
}

/* A comparison's outcome, combined with the predicate input if the operation has one. */
static bool combined(const struct op *op, bool value, bool other)
{
    if (op_has(op, MOD_and))
        return value && other;
    if (op_has(op, MOD_or))
        return value || other;
    if (op_has(op, MOD_xor))
        return value != other;
    return value;
}

/* The second predicate is the opposite comparison or, for a packed type, that of the upper halves. */
static u64 predicates(const struct op *op, u64 a, u64 b, u64 c, u64 *second)
{
    bool first = holds(op, a, b, 0);
    *second = predicate_bits(combined(op, type_elements(op->type) == 2 ? holds(op, a, b, 1) : !first, c));
    return predicate_bits(combined(op, first, c));
}

/* For each element, 1.0 or all ones where the comparison holds, and otherwise zero. */
static u64 truth_values(const struct op *op, u64 a, u64 b, u64 c)
{
    unsigned elements = type_elements(op->last_type), width = type_bits(op->type) / elements;
    u64 truth =
        type_is_float(op->type) ? float_encode(ptx_types[op->type].element, 1, ROUND_NEAREST_EVEN) : low_bits(width);
    u64 packed = 0;
    for (unsigned i = 0; i < elements; i++)
        packed |= combined(op, holds(op, a, b, i), c) ? truth << i * width : 0;
    return packed;
}

GENERAL_MEANING(set_predicates, predicates(op, a, b, c, &second))
GENERAL_MEANING(set_values, truth_values(op, a, b, c))

static bool is_at_least_zero(const struct op *op, u64 bits)
{
    return op->last_type == TYPE_f32 ? element_value(op, TYPE_f32, bits, 0) >= 0 : (s32)bits >= 0;
}

GENERAL_MEANING(select_by_sign, is_at_least_zero(op, c) ? a : b)

ALWAYS_INLINE void select_by_predicate_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    const u32 *a = input(warp, op, 0), *b = input(warp, op, 1), *chosen = input(warp, op, 2);
    u32 result[2][WARP_SIZE];
    FOR_EACH_LANE(lane)
        result[0][lane] = chosen[lane] ? a[lane] : b[lane];
    if (op->out[0].slots == 1) {
        write_slots(output(warp, op, 0), result[0], 1, mask);
        return;
    }
    FOR_EACH_LANE(lane)
        result[1][lane] = chosen[lane] ? a[WARP_SIZE + lane] : b[WARP_SIZE + lane];
    write_slots(output(warp, op, 0), (const u32 *)result, 2, mask);
}
SIMD_MEANING(select_by_predicate)

static bool has_no_second_result(const struct op *op)
{
    return op->out_count < 2;
}

// clang-format off
/* A comparison that gives one predicate, and combines it with no other. */
#define FAST_ROW(relation, meaning, types) \
    {OP_compare, meaning, types, .with = (relation), .only = NO_MODIFIERS, .when = has_no_second_result, \
     .may_inline = true}
#define ORDER_ROWS(relation, unsigned_relation, name) \
    FAST_ROW(relation, name##_signed_64, OF(s64)), \
    FAST_ROW(relation, name##_unsigned_64, OF(u64)), \
    FAST_ROW(relation, name, OF(s16) | OF(u16) | OF(s32) | OF(u32) | OF_FLOATS), \
    FAST_ROW(unsigned_relation, name##_unsigned_64, OF(u64)), \
    FAST_ROW(unsigned_relation, name, OF(u16) | OF(u32)), \
    {OP_compare, name##_flushing, .with = (relation), .only = MODIFIERS(MOD_ftz), .when = has_no_second_result, \
     .may_inline = true}
// clang-format on

const struct meaning_row compare_meanings[] = {
    FAST_ROW(MOD_eq, equal_64, OF_64_BITS),
    FAST_ROW(MOD_eq, equal, OF_INTEGERS | OF_FLOATS),
    FAST_ROW(MOD_ne, unequal_64, OF_64_BITS),
    FAST_ROW(MOD_ne, unequal, OF_INTEGERS),
    FAST_ROW(MOD_ne, ordered_unequal, OF_FLOATS),
    ORDER_ROWS(MOD_lt, MOD_lo, less),
    ORDER_ROWS(MOD_le, MOD_ls, at_most),
    ORDER_ROWS(MOD_gt, MOD_hi, greater),
    ORDER_ROWS(MOD_ge, MOD_hs, at_least),
    FAST_ROW(MOD_equ, unordered_equal, OF_FLOATS),
    FAST_ROW(MOD_neu, unequal, OF_FLOATS),
    FAST_ROW(MOD_ltu, not_at_least, OF_FLOATS),
    FAST_ROW(MOD_leu, not_greater, OF_FLOATS),
    FAST_ROW(MOD_gtu, not_at_most, OF_FLOATS),
    FAST_ROW(MOD_geu, not_less, OF_FLOATS),
    FAST_ROW(MOD_nan, either_nan, OF_FLOATS),
    FAST_ROW(MOD_num, neither_nan, OF_FLOATS),
    {OP_compare, set_predicates},
    {OP_compare_to_value, set_values},
    {OP_select, select_by_predicate, .may_inline = true},
    {OP_select_by_sign, select_by_sign},
    {0},
};
