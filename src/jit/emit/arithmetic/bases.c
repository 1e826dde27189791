/* Arithmetic on the bases of patterns, in the general registers. It has the operations that addresses, counters and
 * loop conditions are made of, on words and on pairs of words. */
#include "jit/emit/arithmetic/parts.h"
#include "jit/emit/core/checks.h"

enum relation integer_relation(const struct op *op)
{
    static const struct {
        enum modifier name;
        enum relation if_unsigned, if_signed;
    } relations[] = {
        {MOD_eq, IS_EQUAL, IS_EQUAL},         {MOD_ne, IS_UNEQUAL, IS_UNEQUAL},   {MOD_lt, IS_BELOW, IS_LESS},
        {MOD_lo, IS_BELOW, IS_BELOW},         {MOD_le, IS_NOT_ABOVE, IS_AT_MOST}, {MOD_ls, IS_NOT_ABOVE, IS_NOT_ABOVE},
        {MOD_gt, IS_ABOVE, IS_GREATER},       {MOD_hi, IS_ABOVE, IS_ABOVE},       {MOD_ge, IS_NOT_BELOW, IS_AT_LEAST},
        {MOD_hs, IS_NOT_BELOW, IS_NOT_BELOW},
    };
    size_t row = 0;
    while (!op_has(op, relations[row].name))
        row++;
    return type_is_signed(op->last_type) ? relations[row].if_signed : relations[row].if_unsigned;
}

static host_value input_base(struct emitter *e, unsigned index)
{
    return read_base(e, e->op->in[index]);
}

static unsigned bytes_of(enum ptx_type type)
{
    return element_bits_of(type) / 8;
}

/* An input of the operation's last type, extended or cut to a size. */
static host_value resized_input(struct emitter *e, unsigned index, unsigned bytes)
{
    enum ptx_type type = e->op->last_type;
    return scalar_resize(&e->sequence, input_base(e, index), bytes_of(type), bytes, type_is_signed(type));
}

static host_value on_two_inputs(struct emitter *e, ZydisMnemonic mnemonic)
{
    return scalar_binary(&e->sequence, mnemonic, bytes_of(e->op->type), input_base(e, 0), input_base(e, 1));
}

static host_value all_ones(struct emitter *e, unsigned bytes)
{
    return scalar_number(&e->sequence, low_bits(UINT64_C(8) * bytes));
}

static host_value product(struct emitter *e, unsigned bytes)
{
    return scalar_binary(&e->sequence, X86(IMUL), bytes, resized_input(e, 0, bytes), resized_input(e, 1, bytes));
}

/* A shift by the type's width or more is defined on the GPU, where the host would take the amount's low bits. */
static host_value shifted(struct emitter *e, ZydisMnemonic mnemonic)
{
    struct sequence *sequence = &e->sequence;
    unsigned bytes = bytes_of(e->op->type);
    host_value amount = input_base(e, 1);
    uint64_t known_amount = 0;
    if (scalar_is_number(sequence, amount, &known_amount) && known_amount < UINT64_C(8) * bytes)
        return scalar_shift(sequence, mnemonic, bytes, input_base(e, 0), amount);
    struct condition is_within = scalar_compare_with(sequence, 4, amount, IS_BELOW, UINT64_C(8) * bytes);
    host_value limited = scalar_select(sequence, is_within, 4, amount, scalar_number(sequence, 8 * bytes - 1));
    host_value result = scalar_shift(sequence, mnemonic, bytes, input_base(e, 0), limited);
    return mnemonic == X86(SAR) ? result
                                : scalar_select(sequence, is_within, bytes, result, scalar_number(sequence, 0));
}

static struct condition inputs_are(struct emitter *e, enum relation relation)
{
    return scalar_compare(&e->sequence, bytes_of(e->op->last_type), input_base(e, 0), relation, input_base(e, 1));
}

static host_value first_input_if(struct emitter *e, struct condition condition)
{
    return scalar_select(&e->sequence, condition, 4U * e->op->out[0].slots, input_base(e, 0), input_base(e, 1));
}

static bool is_whole_words(enum ptx_type type)
{
    return !type_is_float(type) && (element_bits_of(type) == 32 || element_bits_of(type) == 64);
}

