/* Finds the volatile loads from shared memory that give a limit, as in `if (i < count)` or `for (...; i < count; i++)`.
 * They decide branches, as flags do, but nothing waits for them to change, so they read data. Where a kernel may poll
 * shared memory at all, its loads are left as flags. */
#include "ir/notes/annotate.h"
#include "ir/number_map.h"

/* What is done with a register. */
struct usage {
    const struct op *ranking; /* a comparison that asks whether it is greater than another variable, or null */
    bool has_other_readers;
    const struct basic_block *counting_block; /* one that adds a constant to it, or null */
};

struct survey {
    struct draft *draft;
    const struct flow_graph *graph;
    struct usage *usages; /* by register */
};

static const struct basic_block *block_of(const struct survey *survey, const struct op *op)
{
    const struct flow_graph *graph = survey->graph;
    return &graph->blocks[graph->block_of[op - graph->ops]];
}

static bool is_constant(const struct draft *draft, struct operand operand)
{
    uint64_t bits = 0;
    return constant_of(draft->builder, operand, &bits);
}

/* Whether an operation asks which of two integers is the greater, and neither is a constant. */
static bool ranks_variables(const struct draft *draft, const struct op *op)
{
    return op->opcode == OP_compare && !op_has(op, MOD_eq) && !op_has(op, MOD_ne) && !type_is_float(op->type) &&
           !is_constant(draft, op->in[0]) && !is_constant(draft, op->in[1]);
}

/* Whether an operation always adds a constant to a register. */
static bool counts(const struct draft *draft, const struct op *op)
{
    return op->opcode == OP_add && op->guard == GUARD_NONE && op->in[0].file == FILE_FRAME &&
           op->in[0].index == op->out[0].index && is_constant(draft, op->in[1]);
}

static void note_usages(struct survey *survey, const struct op *op)
{
    if (counts(survey->draft, op))
        survey->usages[op->out[0].index].counting_block = block_of(survey, op);
    for (unsigned i = 0; i < op->in_count; i++) {
        if (op->in[i].file != FILE_FRAME)
            continue;
        if (ranks_variables(survey->draft, op))
            survey->usages[op->in[i].index].ranking = op;
        else
            survey->usages[op->in[i].index].has_other_readers = true;
    }
}

/* The comparison that ranks what a load brings, if nothing else is done with that. Else null. */
static const struct op *ranking_of(const struct survey *survey, const struct op *load)
{
    const struct usage *usage = &survey->usages[load->out[0].index];
    return load->out_count == 1 && !usage->has_other_readers ? usage->ranking : NULL;
}

/* Whether a load is the limit of a counter that moves on in each iteration, in a loop that no other loop repeats. */
static bool limits_counter(const struct survey *survey, const struct op *load)
{
    const struct op *ranking = ranking_of(survey, load);
    if (!ranking || block_of(survey, load)->loop_depth != 1)
        return false;
    for (unsigned i = 0; i < 2; i++)
        if (ranking->in[i].file == FILE_FRAME &&
            survey->usages[ranking->in[i].index].counting_block == block_of(survey, ranking))
            return true;
    return false;
}

static bool may_read_shared_flag(const struct op *op)
{
    return op->opcode == OP_load && op_has(op, MOD_volatile) && op->space != SPACE_GLOBAL && op->notes &&
           op->notes->use != USE_DATA;
}

/* Collects, by their starts, the arrays that hold the limits of loops. False if some loop may poll instead. */
static bool find_loop_limits(const struct survey *survey, struct text_map *arrays)
{
    struct draft *draft = survey->draft;
    FOR_EACH_ITEM(op, &draft->ops) {
        if (!may_read_shared_flag(op) || !block_of(survey, op)->loop_depth)
            continue;
        if (!limits_counter(survey, op))
            return false;
        if (shared_array_of(op))
            number_map_put(arrays, draft->scratch, shared_array_of(op)->start, op);
    }
    return true;
}

void note_limits(struct draft *draft, const struct flow_graph *graph)
{
    struct survey survey = {
        .draft = draft, .graph = graph, .usages = ARENA_NEW(draft->scratch, struct usage, draft->registers.count)};
    FOR_EACH_ITEM(op, &draft->ops)
        note_usages(&survey, op);
    struct text_map loop_limits = {0};
    if (!find_loop_limits(&survey, &loop_limits))
        return;
    FOR_EACH_ITEM(op, &draft->ops) {
        if (!may_read_shared_flag(op) || op->space != SPACE_SHARED)
            continue;
        /* A loop's limit is also compared with a constant, before the first iteration. */
        const struct anchor *array = shared_array_of(op);
        bool may_skip_loop = op->notes->use == USE_POLLS && array && array->kind == ANCHOR_SHARED_ARRAY;
        if (ranking_of(&survey, op) || (may_skip_loop && number_map_find(&loop_limits, array->start)))
            op->notes->use = USE_DATA;
    }
}
