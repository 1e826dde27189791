/* Finds the operations that are no instruction of their own on hardware. They still run, so that values stay as PTX
 * defines them, but they take no time. */
#include "ptx/lower/steps.h"

struct folder {
    struct draft *draft;
    const struct flow_graph *graph;
    const struct ptxas_config *ptxas;
    const struct register_use *uses;
    uint32_t *takers; /* by register: how many of its readers can take over its writer's work */
};

/* Operations that are free wherever they stand */

static bool is_banked(const struct folder *folder, struct operand operand)
{
    return operand.file == FILE_CONSTANTS || folder->draft->registers.items[operand.index].is_banked;
}

/* Whether an operation gives a parameter, a launch's size or a constant. Those are operands that need no register. */
static bool reads_bank(const struct folder *folder, const struct op *op)
{
    if (op_special_register(op))
        return op->timing == TIMING_MOVE;
    bool loads = op->opcode == OP_load && op_reads_constant_bank(op);
    bool renames = op_is_copy(op) || (op->opcode == OP_convert && op->timing == TIMING_MOVE);
    return (loads || renames) && is_banked(folder, op->in[0]);
}

/* Whether an operation's results always hold something from the constant bank. */
static bool gives_banked_results(const struct folder *folder, const struct op *op)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (folder->uses[op->out[i].index].writes != 1)
            return false;
    return reads_bank(folder, op);
}

/* Whether an operation only gives a register another name, or modifies an operand on its way. */
static bool is_free_anywhere(const struct op *op)
{
    switch (op->opcode) {
    case OP_move:
    case OP_pack:
    case OP_unpack:
        return op->in[0].file == FILE_FRAME && (op->in_count == 1 || type_bits(op->type) / op->in_count >= 32);
    case OP_convert: return op->timing == TIMING_MOVE || (op->timing == TIMING_INTEGER && op->last_type == TYPE_u32);
    case OP_negate:
    case OP_absolute: return type_is_float(op->type);
    case OP_not: return op->type == TYPE_pred;
    case OP_load: return op->space == SPACE_PARAM;
    case OP_nop: return true;
    default: return op_is_copy(op);
    }
}

static void fold_free_ops(struct folder *folder)
{
    FOR_EACH_ITEM(op, &folder->draft->ops) {
        if (op->guard != GUARD_NONE)
            continue;
        bool is_from_bank = gives_banked_results(folder, op);
        for (unsigned i = 0; is_from_bank && i < op->out_count; i++)
            folder->draft->registers.items[op->out[i].index].is_banked = true;
        op->is_folded |= is_from_bank || is_free_anywhere(op);
    }
}

/* Operations that their readers take over */

static bool is_integer_sum(const struct op *op)
{
    return (op->opcode == OP_add || op->opcode == OP_subtract) && op_is_plain_integer(op);
}

static bool is_logic(const struct op *op)
{
    return op->opcode == OP_and || op->opcode == OP_or || op->opcode == OP_xor || op->opcode == OP_not;
}

static bool is_integer_product(const struct op *op)
{
    return op->opcode == OP_multiply && !type_is_float(op->type);
}

static bool is_scaling(const struct op *op)
{
    return is_integer_product(op) || (op->opcode == OP_shift_left && op->in[1].file == FILE_CONSTANTS);
}

/* Whether an access's addressing mode can do the work of the operation that gives its address. */
static bool address_takes_over(const struct folder *folder, const struct op *access, const struct op *writer)
{
    enum { LEAST_SHIFT = 2, MOST_SHIFT = 4 };
    if (is_integer_sum(writer))
        return writer->in[1].file == FILE_CONSTANTS;
    if (!folder->ptxas->scales_shared_addresses || access->space != SPACE_SHARED || writer->opcode != OP_shift_left)
        return false;
    uint64_t shift = 0;
    return constant_of(folder->draft->builder, writer->in[1], &shift) && shift >= LEAST_SHIFT && shift <= MOST_SHIFT;
}

