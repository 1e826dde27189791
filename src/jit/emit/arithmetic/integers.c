/* Integers in vectors. One of 64 bits is worked on as its two words, which is how the frame keeps it. One of 16 bits
 * may have anything in the rest of its word. */
#include "jit/emit/arithmetic/parts.h"

struct word_pair read_integer(struct emitter *e, unsigned index, enum ptx_type type)
{
    if (element_bits_of(type) == 64)
        return read_words(e, e->op->in[index]);
    return (struct word_pair){.low =
                                  lanes_extend(e, input_word(e, index), element_bits_of(type), type_is_signed(type))};
}

/* Whether an input is one number, which it then gives. */
static bool input_is_number(const struct emitter *e, unsigned index, uint64_t *number)
{
    *number = input_pattern(e, index).known;
    return pattern_is_number(input_pattern(e, index));
}

/* Comparisons */

static struct lanes less(struct emitter *e, struct lanes a, struct lanes b, bool is_signed)
{
    return is_signed ? LANES(VPCMPGTD, b, a) : lanes_below(e, a, b);
}

static struct lanes pairs_equal(struct emitter *e, struct word_pair a, struct word_pair b)
{
    struct lanes lows = LANES(VPCMPEQD, a.low, b.low);
    return a.high.pieces[0] ? LANES(VPAND, lows, LANES(VPCMPEQD, a.high, b.high)) : lows;
}

static struct lanes pair_less(struct emitter *e, struct word_pair a, struct word_pair b, bool is_signed)
{
    if (!a.high.pieces[0])
        return less(e, a.low, b.low, is_signed);
    return lanes_select(e, LANES(VPCMPEQD, a.high, b.high), lanes_below(e, a.low, b.low),
                        less(e, a.high, b.high, is_signed));
}

struct lanes compare_integers(struct emitter *e)
{
    struct word_pair a = read_integer(e, 0, e->op->last_type);
    struct word_pair b = read_integer(e, 1, e->op->last_type);
    enum relation relation = integer_relation(e->op);
    switch (relation) {
    case IS_EQUAL: return pairs_equal(e, a, b);
    case IS_UNEQUAL: return lanes_not(e, pairs_equal(e, a, b));
    case IS_LESS:
    case IS_BELOW: return pair_less(e, a, b, relation == IS_LESS);
    case IS_GREATER:
    case IS_ABOVE: return pair_less(e, b, a, relation == IS_GREATER);
    case IS_AT_LEAST:
    case IS_NOT_BELOW: return lanes_not(e, pair_less(e, a, b, relation == IS_AT_LEAST));
    default: return lanes_not(e, pair_less(e, b, a, relation == IS_AT_MOST));
    }
}

/* Words */

/* The host multiplies only the even words of vectors to 64 bits. */
static struct lanes high_product(struct emitter *e, struct lanes a, struct lanes b, bool is_signed)
{
    enum { ODD_WORDS = 0xaa };
    ZydisMnemonic multiply = is_signed ? X86(VPMULDQ) : X86(VPMULUDQ);
    struct lanes even = lanes_binary(e, multiply, a, b, NO_IMMEDIATE);
    struct lanes odd = lanes_binary(e, multiply, SHIFTED(VPSRLQ, a, 32), SHIFTED(VPSRLQ, b, 32), NO_IMMEDIATE);
    return LANES_WITH(VPBLENDD, SHIFTED(VPSRLQ, even, 32), odd, ODD_WORDS);
}

/* The low word of a times the operation's second input. */
static struct lanes low_product(struct emitter *e, struct lanes a, struct lanes b)
{
    uint64_t factor = 0;
    if (input_is_number(e, 1, &factor) && is_power_of_two(factor) && factor < 0x8000)
        return SHIFTED(VPSLLD, a, lowest_bit(factor));
    return LANES(VPMULLD, a, b);
}

