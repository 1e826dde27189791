/* Finds the operations that are no instruction of their own on hardware. They still run, so that values stay as PTX
 * defines them, but they take no time. */
#include "ptx/lower/lower.h"

enum { LONGEST_PREDICATED = 7 };

struct folder {
    struct draft *draft;
    const struct register_use *uses;
    uint32_t *takers; /* by register: how many of its readers can take over its writer's work */
};

static bool is_banked(const struct folder *folder, struct operand operand)
{
    return operand.file == FILE_CONSTANTS || folder->draft->registers.items[operand.index].is_banked;
}

/* Parameters, launch sizes and constants are operands that need no register. */
static bool reads_bank(const struct folder *folder, const struct op *op)
{
    if (op->form == &special_register_form)
        return op->timing == TIMING_MOVE;
    bool loads = is_named(op, "ld") && is_in_constant_bank(op);
    return (loads || is_copy(op) || (op->timing == TIMING_MOVE && is_named(op, "cvt"))) && is_banked(folder, op->in[0]);
}

/* Those that only give a register another name, or modify an operand on its way. */
static bool is_free_anywhere(const struct op *op)
{
    if (is_named(op, "mov"))
        return op->in_count && op->in[0].file == FILE_FRAME &&
               (op->in_count == 1 || type_bits(op->type) / op->in_count >= 32);
    if (is_named(op, "cvt"))
        return op->timing == TIMING_MOVE || (op->timing == TIMING_INTEGER && op->last_type == TYPE_u32);
    if (is_named(op, "neg") || is_named(op, "abs"))
        return type_is_float(op->type);
    return is_copy(op) || is_named(op, "pmevent") || (is_named(op, "not") && op->type == TYPE_pred) ||
           (is_named(op, "ld") && op->space == SPACE_PARAM);
}

static bool is_sum(const struct op *op)
{
    return is_named(op, "add") || is_named(op, "sub");
}

static bool is_logic(const struct op *op)
{
    return is_named(op, "and") || is_named(op, "or") || is_named(op, "xor") || is_named(op, "not");
}

static bool is_scaling(const struct op *op)
{
    return (is_named(op, "mul") && op->timing == TIMING_MULTIPLY && !op_has(op, MOD_hi)) ||
           (is_named(op, "shl") && op->in[1].file == FILE_CONSTANTS);
}

/* Whether one instruction does the work of both: IMAD, LEA, IADD3, LOP3, a SETP that combines, or an address. */
static bool can_take_over(const struct folder *folder, const struct op *reader, unsigned input, const struct op *writer)
{
    unsigned capability = folder->draft->compiler->target.compute_capability;
    bool has_one_reader = folder->uses[writer->out[0].index].reads == 1;
    uint64_t shift = 0;
    if (reader->cost.pipe == PIPE_LSU && input == 0 && !reader->is_irregular)
        return (is_sum(writer) && is_plain_integer(writer) && writer->in[1].file == FILE_CONSTANTS) ||
               (reader->space == SPACE_SHARED && capability >= 75 && capability < 90 && is_named(writer, "shl") &&
                constant_of(folder->draft->compiler, writer->in[1], &shift) && shift >= 2 && shift <= 4);
    if (is_sum(reader) && is_plain_integer(reader))
        return is_scaling(writer) || (has_one_reader && is_plain_integer(writer) && is_sum(writer));
    if (is_named(reader, "shl") && is_named(writer, "cvt"))
        return writer->timing == TIMING_INTEGER;
    return has_one_reader && is_logic(reader) && (is_logic(writer) || (is_named(writer, "setp") && input == 1));
}

/* The input whose writer the operation could take over, or its count of inputs. An instruction takes over only one. */
static unsigned input_to_take(const struct folder *folder, const struct op *op)
{
    unsigned input = 0;
    for (; input < op->in_count; input++) {
        const struct register_use *use = op->in[input].file == FILE_FRAME ? &folder->uses[op->in[input].index] : NULL;
        if (use && use->writes == 1 && use->writer < op && !use->writer->is_folded && use->writer->out_count == 1 &&
            use->writer->guard == GUARD_NONE && is_pure(use->writer) && can_take_over(folder, op, input, use->writer))
            break;
    }
    return input;
}

/* Backwards, so that each operation knows whether its readers have all taken it over. */
static void fold_into_readers(struct folder *folder)
{
    struct op *ops = routine_ops(folder->draft);
    for (struct op *op = ops + routine_length(folder->draft); op-- > ops;) {
        if (op->is_folded)
            continue;
        uint32_t id = op->out_count == 1 ? op->out[0].index : 0;
        op->is_folded = folder->takers[id] && folder->takers[id] == folder->uses[id].reads;
        unsigned input = input_to_take(folder, op);
        if (input == op->in_count || (op->is_folded && !is_named(op, "shl")))
            continue;
        folder->takers[op->in[input].index]++;
        const struct op *writer = folder->uses[op->in[input].index].writer;
        if (is_named(writer, "mul") && writer->timing == TIMING_MULTIPLY)
            op->cost = writer->in[0].slots == 1 ? (struct cost){PIPE_MULTIPLY, 1, 1, 1} : writer->cost;
    }
}

/* A short branch becomes guards on what it skips. That still issues, which the branch's chain stands for. */
static void predicate(struct op *branch, const struct op *target, const uint32_t *entries)
{
    unsigned skipped = 0;
    for (const struct op *op = branch + 1; op < target && skipped <= LONGEST_PREDICATED; op++) {
        bool is_simple = op->flow == FLOW_NEXT ? op->timing < TIMING_BARRIER : op + 1 == target && op == branch + 1;
        skipped += !is_simple || entries[op - branch] ? LONGEST_PREDICATED + 1 : op->is_folded ? 0 : op->cost.issues;
    }
    if (target > branch && skipped <= LONGEST_PREDICATED) {
        branch->is_folded = true;
        branch->cost.chain = (uint8_t)skipped;
    }
}

void fold_ops(struct draft *draft)
{
    struct folder folder = {draft, count_uses(draft),
                            ARENA_NEW(&draft->compiler->scratch, uint32_t, draft->registers.count)};
    struct op *ops = routine_ops(draft);
    for (struct op *op = ops; op < ops + routine_length(draft); op++) {
        bool is_constant = op->guard == GUARD_NONE && reads_bank(&folder, op);
        for (unsigned i = 0; i < op->out_count; i++)
            is_constant &= folder.uses[op->out[i].index].writes == 1;
        for (unsigned i = 0; is_constant && i < op->out_count; i++)
            draft->registers.items[op->out[i].index].is_banked = true;
        op->is_folded |= is_constant || (op->guard == GUARD_NONE && is_free_anywhere(op));
    }
    fold_into_readers(&folder);
    const uint32_t *entries = count_entries(draft);
    for (uint32_t i = 0; i < routine_length(draft); i++)
        if (ops[i].flow == FLOW_BRANCH && !ops[i].is_folded)
            predicate(&ops[i], &ops[ops[i].target - draft->routine->entry], entries + i);
}