static host_value compute_on_integers(struct emitter *e)
{
    const struct op *op = e->op;
    struct sequence *sequence = &e->sequence;
    unsigned bytes = 4U * op->out[0].slots;
    bool is_signed = type_is_signed(op->type);
    switch (op->opcode) {
    case OP_add: return on_two_inputs(e, X86(ADD));
    case OP_subtract: return on_two_inputs(e, X86(SUB));
    case OP_and: return on_two_inputs(e, X86(AND));
    case OP_or: return on_two_inputs(e, X86(OR));
    case OP_xor: return on_two_inputs(e, X86(XOR));
    case OP_not: return scalar_binary(sequence, X86(XOR), bytes, input_base(e, 0), all_ones(e, bytes));
    case OP_negate: return scalar_binary(sequence, X86(SUB), bytes, scalar_number(sequence, 0), input_base(e, 0));
    case OP_multiply: return product(e, bytes);
    case OP_multiply_add: return scalar_binary(sequence, X86(ADD), bytes, product(e, bytes), input_base(e, 2));
    case OP_shift_left: return shifted(e, X86(SHL));
    case OP_shift_right: return shifted(e, is_signed ? X86(SAR) : X86(SHR));
    case OP_minimum: return first_input_if(e, inputs_are(e, is_signed ? IS_LESS : IS_BELOW));
    case OP_maximum: return first_input_if(e, inputs_are(e, is_signed ? IS_GREATER : IS_ABOVE));
    case OP_convert: return resized_input(e, 0, bytes);
    case OP_compare:
        return scalar_select(sequence, inputs_are(e, integer_relation(op)), 4, all_ones(e, 4),
                             scalar_number(sequence, 0));
    default: return 0;
    }
}

host_value compute_base(struct emitter *e)
{
    const struct op *op = e->op;
    if (op->opcode == OP_move || op->opcode == OP_to_generic || op->opcode == OP_from_generic)
        return input_base(e, 0);
    if (op->opcode == OP_select)
        return first_input_if(e, scalar_compare_with(&e->sequence, 4, input_base(e, 2), IS_UNEQUAL, 0));
    return is_whole_words(op->type) && is_whole_words(op->last_type) ? compute_on_integers(e) : 0;
}

/* Warps that are inside. These checks work in 64 bits, where nothing wraps round. */

/* Checks that a base plus each step of an input lies between two bounds, which are included. */
static void check_between(struct emitter *e, unsigned index, host_value base, host_value least, host_value most)
{
    struct sequence *sequence = &e->sequence;
    struct step_range steps = pattern_range(input_pattern(e, index));
    check(e, scalar_compare(sequence, 8, scalar_plus(sequence, 8, base, steps.least), IS_AT_LEAST, least));
    check(e, scalar_compare(sequence, 8, scalar_plus(sequence, 8, base, steps.most), IS_AT_MOST, most));
}

host_value compute_base_inside(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    enum opcode opcode = e->op->opcode;
    bool is_signed = type_is_signed(e->op->type);
    unsigned index = input_pattern(e, 0).steps ? 0 : 1;
    allow_checks(e);
    host_value base = resized_input(e, index, 8);
    host_value bound = resized_input(e, 1 - index, 8);
    host_value zero = scalar_number(sequence, 0);
    host_value least = is_signed ? scalar_number(sequence, (uint64_t)INT32_MIN) : zero;
    host_value most = scalar_number(sequence, is_signed ? INT32_MAX : UINT32_MAX);
    if (opcode == OP_minimum || opcode == OP_maximum) {
        check_between(e, index, base, opcode == OP_minimum ? least : bound, opcode == OP_minimum ? bound : most);
        return input_base(e, index);
    }
    if (opcode == OP_shift_right) {
        check_between(e, index, base, zero, scalar_number(sequence, INT32_MAX));
        return zero;
    }
    check_between(e, index, base, zero, most);
    struct lanes quotients = divide_words(e, OP_divide, lanes_broadcast(e, base), lanes_broadcast(e, bound));
    host_value row = lanes_first_word(e, quotients, 0);
    host_value column = scalar_binary(sequence, X86(SUB), 4, base, scalar_binary(sequence, X86(IMUL), 4, row, bound));
    check_between(e, index, column, zero, scalar_plus(sequence, 8, bound, -1));
    return opcode == OP_divide ? row : column;
}