/* Doubles hold a quotient of words closely enough to truncate to the same. Dividing by zero gives all ones. */
struct lanes divide_words(struct emitter *e, enum opcode opcode, struct lanes a, struct lanes b)
{
    bool is_signed = type_is_signed(e->op->type);
    struct wide_lanes quotients = doubles_from_integers(e, a, is_signed);
    struct wide_lanes divisors = doubles_from_integers(e, b, is_signed);
    for (unsigned i = 0; i < 2; i++)
        quotients.parts[i] =
            lanes_unary(e, X86(VROUNDPD), LANES(VDIVPD, quotients.parts[i], divisors.parts[i]), HOST_TOWARDS_ZERO);
    struct lanes result = integers_from_doubles(e, quotients);
    if (opcode == OP_remainder)
        result = LANES(VPSUBD, a, LANES(VPMULLD, result, b));
    return LANES(VPOR, result, LANES(VPCMPEQD, b, NUMBER(0)));
}

/* The host's shifts of vectors, like the GPU's, allow any amount. */
static struct lanes shifted(struct emitter *e, struct lanes a, ZydisMnemonic by_constant, ZydisMnemonic by_lane)
{
    uint64_t amount = 0;
    if (input_is_number(e, 1, &amount))
        return lanes_shift(e, by_constant, a, (unsigned)amount);
    return lanes_binary(e, by_lane, a, input_word(e, 1), NO_IMMEDIATE);
}

/* For the operations whose low bits depend on the high ones. */
static struct lanes compute_on_extended_words(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_signed = type_is_signed(op->type);
    struct lanes a = read_integer(e, 0, op->type).low;
    if (op->opcode == OP_absolute)
        return lanes_unary(e, X86(VPABSD), a, NO_IMMEDIATE);
    if (op->opcode == OP_shift_right)
        return is_signed ? shifted(e, a, X86(VPSRAD), X86(VPSRAVD)) : shifted(e, a, X86(VPSRLD), X86(VPSRLVD));
    struct lanes b = read_integer(e, 1, op->type).low;
    switch (op->opcode) {
    case OP_minimum: return is_signed ? LANES(VPMINSD, a, b) : LANES(VPMINUD, a, b);
    case OP_maximum: return is_signed ? LANES(VPMAXSD, a, b) : LANES(VPMAXUD, a, b);
    case OP_multiply: return low_product(e, a, b);
    case OP_multiply_add: return LANES(VPADDD, low_product(e, a, b), input_word(e, 2));
    case OP_multiply_high:
        return type_bits(op->type) == 32 ? high_product(e, a, b, is_signed) : SHIFTED(VPSRLD, LANES(VPMULLD, a, b), 16);
    default: return divide_words(e, op->opcode, a, b);
    }
}

/* One word of an operation that treats every bit alike. Absent for any other operation. */
static struct lanes compute_bitwise(struct emitter *e, unsigned word)
{
    const struct operand *in = e->op->in;
    switch (e->op->opcode) {
    case OP_and: return LANES(VPAND, read_word(e, in[0], word), read_word(e, in[1], word));
    case OP_or: return LANES(VPOR, read_word(e, in[0], word), read_word(e, in[1], word));
    case OP_xor: return LANES(VPXOR, read_word(e, in[0], word), read_word(e, in[1], word));
    case OP_not: return lanes_not(e, read_word(e, in[0], word));
    default: return (struct lanes){0};
    }
}

static struct lanes compute_on_words(struct emitter *e)
{
    switch (e->op->opcode) {
    case OP_add: return LANES(VPADDD, input_word(e, 0), input_word(e, 1));
    case OP_subtract: return LANES(VPSUBD, input_word(e, 0), input_word(e, 1));
    case OP_negate: return LANES(VPSUBD, NUMBER(0), input_word(e, 0));
    case OP_shift_left: return shifted(e, input_word(e, 0), X86(VPSLLD), X86(VPSLLVD));
    default: return compute_on_extended_words(e);
    }
}

/* Pairs of words. A carry is a truth, which is -1. */

