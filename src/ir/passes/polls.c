/* Finds the polls and atomics on which a loop may wait. One that keeps seeing the same value makes its path give way
 * to the warp's other lanes, which changes how lanes are grouped, and so the count of warp instructions. What it sees
 * can depend on timing, so the rest must not do that, or the two modes would count differently. */
#include "ir/passes/passes.h"

static bool has_polls(const struct draft *draft)
{
    FOR_EACH_ITEM(op, &draft->ops)
        if (op->may_poll || op_has_effect(op, EFFECT_ATOMIC | EFFECT_ON_MBARRIER))
            return true;
    return false;
}

/* Whether an operation's inputs may decide a branch, whatever becomes of its results. A value is not followed through
 * the stack or shared memory, from which it may come back to one. */
static bool may_decide(const struct op *op)
{
    return op->flow != FLOW_NEXT || (op->timing == TIMING_STORE && op->space != SPACE_GLOBAL);
}

/* `decides` says, by register, whether its value can reach a branch. */
static bool any_result_decides(const struct op *op, const bool *decides)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (decides[op->out[i].index])
            return true;
    return false;
}

void mark_spinning_polls(struct draft *draft)
{
    /* The counts in a capture or a checkpoint of format 1 were taken when any poll could spin. */
    if (draft->builder->kernel->module->is_from_format_1) {
        FOR_EACH_ITEM(op, &draft->ops)
            op->may_spin = true;
        return;
    }
    if (!has_polls(draft))
        return;
    bool *decides = ARENA_NEW(draft->scratch, bool, draft->registers.count);
    struct worklist list = draft_worklist(draft, DIRECTION_BACKWARD);
    for (uint32_t index = 0; worklist_take(&list, &index);) {
        struct op *op = &draft->ops.items[index];
        op->may_spin = any_result_decides(op, decides);
        if (!op->may_spin && !may_decide(op))
            continue;
        for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
            if (in->file != FILE_FRAME || decides[in->index])
                continue;
            decides[in->index] = true;
            worklist_note_change(&list, in->index);
        }
    }
}
