/* Between the formats that registers hold, and the floats and doubles that the host computes in. */
#include "exec/ops/lanes/half.h"
#include "jit/emit/arithmetic/parts.h"

/* With .ftz, a subnormal number becomes a zero of its sign. VPSIGND gives zero where the exponent is zero. */
static struct lanes flushed(struct emitter *e, struct lanes number)
{
    struct lanes if_normal = LANES(VPSIGND, number, LANES(VPAND, number, NUMBER(0x7f800000)));
    return LANES(VPOR, if_normal, LANES(VPAND, number, NUMBER(SIGN_BIT)));
}

/* An input's NaNs need be canonical only for a conversion to f64, which keeps their bits. No other operation on floats
 * can tell one from another. */
static struct lanes read_single(struct emitter *e, unsigned index)
{
    struct value value = peek_value(e, e->op->in[index]);
    bool keeps_nan_bits = e->op->type == TYPE_f64;
    struct lanes number = value.may_have_odd_nans && !keeps_nan_bits ? value.words[0] : input_word(e, index);
    return op_has(e->op, MOD_ftz) && !value.is_flushed ? flushed(e, number) : number;
}

/* One of the two f16 of each word. The host converts eight that lie side by side. */
static struct lanes floats_from_halves(struct emitter *e, struct lanes pairs, bool is_upper)
{
    enum { FIRST_AND_THIRD_QUARTERS = 0x08, SECOND_AND_FOURTH_QUARTERS = 0x0d };
    static const uint8_t lower_ones_first[VECTOR_BYTES] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,
                                                           0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    struct lanes sorted = LANES(VPSHUFB, pairs, lanes_repeat(vector_constant(&e->sequence, lower_ones_first)));
    struct lanes halves =
        lanes_unary(e, X86(VPERMQ), sorted, is_upper ? SECOND_AND_FOURTH_QUARTERS : FIRST_AND_THIRD_QUARTERS);
    FOR_EACH_PIECE(i) {
        const struct host_instruction *source = sequence_source(&e->sequence, pairs.pieces[i]);
        bool was_side_by_side = !is_upper && source->mnemonic == X86(VPMOVZXWD);
        host_value side_by_side = was_side_by_side ? source->operands[0].value : halves.pieces[i];
        halves.pieces[i] = vector_unary(&e->sequence, X86(VCVTPH2PS), VECTOR_BYTES,
                                        OPERAND(ANY, side_by_side, HALF_VECTOR_BYTES), NO_IMMEDIATE);
    }
    return halves;
}

unsigned float_parts(enum ptx_type type)
{
    return type == TYPE_f64 ? 2 : type_elements(type);
}

struct wide_lanes read_floats(struct emitter *e, unsigned index, enum ptx_type type)
{
    if (type == TYPE_f64)
        return lanes_widen(e, read_words(e, e->op->in[index]));
    if (type == TYPE_f32)
        return (struct wide_lanes){{read_single(e, index)}};
    struct lanes pairs = input_word(e, index);
    if (ptx_types[type].element == TYPE_bf16)
        return (struct wide_lanes){{SHIFTED(VPSLLD, pairs, 16), LANES(VPAND, pairs, NUMBER(0xffff0000))}};
    return (struct wide_lanes){{floats_from_halves(e, pairs, false), floats_from_halves(e, pairs, true)}};
}

/* The canonical NaN of f32 becomes that of f16. */
static struct lanes halves_from_floats(struct emitter *e, struct lanes floats)
{
    floats = lanes_select(e, LANES_WITH(VCMPPS, floats, floats, FLOAT_UNORDERED), NUMBER(CANONICAL_NAN_F32), floats);
    FOR_EACH_PIECE(i) {
        host_value packed = vector_unary(&e->sequence, X86(VCVTPS2PH), HALF_VECTOR_BYTES,
                                         OPERAND(REGISTER, floats.pieces[i], VECTOR_BYTES), HOST_NEAREST);
        floats.pieces[i] = vector_unary(&e->sequence, X86(VPMOVZXWD), VECTOR_BYTES,
                                        OPERAND(ANY, packed, HALF_VECTOR_BYTES), NO_IMMEDIATE);
    }
    return floats;
}

/* Adding just under a half of the last place, or a half if that place is odd, rounds to the nearest even. */
static struct lanes bfloats_from_floats(struct emitter *e, struct lanes floats)
{
    struct lanes is_odd = LANES(VPAND, SHIFTED(VPSRLD, floats, 16), NUMBER(1));
    struct lanes rounded = SHIFTED(VPSRLD, LANES(VPADDD, LANES(VPADDD, floats, NUMBER(0x7fff)), is_odd), 16);
    return lanes_select(e, LANES_WITH(VCMPPS, floats, floats, FLOAT_UNORDERED), NUMBER(CANONICAL_NAN_16), rounded);
}

static struct lanes narrowed(struct emitter *e, struct lanes floats)
{
    return ptx_types[e->op->type].element == TYPE_f16 ? halves_from_floats(e, floats) : bfloats_from_floats(e, floats);
}

struct value value_of_floats(struct emitter *e, struct wide_lanes numbers)
{
    enum ptx_type type = e->op->type;
    if (type == TYPE_f64)
        return value_of_words(lanes_split(e, numbers));
    if (type == TYPE_f32) {
        bool flushes = op_has(e->op, MOD_ftz);
        return (struct value){.words = {flushes ? flushed(e, numbers.parts[0]) : numbers.parts[0]},
                              .may_have_odd_nans = true,
                              .is_flushed = flushes};
    }
    struct lanes lower = narrowed(e, numbers.parts[0]);
    if (type_elements(type) == 1)
        return value_of_word(lower);
    return value_of_word(LANES(VPOR, lower, SHIFTED(VPSLLD, narrowed(e, numbers.parts[1]), 16)));
}

/* From 2^52 up, a double's last place is 1, so its low word is an integer's. */

struct wide_lanes doubles_from_integers(struct emitter *e, struct lanes integers, bool is_signed)
{
    uint32_t bias = is_signed ? SIGN_BIT : 0;
    struct word_pair biased = {LANES(VPXOR, integers, NUMBER(bias)), NUMBER((uint32_t)(bits_of_double(0x1p52) >> 32))};
    struct wide_lanes doubles = lanes_widen(e, biased);
    for (unsigned i = 0; i < 2; i++)
        doubles.parts[i] = LANES(VSUBPD, doubles.parts[i], lanes_wide_number(e, bits_of_double(0x1p52 + bias)));
    return doubles;
}

struct lanes integers_from_doubles(struct emitter *e, struct wide_lanes doubles)
{
    for (unsigned i = 0; i < 2; i++)
        doubles.parts[i] = LANES(VADDPD, doubles.parts[i], lanes_wide_number(e, bits_of_double(0x1.8p52)));
    return lanes_split(e, doubles).low;
}
