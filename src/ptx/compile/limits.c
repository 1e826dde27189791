/* Finds the volatile loads from shared memory that give a limit, as in `if (i < count)` or `for (...; i < count; i++)`.
 * They decide branches, as flags do, but nothing waits for them to change, so they read data. Where a kernel may poll
 * shared memory at all, its loads are left as flags. */
#include "ir/number_map.h"
#include "ptx/compile/notes.h"
#include "ptx/lower/lower.h"

/* Where an operation lies in the flow of control. */
struct flow_position {
    int loop_depth;
    uint32_t block; /* counted from 1 */
};

/* What is done with a register. */
struct usage {
    const struct op *ranking; /* a comparison that asks whether it is greater than another variable, or null */
    bool has_other_readers;
    uint32_t counting_block; /* one that adds a constant to it, or 0 */
};

struct survey {
    struct draft *draft;
    struct flow_position *positions; /* by operation */
    struct usage *usages;            /* by register */
};

/* A loop reaches from a backward branch's target to the branch. Each position first holds only its difference from the
 * one before. */
static struct flow_position *find_positions(struct draft *draft)
{
    uint32_t length = routine_length(draft);
    struct flow_position *positions = ARENA_NEW(&draft->compiler->scratch, struct flow_position, length + 1);
    positions[0].block = 1;
    for (uint32_t index = 0; index < length; index++) {
        const struct op *op = &routine_ops(draft)[index];
        if (op->flow != FLOW_BRANCH)
            continue;
        uint32_t target = op->target - draft->routine->entry;
        positions[target].block = 1;
        positions[index + 1].block = 1;
        if (target <= index) {
            positions[target].loop_depth++;
            positions[index + 1].loop_depth--;
        }
    }
    for (uint32_t index = 1; index < length; index++) {
        positions[index].loop_depth += positions[index - 1].loop_depth;
        positions[index].block += positions[index - 1].block;
    }
    return positions;
}

static bool is_constant(const struct draft *draft, struct operand operand)
{
    uint64_t bits = 0;
    return constant_of(draft->compiler, operand, &bits);
}

/* Whether an operation asks which of two integers is the greater, and neither is a constant. */
static bool ranks_variables(const struct draft *draft, const struct op *op)
{
    return is_named(op, "setp") && !op_has(op, MOD_eq) && !op_has(op, MOD_ne) && !type_is_float(op->type) &&
           !is_constant(draft, op->in[0]) && !is_constant(draft, op->in[1]);
}

/* Whether an operation always adds a constant to a register. */
static bool counts(const struct draft *draft, const struct op *op)
{
    return is_named(op, "add") && op->guard == GUARD_NONE && op->in[0].file == FILE_FRAME &&
           op->in[0].index == op->out[0].index && is_constant(draft, op->in[1]);
}

static struct usage *find_usages(struct draft *draft, const struct flow_position *positions)
{
    struct usage *usages = ARENA_NEW(&draft->compiler->scratch, struct usage, draft->registers.count);
    for (uint32_t index = 0; index < routine_length(draft); index++) {
        const struct op *op = &routine_ops(draft)[index];
        if (counts(draft, op))
            usages[op->out[0].index].counting_block = positions[index].block;
        for (unsigned i = 0; i < op->in_count; i++) {
            if (op->in[i].file != FILE_FRAME)
                continue;
            if (ranks_variables(draft, op))
                usages[op->in[i].index].ranking = op;
            else
                usages[op->in[i].index].has_other_readers = true;
        }
    }
    return usages;
}

static struct flow_position position_of(const struct survey *survey, const struct op *op)
{
    return survey->positions[op - routine_ops(survey->draft)];
}

/* The comparison that ranks what a load brings, if nothing else is done with that. Else null. */
static const struct op *ranking_of(const struct survey *survey, const struct op *load)
{
    const struct usage *usage = &survey->usages[load->out[0].index];
    return load->out_count == 1 && !usage->has_other_readers ? usage->ranking : NULL;
}

/* Whether a load is the limit of a counter that moves on at each lap, in a loop that no other loop repeats. */
static bool limits_counter(const struct survey *survey, const struct op *load)
{
    const struct op *ranking = ranking_of(survey, load);
    if (!ranking || position_of(survey, load).loop_depth != 1)
        return false;
    for (unsigned i = 0; i < 2; i++)
        if (ranking->in[i].file == FILE_FRAME &&
            survey->usages[ranking->in[i].index].counting_block == position_of(survey, ranking).block)
            return true;
    return false;
}

static bool may_read_shared_flag(const struct op *op)
{
    return op->form->native == NATIVE_LOAD && op_has(op, MOD_volatile) && op->space != SPACE_GLOBAL && op->notes &&
           op->notes->use != USE_DATA;
}

/* Collects, by their starts, the arrays that hold the limits of loops. False if some loop may poll instead. */
static bool find_loop_limits(const struct survey *survey, struct text_map *arrays)
{
    struct draft *draft = survey->draft;
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        if (!may_read_shared_flag(op) || !position_of(survey, op).loop_depth)
            continue;
        if (!limits_counter(survey, op))
            return false;
        if (shared_array_of(op))
            number_map_put(arrays, &draft->compiler->scratch, shared_array_of(op)->start, op);
    }
    return true;
}

void note_limits(struct draft *draft)
{
    struct survey survey = {.draft = draft, .positions = find_positions(draft)};
    survey.usages = find_usages(draft, survey.positions);
    struct text_map loop_limits = {0};
    if (!find_loop_limits(&survey, &loop_limits))
        return;
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        if (!may_read_shared_flag(op) || op->space != SPACE_SHARED)
            continue;
        /* A loop's limit is also compared with a constant, before the first lap. */
        const struct anchor *array = shared_array_of(op);
        bool may_skip_loop = op->notes->use == USE_POLLS && array && array->kind == ANCHOR_SHARED_ARRAY;
        if (ranking_of(&survey, op) || (may_skip_loop && number_map_find(&loop_limits, array->start)))
            op->notes->use = USE_DATA;
    }
}