/* Whether one instruction does the work of both: IMAD, LEA, IADD3, LOP3, a SETP that combines, or an access. */
static bool can_take_over(const struct folder *folder, const struct op *reader, unsigned input, const struct op *writer)
{
    bool has_one_reader = folder->uses[writer->out[0].index].reads == 1;
    if (reader->cost.pipe == PIPE_LSU && input == 0 && !reader->is_irregular)
        return address_takes_over(folder, reader, writer);
    if (is_integer_sum(reader))
        return is_scaling(writer) || (has_one_reader && is_integer_sum(writer));
    if (reader->opcode == OP_shift_left && writer->opcode == OP_convert)
        return writer->timing == TIMING_INTEGER;
    return has_one_reader && is_logic(reader) && (is_logic(writer) || (writer->opcode == OP_compare && input == 1));
}

/* The earlier instruction that is all that ever writes an input of an operation, and does nothing else; or null. */
static const struct op *sole_writer(const struct folder *folder, const struct op *op, unsigned input)
{
    if (op->in[input].file != FILE_FRAME)
        return NULL;
    const struct register_use *use = &folder->uses[op->in[input].index];
    const struct op *writer = use->writer;
    if (use->writes != 1 || writer >= op || writer->is_folded)
        return NULL;
    return writer->out_count == 1 && writer->guard == GUARD_NONE && op_is_pure(writer) ? writer : NULL;
}

/* The first writer of an input that an operation could take over, or null. An instruction takes over only one. */
static const struct op *writer_to_take(const struct folder *folder, const struct op *op)
{
    for (unsigned input = 0; input < op->in_count; input++) {
        const struct op *writer = sole_writer(folder, op, input);
        if (writer && can_take_over(folder, op, input, writer))
            return writer;
    }
    return NULL;
}

/* It goes backwards, so that each operation knows whether its readers have all taken it over. */
static void fold_into_readers(struct folder *folder)
{
    for (uint32_t index = draft_length(folder->draft); index-- > 0;) {
        struct op *op = &folder->draft->ops.items[index];
        if (op->is_folded)
            continue;
        if (op->out_count == 1) {
            uint32_t id = op->out[0].index;
            op->is_folded = folder->takers[id] && folder->takers[id] == folder->uses[id].reads;
        }
        const struct op *writer = writer_to_take(folder, op);
        /* Only LEA does the work of three: a conversion, a shift and a sum. */
        if (!writer || (op->is_folded && op->opcode != OP_shift_left))
            continue;
        folder->takers[writer->out[0].index]++;
        /* The sum has become a multiply-add. */
        if (is_integer_product(writer))
            op->cost = writer->in[0].slots == 1 ? cost_from(&folder->ptxas->multiply) : writer->cost;
    }
}

/* Branches that become guards */

/* Whether the operation at `index`, which a branch skips, can have a guard in place of the branch. */
static bool can_predicate(const struct flow_graph *graph, uint32_t branch, uint32_t index)
{
    const struct op *op = &graph->ops[index];
    if (flow_graph_branches_to(graph, index))
        return false;
    if (op->flow == FLOW_NEXT)
        return !op_has_effect(op, EFFECT_CONTROL);
    bool is_all_that_is_skipped = index == branch + 1 && index + 1 == graph->ops[branch].target;
    return is_all_that_is_skipped;
}

/* Folds a short forward branch. What it skips still issues, under guards, which the branch's chain stands for. */
static void predicate(struct folder *folder, uint32_t index)
{
    struct op *ops = folder->draft->ops.items;
    struct op *branch = &ops[index];
    if (branch->target <= index)
        return;
    unsigned skipped_issues = 0;
    for (uint32_t skipped = index + 1; skipped < branch->target; skipped++) {
        if (!ops[skipped].is_folded)
            skipped_issues += ops[skipped].cost.issues;
        if (skipped_issues > folder->ptxas->longest_predicated || !can_predicate(folder->graph, index, skipped))
            return;
    }
    branch->is_folded = true;
    branch->cost.chain = (uint8_t)skipped_issues;
}

void fold_ops(struct draft *draft, const struct flow_graph *graph, const struct ptxas_config *ptxas)
{
    struct folder folder = {.draft = draft,
                            .graph = graph,
                            .ptxas = ptxas,
                            .uses = draft_count_uses(draft),
                            .takers = ARENA_NEW(draft->scratch, uint32_t, draft->registers.count)};
    fold_free_ops(&folder);
    fold_into_readers(&folder);
    for (uint32_t index = 0; index < draft_length(draft); index++)
        if (draft->ops.items[index].flow == FLOW_BRANCH && !draft->ops.items[index].is_folded)
            predicate(&folder, index);
}
