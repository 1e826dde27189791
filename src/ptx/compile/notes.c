/* Tells a volatile load of a flag from one of data, and a wait at an mbarrier from a test that nothing heeds, by what
 * becomes of their results. */
#include "ptx/compile/notes.h"

#include "ir/number_map.h"
#include "ptx/lower/lower.h"

struct op_notes *need_notes(struct draft *draft, struct op *op)
{
    if (!op->notes)
        op->notes = ARENA_NEW(&draft->compiler->kernel->arena, struct op_notes, 1);
    return op->notes;
}

const struct anchor *shared_array_of(const struct op *op)
{
    const struct anchor *anchor = op->notes ? op->notes->address : NULL;
    return anchor && (anchor->kind == ANCHOR_SHARED_ARRAY || anchor->kind == ANCHOR_DYNAMIC_SHARED) ? anchor : NULL;
}

static void worklist_add(struct worklist *list, uint32_t index)
{
    if (!list->is_waiting[index])
        list->stack[list->count++] = index;
    list->is_waiting[index] = true;
}

struct worklist worklist_create(struct draft *draft, bool goes_forward)
{
    struct arena *scratch = &draft->compiler->scratch;
    uint32_t length = routine_length(draft);
    struct worklist list = {.stack = ARENA_NEW(scratch, uint32_t, length),
                            .is_waiting = ARENA_NEW(scratch, bool, length),
                            .dependents = arena_array(scratch, draft->registers.count, sizeof *list.dependents)};
    for (uint32_t index = 0; index < length; index++) {
        const struct op *op = &routine_ops(draft)[index];
        const struct operand *operands = goes_forward ? op->in : op->out;
        for (unsigned i = 0; i < (goes_forward ? op->in_count : op->out_count); i++)
            if (operands[i].file == FILE_FRAME)
                *LIST_PUSH(scratch, &list.dependents[operands[i].index]) = index;
        worklist_add(&list, goes_forward ? length - 1 - index : index);
    }
    return list;
}

bool worklist_take(struct worklist *list, uint32_t *index)
{
    if (!list->count)
        return false;
    *index = list->stack[--list->count];
    list->is_waiting[*index] = false;
    return true;
}

void worklist_note_change(struct worklist *list, uint32_t id)
{
    FOR_EACH_ITEM(index, &list->dependents[id])
        worklist_add(list, *index);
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

static void raise_use(struct worklist *list, enum value_use *uses, struct operand operand, enum value_use use)
{
    if (operand.file != FILE_FRAME || uses[operand.index] >= use)
        return;
    uses[operand.index] = use;
    worklist_note_change(list, operand.index);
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
static void spread_uses(struct draft *draft, struct worklist *list, enum value_use *uses)
{
    const uint32_t *loop_ends = count_loop_ends(draft);
    for (uint32_t index = 0; worklist_take(list, &index);) {
        const struct op *op = &routine_ops(draft)[index];
        enum value_use use = use_of_inputs(op, uses);
        for (unsigned input = 0; input < op->in_count; input++)
            raise_use(list, uses, op->in[input], use);
        if (op->guard != GUARD_NONE)
            raise_use(list, uses, op->in[op->in_count], use_of_guard(draft, loop_ends, index));
    }
}

/* Flags that one thread reads for its whole CTA */

static bool may_reach_shared(const struct op *op, enum timing_class timing)
{
    bool is_plain = op->form->native == NATIVE_LOAD || op->form->native == NATIVE_STORE;
    return is_plain && op->form->timing == timing && (op->space == SPACE_SHARED || op->space == SPACE_GENERIC);
}

/* Where the loads from shared memory lie whose values decide branches. */
struct deciding_loads {
    struct text_map arrays; /* by their starts */
    bool may_be_anywhere;
};

static struct deciding_loads find_deciding_loads(struct draft *draft, const enum value_use *uses)
{
    /* A function's caller may load what it has stored. */
    struct deciding_loads loads = {.may_be_anywhere = !draft->function->is_kernel};
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        if (!may_reach_shared(op, TIMING_LOAD) || use_of_results(op, uses) == USE_DATA)
            continue;
        if (shared_array_of(op))
            number_map_put(&loads.arrays, &draft->compiler->scratch, shared_array_of(op)->start, op);
        else
            loads.may_be_anywhere |= op->space == SPACE_SHARED;
    }
    return loads;
}

static bool may_feed(const struct op *store, const struct deciding_loads *loads)
{
    const struct anchor *array = shared_array_of(store);
    if (!array)
        return store->space == SPACE_SHARED && (loads->may_be_anywhere || loads->arrays.count);
    return loads->may_be_anywhere || number_map_find(&loads->arrays, array->start);
}

/* A value also decides a branch if it is stored where such a load finds it. That does not hold for an element of a
 * shared array, or a reduction whose result is tested would pass for a set of flags. */
static void note_relayed_flags(struct draft *draft, struct worklist *list, enum value_use *uses)
{
    struct op *ops = routine_ops(draft), *end = ops + routine_length(draft);
    const struct deciding_loads loads = find_deciding_loads(draft, uses);
    for (const struct op *op = ops; op < end; op++)
        if (may_reach_shared(op, TIMING_STORE) && may_feed(op, &loads))
            for (unsigned i = 1; i <= op->vector; i++)
                raise_use(list, uses, op->in[i], USE_DECIDES);
    spread_uses(draft, list, uses);
    for (struct op *op = ops; op < end; op++) {
        const struct anchor *array = shared_array_of(op);
        bool is_scalar = array && array->bytes == type_bytes(op->type);
        if (may_be_a_wait(op) && op_has(op, MOD_volatile) && (is_scalar || (!array && op->space != SPACE_SHARED)))
            op->notes->use = use_of_results(op, uses);
    }
}

static void note_uses(struct draft *draft)
{
    struct op *ops = routine_ops(draft);
    enum value_use *uses = ARENA_NEW(&draft->compiler->scratch, enum value_use, draft->registers.count);
    struct worklist list = worklist_create(draft, false);
    spread_uses(draft, &list, uses);
    for (struct op *op = ops; op < ops + routine_length(draft); op++)
        if (may_be_a_wait(op))
            need_notes(draft, op)->use = use_of_results(op, uses);
    note_relayed_flags(draft, &list, uses);
    if (draft->function->is_kernel)
        note_limits(draft);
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
