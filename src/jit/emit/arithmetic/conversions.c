/* Conversions between types. */
#include "ir/float_format.h"
#include "jit/emit/arithmetic/parts.h"

/* The immediate of VPERMQ that swaps a vector's middle quarters, which is how wide lanes differ from lanes in order. */
enum { SWAP_MIDDLE_QUARTERS = 0xd8 };

static struct lanes single_number(struct emitter *e, float number)
{
    return NUMBER(bits_of_float(number));
}

static struct value integer_from_integer(struct emitter *e)
{
    bool is_signed = type_is_signed(e->op->last_type);
    struct word_pair source = read_integer(e, 0, e->op->last_type);
    if (e->op->out[0].slots == 1)
        return value_of_word(source.low);
    if (source.high.pieces[0])
        return value_of_words(source);
    return (struct value){.words = {source.low, is_signed ? SHIFTED(VPSRAD, source.low, 31) : NUMBER(0)},
                          .indexed = indexed_word(e, source.low, is_signed)};
}

/* The host converts only signed words. The two halves of an unsigned one are exact, and their sum rounds once. */
static struct lanes singles_from_integers(struct emitter *e, struct lanes integers, enum ptx_type type)
{
    if (type_is_signed(type) || type_bits(type) < 32)
        return lanes_unary(e, X86(VCVTDQ2PS), integers, NO_IMMEDIATE);
    struct lanes upper = lanes_unary(e, X86(VCVTDQ2PS), SHIFTED(VPSRLD, integers, 16), NO_IMMEDIATE);
    struct lanes lower = lanes_unary(e, X86(VCVTDQ2PS), lanes_extend(e, integers, 16, false), NO_IMMEDIATE);
    return lanes_fma(e, X86(VFMADD231PS), upper, single_number(e, 0x1p16F), lower);
}

static struct value float_from_integer_input(struct emitter *e)
{
    enum ptx_type from = e->op->last_type;
    struct lanes integers = read_integer(e, 0, from).low;
    if (e->op->type == TYPE_f64)
        return value_of_floats(e, doubles_from_integers(e, integers, type_is_signed(from)));
    return value_of_word(singles_from_integers(e, integers, from));
}

/* The input, rounded to a whole number if a modifier asks for that. */
static struct wide_lanes read_rounded(struct emitter *e)
{
    static const struct {
        enum modifier name;
        enum host_rounding rounding;
    } modes[] = {{MOD_rni, HOST_NEAREST}, {MOD_rzi, HOST_TOWARDS_ZERO}, {MOD_rmi, HOST_DOWN}, {MOD_rpi, HOST_UP}};
    enum ptx_type type = e->op->last_type;
    struct wide_lanes numbers = read_floats(e, 0, type);
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        for (unsigned part = 0; op_has(e->op, modes[i].name) && part < float_parts(type); part++)
            numbers.parts[part] = lanes_unary(e, type == TYPE_f64 ? X86(VROUNDPD) : X86(VROUNDPS), numbers.parts[part],
                                              (int)modes[i].rounding);
    return numbers;
}

/* The host gives the least word for a NaN and for anything out of range. The GPU gives zero, and the nearest word. */
static struct lanes signed_from_singles(struct emitter *e, struct lanes singles)
{
    struct lanes is_too_great = LANES_WITH(VCMPPS, singles, single_number(e, 0x1p31F), FLOAT_AT_LEAST);
    struct lanes clamped = LANES(VPXOR, lanes_unary(e, X86(VCVTTPS2DQ), singles, NO_IMMEDIATE), is_too_great);
    return LANES(VPAND, clamped, LANES_WITH(VCMPPS, singles, singles, FLOAT_ORDERED));
}

