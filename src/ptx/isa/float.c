/* The forms of floating-point arithmetic, comparisons and conversions. form.h explains the syntax. */
#include "ptx/isa/form.h"

// clang-format off
#define SUM_FORMS(name, opcode) \
    {name "{.$rnd}{.ftz}{.sat}.f32 d, a, b", opcode}, \
    {name "{.$rnd}.f64 d, a, b", opcode}, \
    {name "{.rn}{.ftz}{.sat}.$half d, a, b", opcode}, \
    {name "{.rn}.$bfloat d, a, b", opcode, NEEDS(bf16_arithmetic)}
#define SIGN_FORMS(name, opcode) \
    {name "{.ftz}.f32|$half d, a", opcode}, \
    {name ".f64 d, a", opcode}, \
    {name ".$bfloat d, a", opcode, NEEDS(bf16)}
#define EXTREME_FORMS(name, opcode) \
    {name "{.ftz}.f32 d, a, b", opcode}, \
    {name ".f64 d, a, b", opcode}, \
    {name "{.ftz}{.NaN}.f32|$half|$bfloat d, a, b", opcode, NEEDS(half_clamping)}, \
    {name "{.ftz}{.NaN}.xorsign.abs.f32|$half|$bfloat d, a, b", opcode, NEEDS(xorsign)}
// clang-format on

const struct form float_forms[] = {
    SUM_FORMS("add", OP_add),
    SUM_FORMS("sub", OP_subtract),
    SUM_FORMS("mul", OP_multiply),
    {"fma.$rnd{.ftz}{.sat}.f32 d, a, b, c", OP_fma},
    {"fma.$rnd.f64 d, a, b, c", OP_fma},
    {"fma.rn{.ftz}{.sat}.$half d, a, b, c", OP_fma},
    {"fma.rn{.ftz}{.relu}.$half|$bfloat d, a, b, c", OP_fma, NEEDS(half_clamping)},
    {"fma.rn.oob{.relu}.$half|$bfloat d, a, b, c", OP_fma, NEEDS(bulk_copy)},
    {"mad.$rnd{.ftz}{.sat}.f32 d, a, b, c", OP_fma},
    {"mad.$rnd.f64 d, a, b, c", OP_fma},
    SIGN_FORMS("neg", OP_negate),
    SIGN_FORMS("abs", OP_absolute),
    EXTREME_FORMS("min", OP_minimum),
    EXTREME_FORMS("max", OP_maximum),
    {"sqrt.$rnd|approx{.ftz}.f32 d, a", OP_square_root},
    {"sqrt.$rnd.f64 d, a", OP_square_root},
    {"rcp.$rnd|approx{.ftz}.f32 d, a", OP_reciprocal},
    {"rcp.$rnd.f64 d, a", OP_reciprocal},
    {"rcp.approx.ftz.f64 d, a", OP_reciprocal},
    {"div.$rnd|full|approx{.ftz}.f32 d, a, b", OP_divide},
    {"div.$rnd.f64 d, a, b", OP_divide},
    {"rsqrt.approx{.ftz}.$float d, a", OP_reciprocal_square_root},
    {"sin.approx{.ftz}.f32 d, a", OP_sine},
    {"cos.approx{.ftz}.f32 d, a", OP_cosine},
    {"lg2.approx{.ftz}.f32 d, a", OP_log2},
    {"ex2.approx{.ftz}.f32 d, a", OP_exp2},
    {"ex2.approx.$half d, a", OP_exp2, NEEDS(tanh)},
    {"ex2.approx.ftz.$bfloat d, a", OP_exp2, NEEDS(bf16_arithmetic)},
    {"tanh.approx.f32|$half d, a", OP_tanh, NEEDS(tanh)},
    {"tanh.approx.$bfloat d, a", OP_tanh, NEEDS(bf16_arithmetic)},
    {"testp.finite|infinite|number|notanumber|normal|subnormal.$float p, a", OP_test_float},
    {"copysign.$float d, a, b", OP_copy_sign},
    {0},
};

// clang-format off
/* A comparison alone, and one that is combined with the predicate c. */
#define COMPARING_FORMS(name, words, operands, opcode, features) \
    {name words " " operands, opcode, features}, \
    {name ".$bool" words " " operands ", c:pred", opcode, features}
