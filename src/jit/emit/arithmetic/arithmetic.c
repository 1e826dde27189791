#include "jit/emit/arithmetic/arithmetic.h"

#include "jit/emit/arithmetic/parts.h"
#include "jit/emit/core/checks.h"

/* Widening keeps an input's steps only if no lane's 32 bits have wrapped round. */
static bool may_wrap(const struct op *op, const struct op_plan *op_plan, unsigned index)
{
    struct pattern in = op_plan->patterns[op->out_count + index];
    if (!in.steps || pattern_is_constant(in) || in.slots >= op_plan->patterns[0].slots)
        return false;
    return !pattern_varies_only_within(in, in.known_bits);
}

bool arithmetic_needs_check(const struct op *op, const struct op_plan *op_plan)
{
    for (unsigned i = 0; i < op->in_count; i++)
        if (may_wrap(op, op_plan, i))
            return true;
    return pattern_assumes_inside(op, op_plan->patterns);
}

static void check_widened_inputs(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->in_count; i++) {
        if (!may_wrap(e->op, e->op_plan, i))
            continue;
        allow_checks(e);
        struct step_range steps = pattern_range(input_pattern(e, i));
        int64_t least_number = type_is_signed(e->op->last_type) ? INT32_MIN : 0;
        host_value above_least = scalar_plus(&e->sequence, 4, read_base(e, e->op->in[i]), steps.least - least_number);
        uint32_t room = UINT32_MAX - (uint32_t)(steps.most - steps.least);
        check(e, scalar_compare_with(&e->sequence, 4, above_least, IS_NOT_ABOVE, room));
    }
}

/* A vector keeps whatever is known about it. */
static struct value moved(struct emitter *e)
{
    struct value source = peek_value(e, e->op->in[0]);
    bool is_in_hand = source.words[0].pieces[0] && !source.pattern.slots;
    return is_in_hand && source.slots == e->op->out[0].slots ? source : value_of_words(read_words(e, e->op->in[0]));
}

static struct value selected(struct emitter *e)
{
    struct lanes truths = input_word(e, 2);
    struct value result = {0};
    for (unsigned word = 0; word < e->op->out[0].slots; word++)
        result.words[word] =
            lanes_select(e, truths, read_word(e, e->op->in[0], word), read_word(e, e->op->in[1], word));
    return result;
}

static struct value compute_on_vectors(struct emitter *e)
{
    const struct op *op = e->op;
    switch (op->opcode) {
    case OP_move:
    case OP_to_generic:
    case OP_from_generic: return moved(e);
    case OP_select: return selected(e);
    case OP_pack: return pack_fields(e);
    case OP_compare: return value_of_word(type_is_float(op->last_type) ? compare_floats(e) : compare_integers(e));
    case OP_convert: return compute_conversion(e);
    case OP_funnel_shift_left:
    case OP_funnel_shift_right:
    case OP_extract_field:
    case OP_insert_field:
    case OP_permute_bytes:
    case OP_dot_4:
    case OP_count_bits:
    case OP_count_leading_zeros:
    case OP_logic_3: return value_of_word(compute_fields(e));
    default: return type_is_float(op->type) ? compute_float(e) : compute_integer(e);
    }
}

/* A result that has a pattern and that takes vectors gets its base from their first lane. If it is uniform, all four
 * pieces are one. */
void emit_arithmetic(struct emitter *e)
{
    if (e->op->opcode == OP_unpack) {
        emit_unpack(e);
        return;
    }
    if (pattern_assumes_inside(e->op, e->op_plan->patterns)) {
        deliver(e, 0, value_of_base(compute_base_inside(e)));
        return;
    }
    check_widened_inputs(e);
    host_value base = e->op_plan->patterns[0].slots ? compute_base(e) : 0;
    deliver(e, 0, base ? value_of_base(base) : compute_on_vectors(e));
}