static struct word_pair pair_sum(struct emitter *e, struct word_pair a, struct word_pair b)
{
    struct lanes low = LANES(VPADDD, a.low, b.low);
    return (struct word_pair){low, LANES(VPSUBD, LANES(VPADDD, a.high, b.high), lanes_below(e, low, b.low))};
}

static struct word_pair pair_difference(struct emitter *e, struct word_pair a, struct word_pair b)
{
    struct lanes borrow = lanes_below(e, a.low, b.low);
    return (struct word_pair){LANES(VPSUBD, a.low, b.low), LANES(VPADDD, LANES(VPSUBD, a.high, b.high), borrow)};
}

static struct word_pair pair_select(struct emitter *e, struct lanes truths, struct word_pair a, struct word_pair b)
{
    return (struct word_pair){lanes_select(e, truths, a.low, b.low), lanes_select(e, truths, a.high, b.high)};
}

/* The product of the first two inputs, which are words if the operation widens. */
static struct word_pair pair_product(struct emitter *e)
{
    bool is_signed = type_is_signed(e->op->type);
    struct word_pair a = read_words(e, e->op->in[0]);
    struct word_pair b = read_words(e, e->op->in[1]);
    struct lanes low = low_product(e, a.low, b.low);
    if (!op_has(e->op, MOD_wide)) {
        struct lanes crossed = LANES(VPADDD, LANES(VPMULLD, a.low, b.high), LANES(VPMULLD, a.high, b.low));
        return (struct word_pair){low, LANES(VPADDD, high_product(e, a.low, b.low, false), crossed)};
    }
    uint64_t factor = 0;
    if (input_is_number(e, 1, &factor) && is_power_of_two(factor) && factor < SIGN_BIT)
        return (struct word_pair){
            low, lanes_shift(e, is_signed ? X86(VPSRAD) : X86(VPSRLD), a.low, 32 - lowest_bit(factor))};
    return (struct word_pair){low, high_product(e, a.low, b.low, is_signed)};
}

static struct word_pair pair_shifted_by_constant(struct emitter *e, struct word_pair a, bool goes_left, unsigned amount)
{
    if (goes_left && amount >= 32)
        return (struct word_pair){NUMBER(0), SHIFTED(VPSLLD, a.low, amount - 32)};
    if (amount >= 32)
        return (struct word_pair){SHIFTED(VPSRLD, a.high, amount - 32), NUMBER(0)};
    if (goes_left)
        return (struct word_pair){SHIFTED(VPSLLD, a.low, amount),
                                  LANES(VPOR, SHIFTED(VPSLLD, a.high, amount), SHIFTED(VPSRLD, a.low, 32 - amount))};
    return (struct word_pair){LANES(VPOR, SHIFTED(VPSRLD, a.low, amount), SHIFTED(VPSLLD, a.high, 32 - amount)),
                              SHIFTED(VPSRLD, a.high, amount)};
}

/* A shift that brings in zeros, by the operation's second input. */
static struct word_pair pair_shifted(struct emitter *e, struct word_pair a, bool goes_left)
{
    uint64_t amount = 0;
    if (input_is_number(e, 1, &amount))
        return pair_shifted_by_constant(e, a, goes_left, (unsigned)amount);
    struct wide_lanes wide = lanes_widen(e, a);
    struct wide_lanes amounts = lanes_widen(e, (struct word_pair){input_word(e, 1), NUMBER(0)});
    for (unsigned i = 0; i < 2; i++)
        wide.parts[i] =
            lanes_binary(e, goes_left ? X86(VPSLLVQ) : X86(VPSRLVQ), wide.parts[i], amounts.parts[i], NO_IMMEDIATE);
    return lanes_split(e, wide);
}

/* A negative number is inverted before and after, which brings in ones. */
static struct word_pair pair_shifted_right(struct emitter *e, struct word_pair a)
{
    struct lanes sign = type_is_signed(e->op->type) ? SHIFTED(VPSRAD, a.high, 31) : NUMBER(0);
    struct word_pair result =
        pair_shifted(e, (struct word_pair){LANES(VPXOR, a.low, sign), LANES(VPXOR, a.high, sign)}, false);
    return (struct word_pair){LANES(VPXOR, result.low, sign), LANES(VPXOR, result.high, sign)};
}