/* A number from 2^31 up gives the sign bit alone, and the rest comes from a second conversion. */
static struct lanes unsigned_from_singles(struct emitter *e, struct lanes singles)
{
    struct lanes positive = LANES(VMAXPS, singles, NUMBER(0));
    struct lanes small = lanes_unary(e, X86(VCVTTPS2DQ), positive, NO_IMMEDIATE);
    struct lanes excess =
        lanes_unary(e, X86(VCVTTPS2DQ), LANES(VSUBPS, positive, single_number(e, 0x1p31F)), NO_IMMEDIATE);
    struct lanes in_range = lanes_select(e, small, LANES(VPOR, small, excess), small);
    return LANES(VPOR, in_range, LANES_WITH(VCMPPS, positive, single_number(e, 0x1p32F), FLOAT_AT_LEAST));
}

/* VMAXPD makes a NaN its second input, the least word. */
static struct lanes signed_from_doubles(struct emitter *e, struct wide_lanes doubles)
{
    for (unsigned i = 0; i < 2; i++) {
        struct lanes at_least = LANES(VMAXPD, doubles.parts[i], lanes_wide_number(e, bits_of_double(INT32_MIN)));
        doubles.parts[i] = LANES(VMINPD, at_least, lanes_wide_number(e, bits_of_double(INT32_MAX)));
    }
    return integers_from_doubles(e, doubles);
}

static struct lanes integer_from_float_input(struct emitter *e)
{
    struct wide_lanes whole = read_rounded(e);
    if (e->op->last_type == TYPE_f64)
        return signed_from_doubles(e, whole);
    return type_is_signed(e->op->type) ? signed_from_singles(e, whole.parts[0])
                                       : unsigned_from_singles(e, whole.parts[0]);
}

static struct wide_lanes doubles_from_singles(struct emitter *e, struct lanes singles)
{
    struct lanes sorted = lanes_unary(e, X86(VPERMQ), singles, SWAP_MIDDLE_QUARTERS);
    struct wide_lanes doubles;
    FOR_EACH_PIECE(i) {
        host_value halves[] = {sorted.pieces[i], vector_upper_half(&e->sequence, sorted.pieces[i])};
        for (unsigned part = 0; part < 2; part++)
            doubles.parts[part].pieces[i] = vector_unary(&e->sequence, X86(VCVTPS2PD), VECTOR_BYTES,
                                                         OPERAND(ANY, halves[part], HALF_VECTOR_BYTES), NO_IMMEDIATE);
    }
    return doubles;
}

static struct lanes singles_from_doubles(struct emitter *e, struct wide_lanes doubles)
{
    struct lanes sorted;
    FOR_EACH_PIECE(i) {
        host_value halves[2];
        for (unsigned part = 0; part < 2; part++)
            halves[part] = vector_unary(&e->sequence, X86(VCVTPD2PS), HALF_VECTOR_BYTES,
                                        OPERAND(ANY, doubles.parts[part].pieces[i], VECTOR_BYTES), NO_IMMEDIATE);
        sorted.pieces[i] = vector_join(&e->sequence, halves[0], halves[1]);
    }
    return lanes_unary(e, X86(VPERMQ), sorted, SWAP_MIDDLE_QUARTERS);
}

static struct value float_from_float(struct emitter *e)
{
    const struct op *op = e->op;
    struct wide_lanes numbers = read_rounded(e);
    if (op->type == TYPE_f64 && op->last_type != TYPE_f64)
        numbers = doubles_from_singles(e, numbers.parts[0]);
    else if (op->type != TYPE_f64 && op->last_type == TYPE_f64)
        numbers.parts[0] = singles_from_doubles(e, numbers);
    /* Of two inputs, the first becomes the upper half. */
    if (op->in_count == 2)
        numbers = (struct wide_lanes){{read_floats(e, 1, op->last_type).parts[0], numbers.parts[0]}};
    if (op_has(op, MOD_sat))
        numbers.parts[0] = LANES(VMINPS, LANES(VMAXPS, numbers.parts[0], NUMBER(0)), single_number(e, 1));
    return value_of_floats(e, numbers);
}

struct value compute_conversion(struct emitter *e)
{
    if (type_is_float(e->op->last_type))
        return type_is_float(e->op->type) ? float_from_float(e) : value_of_word(integer_from_float_input(e));
    return type_is_float(e->op->type) ? float_from_integer_input(e) : integer_from_integer(e);
}