#define SETP_FORMS(words, features) COMPARING_FORMS("setp", words, "p|q, a, b", OP_compare, features)
#define SET_FORMS(words, features) COMPARING_FORMS("set", words, "d, a:last, b:last", OP_compare_to_value, features)
// clang-format on

const struct form compare_forms[] = {
    SETP_FORMS(".$icmp.$int|$bits", 0),
    SETP_FORMS(".$fcmp{.ftz}.$float|$half", 0),
    SETP_FORMS(".$fcmp.$bfloat", NEEDS(bf16_arithmetic)),
    SET_FORMS(".$icmp.u32|s32|f32|f16.$int|$bits", 0),
    SET_FORMS(".$fcmp{.ftz}.u32|s32|u16|s16|f32|$half.$float|$half", 0),
    SET_FORMS(".$fcmp.u32|s32|u16|s16|$bfloat.$any|f16|$bfloat", NEEDS(bf16_arithmetic)),
    {"selp.$any d, a, b, c:pred", OP_select},
    {"slct{.ftz}.$any.s32|f32 d, a, b, c:last", OP_select_by_sign},
    {0},
};

#define INT "$int|u8|s8"
#define FLOAT "$float|f16"
#define OF_ONE " d, a:last"
#define OF_TWO " d, a:last, b:last"

const struct form convert_forms[] = {
    /* The second row is for a result whose register is wider than its type, among others. */
    {"cvt.$int." INT OF_ONE, OP_convert, .flags = WIDER_SOURCES},
    {"cvt{.sat}." INT "." INT OF_ONE, OP_convert, .flags = WIDER_REGISTERS, .implies = MOD_extend},
    {"cvt.$irnd{.ftz}{.sat}." INT "." FLOAT OF_ONE, OP_convert, .flags = WIDER_REGISTERS},
    {"cvt.$rnd{.ftz}{.sat}." FLOAT "." INT OF_ONE, OP_convert, .flags = WIDER_REGISTERS},
    {"cvt{.$rnd|$irnd}{.ftz}{.sat}." FLOAT "." FLOAT OF_ONE, OP_convert, .flags = WIDER_REGISTERS},
    {"cvt.rn|rz{.relu}{.satfinite}.f16|bf16.f32" OF_ONE, OP_convert, NEEDS(half_clamping)},
    {"cvt.rn|rz{.relu}{.satfinite}.f16x2|bf16x2.f32" OF_TWO, OP_convert, NEEDS(half_clamping)},
    {"cvt.rna{.satfinite}.tf32.f32" OF_ONE, OP_convert, NEEDS(tf32)},
    {"cvt.rn|rz{.relu}{.satfinite}.tf32.f32" OF_ONE, OP_convert, NEEDS(tf32_rounding)},
    {"cvt.f32.bf16" OF_ONE, OP_convert, NEEDS(bf16)},
    {"cvt.$irnd{.sat}." INT ".bf16" OF_ONE, OP_convert, NEEDS(bf16_arithmetic), .flags = WIDER_REGISTERS},
    {"cvt.$rnd.bf16." INT OF_ONE, OP_convert, NEEDS(bf16_arithmetic), .flags = WIDER_SOURCES},
    {"cvt{.$rnd|$irnd}{.ftz}." FLOAT "|bf16." FLOAT "|bf16" OF_ONE, OP_convert, NEEDS(bf16_arithmetic)},
    {"cvt.rn.satfinite{.relu}.e4m3x2|e5m2x2.f32" OF_TWO, OP_convert, NEEDS(fp8)},
    {"cvt.rn.satfinite{.relu}.e4m3x2|e5m2x2.f16x2" OF_ONE, OP_convert, NEEDS(fp8)},
    {"cvt.rn{.relu}.f16x2.e4m3x2|e5m2x2" OF_ONE, OP_convert, NEEDS(fp8)},
    {"cvt.pack.sat.u16|s16.s32 d:u32, a:s32, b:s32", OP_convert, NEEDS(byte_packing)},
    {"cvt.pack.sat.u8|s8.s32.b32 d:u32, a:s32, b:s32, c:b32", OP_convert, NEEDS(byte_packing)},
    {"cvt.pack.sat.u4|s4|u2|s2.s32.b32 d:u32, a:s32, b:s32, c:b32", OP_convert, NEEDS(sub_byte_types)},
    {0},
};
