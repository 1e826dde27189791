/* Tells a volatile load of a flag from one of data, and a wait at an mbarrier from a test that nothing heeds, by what
 * becomes of their results. */
#include "ptx/compile/notes.h"

#include "ptx/lower/lower.h"

struct op_notes *need_notes(struct draft *draft, struct op *op)
{
    if (!op->notes)
        op->notes = ARENA_NEW(&draft->compiler->kernel->arena, struct op_notes, 1);
    return op->notes;
}

/* For each of the routine's operations, and for its end: how many earlier ones branch backwards. */
static uint32_t *count_loop_ends(struct draft *draft)
{
    const struct op *ops = routine_ops(draft);
    uint32_t *before = ARENA_NEW(&draft->compiler->scratch, uint32_t, routine_length(draft) + 1);
    for (uint32_t i = 0; i < routine_length(draft); i++)
        before[i + 1] = before[i] + (ops[i].flow == FLOW_BRANCH && ops[i].target - draft->routine->entry <= i);
    return before;
}

/* Whether a branch goes back, or goes forward past the end of a loop. */
static bool repeats_or_leaves_loop(const struct draft *draft, const uint32_t *loop_ends, uint32_t index)
{
    const struct op *op = &routine_ops(draft)[index];
    if (op->flow != FLOW_BRANCH)
        return false;
    uint32_t target = op->target - draft->routine->entry;
    return target <= index || loop_ends[target] > loop_ends[index];
}

/* A guarded branch may be followed by a plain one, which is then its other way. The last operation has no guard. */
static enum value_use use_of_guard(const struct draft *draft, const uint32_t *loop_ends, uint32_t index)
{
    const struct op *op = &routine_ops(draft)[index];
    bool has_other_way = op->flow == FLOW_BRANCH && op[1].guard == GUARD_NONE;
    if (repeats_or_leaves_loop(draft, loop_ends, index) ||
        (has_other_way && repeats_or_leaves_loop(draft, loop_ends, index + 1)))
        return USE_POLLS;
    return USE_DECIDES;
}

static enum value_use use_of_results(const struct op *op, const enum value_use *uses)
{
    enum value_use use = USE_DATA;
    for (unsigned i = 0; i < op->out_count; i++)
        use = MAX(use, uses[op->out[i].index]);
    return use;
}

static enum value_use use_of_inputs(const struct op *op, const enum value_use *uses)
{
    /* Code that is built for debugging keeps its variables on the stack, through generic addresses. */
    bool is_in_frame = op->space == SPACE_PARAM || op->space == SPACE_LOCAL ||
                       (op->space == SPACE_GENERIC && op->unit->is_for_debugging && !op->may_poll);
    if (op->timing == TIMING_STORE && is_in_frame)
        return USE_POLLS;
    return op->timing == TIMING_LOAD ? USE_DATA : use_of_results(op, uses);
}

/* Returns whether that changed anything. */
static bool raise_use(enum value_use *uses, struct operand operand, enum value_use use)
{
    if (operand.file != FILE_FRAME || uses[operand.index] >= use)
        return false;
    uses[operand.index] = use;
    return true;
}

static bool may_be_a_wait(const struct op *op)
{
    return op->timing == TIMING_LOAD && (op_has(op, MOD_volatile) || is_named(op, "mbarrier"));
}

static bool may_have_waits(const struct draft *draft)
{
    for (uint32_t i = 0; i < routine_length(draft); i++)
        if (may_be_a_wait(&routine_ops(draft)[i]))
            return true;
    return false;
}

/* Uses spread back from the guards to the registers that they were computed from. */
static void note_uses(struct draft *draft)
{
    struct op *ops = routine_ops(draft);
    const uint32_t *loop_ends = count_loop_ends(draft);
    enum value_use *uses = ARENA_NEW(&draft->compiler->scratch, enum value_use, draft->registers.count);
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = routine_length(draft); i-- > 0;) {
            const struct op *op = &ops[i];
            enum value_use use = use_of_inputs(op, uses);
            for (unsigned input = 0; input < op->in_count; input++)
                changed |= raise_use(uses, op->in[input], use);
            if (op->guard != GUARD_NONE)
                changed |= raise_use(uses, op->in[op->in_count], use_of_guard(draft, loop_ends, i));
        }
    }
    for (struct op *op = ops; op < ops + routine_length(draft); op++)
        if (may_be_a_wait(op))
            need_notes(draft, op)->use = use_of_results(op, uses);
}

void take_notes(struct draft *draft, const uint32_t *first_ops)
{
    struct kernel *kernel = draft->compiler->kernel;
    if (!draft->compiler->target.keeps_accesses)
        return;
    if (!kernel->notes)
        kernel->notes = ARENA_NEW(&kernel->arena, struct kernel_notes, 1);
    note_anchors(draft, first_ops);
    if (may_have_waits(draft))
        note_uses(draft);
}
