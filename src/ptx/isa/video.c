/* The SIMD video instructions, on two halves or four bytes, with operands of one type and no selectors: the forms
 * behind
 * __vabsdiffu4 and its kin. */
#include "ptx/isa/lanes.h"

typedef s64 piece_function(s64 a, s64 b);

static u64 each_piece(const struct op *op, u64 a, u64 b, u64 c, unsigned width, piece_function *function)
{
    bool is_signed = type_is_signed(op->type);
    enum ptx_type type = width == 8 ? (is_signed ? TYPE_s8 : TYPE_u8) : (is_signed ? TYPE_s16 : TYPE_u16);
    s64 most = (s64)low_bits(width - is_signed), least = is_signed ? -most - 1 : 0;
    u64 packed = 0, sum = c;
    for (unsigned shift = 0; shift < 32; shift += width) {
        s64 piece = function((s64)type_extend(type, a >> shift), (s64)type_extend(type, b >> shift));
        if (op_has(op, MOD_sat))
            piece = MAX(least, MIN(piece, most));
        packed |= ((u64)piece & low_bits(width)) << shift;
        sum += (u64)piece;
    }
    return op_has(op, MOD_add) ? sum : packed;
}

#define VIDEO_MEANING(name, expression)                                  \
    static s64 name##_piece(s64 a, s64 b)                                \
    {                                                                    \
        return expression;                                               \
    }                                                                    \
    GENERAL_MEANING(name##_2, each_piece(op, a, b, c, 16, name##_piece)) \
    GENERAL_MEANING(name##_4, each_piece(op, a, b, c, 8, name##_piece))

VIDEO_MEANING(add, a + b)
VIDEO_MEANING(subtract, a - b)
VIDEO_MEANING(average, (a + b + (a + b >= 0)) >> 1)
VIDEO_MEANING(distance, a < b ? b - a : a - b)
VIDEO_MEANING(minimum, MIN(a, b))
VIDEO_MEANING(maximum, MAX(a, b))

// clang-format off
#define VIDEO_FORMS(name, meaning) \
    {name "2{.sat|add}.u32.u32.u32 d, a, b, c", meaning##_2, TIMING_INTEGER}, \
    {name "2{.sat|add}.s32.s32.s32 d, a, b, c", meaning##_2, TIMING_INTEGER}, \
    {name "4{.sat|add}.u32.u32.u32 d, a, b, c", meaning##_4, TIMING_INTEGER}, \
    {name "4{.sat|add}.s32.s32.s32 d, a, b, c", meaning##_4, TIMING_INTEGER}
// clang-format on

const struct form video_forms[] = {
    VIDEO_FORMS("vadd", add),
    VIDEO_FORMS("vsub", subtract),
    VIDEO_FORMS("vavrg", average),
    VIDEO_FORMS("vabsdiff", distance),
    VIDEO_FORMS("vmin", minimum),
    VIDEO_FORMS("vmax", maximum),
    {0},
};
