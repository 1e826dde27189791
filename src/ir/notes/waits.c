/* Tells a volatile load of a flag from one of data, and a wait at an mbarrier from a test that nothing heeds, by what
 * becomes of their results. */
#include "ir/notes/annotate.h"

#include "ir/number_map.h"

struct search {
    struct draft *draft;
    const struct flow_graph *graph;
    uint32_t *loops_before; /* by block: how many loops end in earlier blocks */
    enum value_use *uses;   /* by virtual register */
    struct worklist list;
};

static uint32_t *count_loops_before(struct arena *arena, const struct flow_graph *graph)
{
    uint32_t *before = ARENA_NEW(arena, uint32_t, graph->block_count + 1);
    FOR_EACH_ITEM(loop, &graph->loops)
        before[loop->last_block + 1]++;
    for (uint32_t block = 1; block <= graph->block_count; block++)
        before[block] += before[block - 1];
    return before;
}

/* Whether the operation at an index is a branch that goes back, or goes forward past the end of a loop. */
static bool repeats_or_leaves_loop(const struct search *search, uint32_t index)
{
    const struct op *op = &search->graph->ops[index];
    if (op->flow != FLOW_BRANCH)
        return false;
    uint32_t from = search->graph->block_of[index];
    uint32_t to = search->graph->block_of[op->target];
    return to <= from || search->loops_before[to] > search->loops_before[from];
}

/* What an operation does with its guard. A guarded branch may be followed by a plain one, which is then its other way.
 * The last operation has no guard, so there is always a next. */
static enum value_use use_of_guard(const struct search *search, uint32_t index)
{
    const struct op *op = &search->graph->ops[index];
    bool has_other_way = op->flow == FLOW_BRANCH && op[1].guard == GUARD_NONE;
    if (repeats_or_leaves_loop(search, index) || (has_other_way && repeats_or_leaves_loop(search, index + 1)))
        return USE_POLLS;
    return USE_DECIDES;
}

/* The highest use of any of an operation's results. */
static enum value_use use_of_results(const struct op *op, const enum value_use *uses)
{
    enum value_use use = USE_DATA;
    for (unsigned i = 0; i < op->out_count; i++)
        use = MAX(use, uses[op->out[i].index]);
    return use;
}

/* What an operation does with its inputs. A value that goes to the stack is not followed, so it may poll. */
static enum value_use use_of_inputs(const struct op *op, const enum value_use *uses)
{
    /* Code that is built for debugging keeps its variables on the stack, through generic addresses. */
    bool is_in_frame = op->space == SPACE_PARAM || op->space == SPACE_LOCAL ||
                       (op->space == SPACE_GENERIC && op->is_for_debugging && !op->may_poll);
    if (op->timing == TIMING_STORE && is_in_frame)
        return USE_POLLS;
    return op->timing == TIMING_LOAD ? USE_DATA : use_of_results(op, uses);
}

static void raise_use(struct search *search, struct operand operand, enum value_use use)
{
    if (operand.file != FILE_FRAME || search->uses[operand.index] >= use)
        return;
    search->uses[operand.index] = use;
    worklist_note_change(&search->list, operand.index);
}

static bool is_volatile_load(const struct op *op)
{
    return op->opcode == OP_load && op_has(op, MOD_volatile);
}

static bool may_be_a_wait(const struct op *op)
{
    return is_volatile_load(op) || op->opcode == OP_mbarrier_test;
}

static bool may_have_waits(const struct draft *draft)
{
    FOR_EACH_ITEM(op, &draft->ops)
        if (may_be_a_wait(op))
            return true;
    return false;
}

/* Spreads uses back from the guards to the registers that those were computed from. */
static void spread_uses(struct search *search)
{
    for (uint32_t index = 0; worklist_take(&search->list, &index);) {
        const struct op *op = &search->graph->ops[index];
        enum value_use use = use_of_inputs(op, search->uses);
        for (unsigned input = 0; input < op->in_count; input++)
            raise_use(search, op->in[input], use);
        if (op->guard != GUARD_NONE)
            raise_use(search, op->in[op->in_count], use_of_guard(search, index));
    }
}

/* Flags that one thread reads for its whole CTA */

static bool may_reach_shared(const struct op *op)
{
    return op->space == SPACE_SHARED || op->space == SPACE_GENERIC;
}

/* Where the loads from shared memory lie whose values decide branches. */
struct deciding_loads {
    struct text_map arrays; /* by their starts */
    bool may_be_anywhere;
};

static struct deciding_loads find_deciding_loads(struct draft *draft, const enum value_use *uses)
{
    /* A function's caller may load what it has stored. */
    struct deciding_loads loads = {.may_be_anywhere = !draft->routine->function->is_kernel};
    FOR_EACH_ITEM(op, &draft->ops) {
        if (op->opcode != OP_load || !may_reach_shared(op) || use_of_results(op, uses) == USE_DATA)
            continue;
        if (shared_array_of(op))
            number_map_put(&loads.arrays, draft->scratch, shared_array_of(op)->start, op);
        else
            loads.may_be_anywhere |= op->space == SPACE_SHARED;
    }
    return loads;
}

/* Whether a store may write what one of those loads reads. */
static bool may_feed(const struct op *store, const struct deciding_loads *loads)
{
    const struct anchor *array = shared_array_of(store);
    if (!array)
        return store->space == SPACE_SHARED && (loads->may_be_anywhere || loads->arrays.count);
    return loads->may_be_anywhere || number_map_find(&loads->arrays, array->start);
}

/* A value also decides a branch if it is stored where such a load finds it. That does not hold for an element of a
 * shared array, or a reduction whose result is tested would pass for a set of flags. */
static void note_relayed_flags(struct search *search)
{
    struct draft *draft = search->draft;
    const struct deciding_loads loads = find_deciding_loads(draft, search->uses);
    FOR_EACH_ITEM(op, &draft->ops)
        if (op->opcode == OP_store && may_reach_shared(op) && may_feed(op, &loads))
            for (unsigned i = 1; i <= op->vector; i++)
                raise_use(search, op->in[i], USE_DECIDES);
    spread_uses(search);
    FOR_EACH_ITEM(op, &draft->ops) {
        const struct anchor *array = shared_array_of(op);
        bool may_be_flag = array ? array->bytes == type_bytes(op->type) : op->space != SPACE_SHARED;
        if (is_volatile_load(op) && may_be_flag)
            op->notes->use = use_of_results(op, search->uses);
    }
}

void note_waits(struct draft *draft)
{
    if (!may_have_waits(draft))
        return;
    const struct flow_graph *graph = draft_flow_graph(draft);
    struct search search = {.draft = draft,
                            .graph = graph,
                            .loops_before = count_loops_before(draft->scratch, graph),
                            .uses = ARENA_NEW(draft->scratch, enum value_use, draft->registers.count),
                            .list = draft_worklist(draft, DIRECTION_BACKWARD)};
    spread_uses(&search);
    FOR_EACH_ITEM(op, &draft->ops)
        if (may_be_a_wait(op))
            need_notes(draft, op)->use = use_of_results(op, search.uses);
    note_relayed_flags(&search);
    if (draft->routine->function->is_kernel)
        note_limits(draft, graph);
}