static struct word_pair compute_on_pairs(struct emitter *e)
{
    const struct op *op = e->op;
    struct word_pair a = read_words(e, op->in[0]);
    struct word_pair zero = {NUMBER(0), NUMBER(0)};
    switch (op->opcode) {
    case OP_add: return pair_sum(e, a, read_words(e, op->in[1]));
    case OP_subtract: return pair_difference(e, a, read_words(e, op->in[1]));
    case OP_negate: return pair_difference(e, zero, a);
    case OP_absolute: return pair_select(e, a.high, pair_difference(e, zero, a), a);
    case OP_multiply: return pair_product(e);
    case OP_multiply_add: return pair_sum(e, pair_product(e), read_words(e, op->in[2]));
    case OP_shift_left: return pair_shifted(e, a, true);
    case OP_shift_right: return pair_shifted_right(e, a);
    default: break;
    }
    struct word_pair b = read_words(e, op->in[1]);
    struct lanes is_less = pair_less(e, a, b, type_is_signed(op->type));
    return op->opcode == OP_minimum ? pair_select(e, is_less, a, b) : pair_select(e, is_less, b, a);
}

/* Addresses. An access that finds its address in the form of struct indexed never needs its two words. */

enum { LARGEST_SCALE = 1 << 20 };

static struct indexed scaled(struct emitter *e, struct indexed form, uint64_t factor)
{
    if (!form.scale || factor > LARGEST_SCALE || form.scale * factor > LARGEST_SCALE)
        return (struct indexed){0};
    form.origin = scalar_binary(&e->sequence, X86(IMUL), 8, form.origin, scalar_number(&e->sequence, factor));
    form.scale *= (uint32_t)factor;
    return form;
}

static struct indexed moved_by_input(struct emitter *e, struct indexed form, unsigned index)
{
    if (!form.scale || !pattern_is_uniform(input_pattern(e, index)))
        return (struct indexed){0};
    form.origin = scalar_binary(&e->sequence, X86(ADD), 8, form.origin, read_base(e, e->op->in[index]));
    return form;
}

static struct indexed indexed_product(struct emitter *e)
{
    struct indexed form = peek_value(e, e->op->in[0]).indexed;
    if (op_has(e->op, MOD_wide))
        form = indexed_word(e, input_word(e, 0), type_is_signed(e->op->type));
    uint64_t factor = 0;
    return input_is_number(e, 1, &factor) ? scaled(e, form, factor) : (struct indexed){0};
}

static struct indexed indexed_result(struct emitter *e)
{
    struct indexed first = peek_value(e, e->op->in[0]).indexed;
    uint64_t amount = 0;
    switch (e->op->opcode) {
    case OP_multiply: return indexed_product(e);
    case OP_multiply_add: return moved_by_input(e, indexed_product(e), 2);
    case OP_shift_left:
        return input_is_number(e, 1, &amount) && amount < 32 ? scaled(e, first, bit_at(amount)) : (struct indexed){0};
    case OP_add:
        return first.scale ? moved_by_input(e, first, 1) : moved_by_input(e, peek_value(e, e->op->in[1]).indexed, 0);
    default: return (struct indexed){0};
    }
}

struct value compute_integer(struct emitter *e)
{
    bool is_pair = e->op->out[0].slots == 2;
    struct lanes bitwise = compute_bitwise(e, 0);
    if (bitwise.pieces[0])
        return is_pair ? value_of_words((struct word_pair){bitwise, compute_bitwise(e, 1)}) : value_of_word(bitwise);
    if (!is_pair)
        return value_of_word(compute_on_words(e));
    struct value result = value_of_words(compute_on_pairs(e));
    result.indexed = indexed_result(e);
    return result;
}
