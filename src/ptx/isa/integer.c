/* The forms of moves, integer arithmetic, logic and the video instructions. form.h explains the syntax. */
#include "ptx/isa/form.h"

/* The state spaces that have a window among generic addresses. */
#define WINDOWED "$shared|local|param|param::entry"

const struct form move_forms[] = {
    {"mov{.v2|v4|v8}.$any|pred|b128 {d}, {a}", OP_move},
    {"mov.$bits|b128|u32|u64 d, <a>", OP_pack},
    {"mov.$bits|b128|u32|u64 <d>, a", OP_unpack},
    {"cvta.global|const|" WINDOWED ".u64 d, a", OP_to_generic},
    {"cvta.to.global|const.u64 d, a", OP_from_generic},
    {"cvta.to." WINDOWED ".u64|u32 d, a", OP_from_generic},
    {"isspacep.global|const|" WINDOWED " p, a:u64", OP_is_in_space},
    {0},
};

const struct form integer_forms[] = {
    {"add.$int d, a, b", OP_add},
    {"add.sat.s32 d, a, b", OP_add},
    {"add.u16x2|s16x2 d, a, b", OP_add, NEEDS(dynamic_programming)},
    {"add.cc.$word d, a, b", OP_add},
    {"addc{.cc}.$word d, a, b", OP_add_with_carry},
    {"sub.$int d, a, b", OP_subtract},
    {"sub.sat.s32 d, a, b", OP_subtract},
    {"sub.cc.$word d, a, b", OP_subtract},
    {"subc{.cc}.$word d, a, b", OP_subtract_with_carry},
    {"mul.lo.$int d, a, b", OP_multiply},
    {"mul.hi.$int d, a, b", OP_multiply_high},
    {"mul.wide.s32|u32|s16|u16 d:wide, a, b", OP_multiply},
    {"mad.lo.$int d, a, b, c", OP_multiply_add},
    {"mad.lo.cc.$word d, a, b, c", OP_multiply_add},
    {"mad.wide.s32|u32|s16|u16 d:wide, a, b, c:wide", OP_multiply_add},
    {"mad.hi.$int d, a, b, c", OP_multiply_add_high},
    {"mad.hi.sat.s32 d, a, b, c", OP_multiply_add_high},
    {"mad.hi.cc.$word d, a, b, c", OP_multiply_add_high},
    {"madc.hi|lo{.cc}.$word d, a, b, c", OP_multiply_add_with_carry},
    {"mul24.hi|lo.s32|u32 d, a, b", OP_multiply_24},
    {"mad24.hi|lo.s32|u32 d, a, b, c", OP_multiply_add_24},
    {"mad24.hi.sat.s32 d, a, b, c", OP_multiply_add_24},
    {"sad.$int d, a, b, c", OP_add_distance},
    {"div.$int d, a, b", OP_divide},
    {"rem.$int d, a, b", OP_remainder},
    {"abs.s16|s32|s64 d, a", OP_absolute},
    {"neg.s16|s32|s64 d, a", OP_negate},
    {"min.$int d, a, b", OP_minimum},
    {"min{.relu}.s32|s16x2|u16x2 d, a, b", OP_minimum, NEEDS(dynamic_programming)},
    {"max.$int d, a, b", OP_maximum},
    {"max{.relu}.s32|s16x2|u16x2 d, a, b", OP_maximum, NEEDS(dynamic_programming)},
    {"dp4a.u32|s32.u32|s32 d, a, b, c", OP_dot_4},
    {"dp2a.lo|hi.u32|s32.u32|s32 d, a, b, c", OP_dot_2},
    {0},
};

const struct form bit_forms[] = {
    {"and.$bits|pred d, a, b", OP_and},
    {"or.$bits|pred d, a, b", OP_or},
    {"xor.$bits|pred d, a, b", OP_xor},
    {"not.$bits|pred d, a", OP_not},
    {"cnot.$bits d, a", OP_logical_not},
    {"lop3.b32 d, a, b, c, e", OP_logic_3},
    {"lop3.and|or.b32 d|p, a, b, c, e, f:pred", OP_logic_3},
    {"shl.$bits d, a, b:u32", OP_shift_left},
    {"shr.$bits|$int d, a, b:u32", OP_shift_right},
    {"shf.l.clamp|wrap.b32 d, a, b, c", OP_funnel_shift_left},
    {"shf.r.clamp|wrap.b32 d, a, b, c", OP_funnel_shift_right},
    {"popc.b32|b64 d:u32, a", OP_count_bits},
    {"clz.b32|b64 d:u32, a", OP_count_leading_zeros},
    {"brev.b32|b64 d, a", OP_reverse_bits},
    {"bfind{.shiftamt}.$word d:u32, a", OP_find_top_bit},
    {"fns.b32 d, a, b, c", OP_find_nth_bit},
    {"bfe.$word d, a, b:u32, c:u32", OP_extract_field},
    {"bfi.b32|b64 d, a, b, c:u32, e:u32", OP_insert_field},
    {"szext.clamp|wrap.u32|s32 d, a, b", OP_extend_field},
    {"bmsk.clamp|wrap.b32 d, a, b", OP_field_mask},
    {"prmt{.f4e|b4e|rc8|ecl|ecr|rc16}.b32 d, a, b, c", OP_permute_bytes},
    {0},
};

#define TWO_TYPES ".u32|s32.u32|s32"
#define THREE_TYPES TWO_TYPES ".u32|s32"
#define COMPARISON TWO_TYPES ".eq|ne|lt|le|gt|ge"

// clang-format off
#define VIDEO(words, last_operand, opcode, modifier) \
    {words " d, a, b, " last_operand, opcode, .flags = HAS_SELECTORS, .implies = (modifier)}
/* A video instruction on one byte, half or word, whose result may then be combined with c. */
#define SCALAR_FORMS(name, words, opcode) \
    VIDEO(name words, "c?", opcode, MOD_NONE), VIDEO(name words ".add|min|max", "c", opcode, MOD_NONE)
/* A video instruction on two halves, and one on four bytes. */
#define PACKED_FORMS(name, words, opcode) \
    VIDEO(name "2" words, "c", opcode, MOD_two_halves), VIDEO(name "4" words, "c", opcode, MOD_four_bytes)
#define VIDEO_FORMS(name, opcode) \
    SCALAR_FORMS(name, THREE_TYPES "{.sat}", opcode), PACKED_FORMS(name, THREE_TYPES "{.sat|add}", opcode)
// clang-format on

const struct form video_forms[] = {
    VIDEO_FORMS("vadd", OP_video_add),
    VIDEO_FORMS("vsub", OP_video_subtract),
    VIDEO_FORMS("vabsdiff", OP_video_distance),
    VIDEO_FORMS("vmin", OP_video_minimum),
    VIDEO_FORMS("vmax", OP_video_maximum),
    PACKED_FORMS("vavrg", THREE_TYPES "{.sat|add}", OP_video_average),
    SCALAR_FORMS("vshl", TWO_TYPES ".u32{.sat}.clamp|wrap", OP_video_shift_left),
    SCALAR_FORMS("vshr", TWO_TYPES ".u32{.sat}.clamp|wrap", OP_video_shift_right),
    SCALAR_FORMS("vset", COMPARISON, OP_video_compare),
    PACKED_FORMS("vset", COMPARISON "{.add}", OP_video_compare),
    VIDEO("vmad" THREE_TYPES "{.po}{.sat}{.shr7|shr15}", "c", OP_video_multiply_add, MOD_NONE),
    {0},
};
