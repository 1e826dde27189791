#include "jit/emit/loop_sums.h"

#include "jit/emit/core/values.h"

/* Whether an operation takes all its inputs for numbers of f32, and never for their bits. */
static bool computes_on_singles(const struct op *op)
{
    switch (op->opcode) {
    case OP_add:
    case OP_subtract:
    case OP_multiply:
    case OP_fma:
    case OP_minimum:
    case OP_maximum:
    case OP_compare: return op->last_type == TYPE_f32;
    default: return false;
    }
}

static bool overlaps(struct operand operand, uint32_t slot)
{
    return operand.file == FILE_FRAME && slot - operand.index < operand.slots;
}

bool is_loop_sum(const struct emitter *e, uint32_t slot)
{
    const struct op *ops = e->plan->kernel->ops.items;
    const struct op *last = &ops[e->block->end - 1];
    const struct value *value = &e->values[slot];
    if (last->flow != FLOW_BRANCH || last->target != e->block->first || !value->may_have_odd_nans ||
        value->pattern.slots)
        return false;
    for (const struct op *op = &ops[e->block->first]; op < last; op++) {
        for (unsigned i = 0; i < op_read_count(op); i++)
            if (overlaps(op->in[i], slot) && !computes_on_singles(op))
                return false;
        for (unsigned i = 0; i < op->out_count; i++)
            if (overlaps(op->out[i], slot))
                return op->guard == GUARD_NONE;
    }
    return false;
}

void leave_loop_sums_as_they_are(struct emitter *e)
{
    FOR_EACH_ITEM(slot, &e->listed)
        if (e->values[*slot].is_unsaved && is_loop_sum(e, *slot)) {
            e->values[*slot].may_have_odd_nans = false;
            *LIST_PUSH(&e->scratch, &e->loop_sums) = *slot;
        }
}

void finish_loop_sums(struct emitter *e, const struct plan_block *block)
{
    if (block == e->block)
        return;
    FOR_EACH_ITEM(slot, &e->loop_sums)
        if (bitset_has(block->live, *slot))
            make_nans_canonical(e, *slot);
}
