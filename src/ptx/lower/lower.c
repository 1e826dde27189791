/* The order of the passes, and what they share. */
#include "ptx/lower/lower.h"

uint32_t *count_entries(struct draft *draft)
{
    uint32_t *entries = ARENA_NEW(&draft->compiler->scratch, uint32_t, routine_length(draft));
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        size_t count = 0;
        for (const uint32_t *targets = branch_targets(op, &count); count--;)
            entries[targets[count] - draft->routine->entry]++;
    }
    return entries;
}

static void renumber_targets(struct draft *draft, const uint32_t *places)
{
    uint32_t entry = draft->routine->entry;
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        size_t count = 0;
        for (uint32_t *targets = branch_targets(op, &count); count--;)
            targets[count] = entry + places[targets[count] - entry];
    }
}

void replace_ops(struct draft *draft, const op_list *ops, const uint32_t *places)
{
    struct kernel *kernel = draft->compiler->kernel;
    kernel->ops.count = draft->routine->entry;
    FOR_EACH_ITEM(op, ops)
        *LIST_PUSH(&draft->compiler->scratch, &kernel->ops) = *op;
    draft->routine->end = (uint32_t)kernel->ops.count;
    renumber_targets(draft, places);
}

void remove_dropped_ops(struct draft *draft)
{
    struct op *ops = routine_ops(draft);
    uint32_t *places = ARENA_NEW(&draft->compiler->scratch, uint32_t, routine_length(draft)), kept = 0;
    for (uint32_t i = 0; i < routine_length(draft); i++) {
        places[i] = kept;
        if (ops[i].run)
            ops[kept++] = ops[i];
        else
            ops[i + 1].counted += ops[i].counted;
    }
    draft->compiler->kernel->ops.count = draft->routine->end = draft->routine->entry + kept;
    renumber_targets(draft, places);
}

struct register_use *count_uses(struct draft *draft)
{
    struct register_use *uses = ARENA_NEW(&draft->compiler->scratch, struct register_use, draft->registers.count);
    for (struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++)
            if (in->file == FILE_FRAME)
                uses[in->index].reads++;
        for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
            uses[out->index].writes++;
            uses[out->index].writer = op;
        }
    }
    return uses;
}

bool is_pure(const struct op *op)
{
    return op->form->timing <= TIMING_CONVERT && op->timing != TIMING_CLOCK && op->out_count &&
           op->form->meaning != only_timing && !(op->form->flags & (USES_STACK | ACTS_OUTSIDE_SM | MAPS_ADDRESSES));
}

bool is_plain_access(const struct op *op)
{
    return (is_named(op, "ld") || is_named(op, "st")) && !(op->form->flags & ~WIDER_REGISTERS) && !op->may_poll &&
           !op_has(op, MOD_release) && !op_has(op, MOD_async) && !op->reaches_cluster;
}

static bool is_integer(enum ptx_type type)
{
    return type_elements(type) == 1 && !type_is_float(type);
}

bool is_plain_integer(const struct op *op)
{
    return is_integer(op->type) && (type_bits(op->type) == 32 || type_bits(op->type) == 64) && op->out_count == 1 &&
           op->out[0].slots == type_slots(op->type) && !(op->form->flags & USES_CARRY) && !op_has(op, MOD_sat) &&
           !op_has(op, MOD_hi);
}

bool is_copy(const struct op *op)
{
    return op->in_count == 1 && op->out_count == 1 && op->out[0].slots == op->in[0].slots &&
           (is_named(op, "mov") || (is_named(op, "cvta") && op->space == SPACE_GLOBAL));
}

bool constant_of(const struct compiler *compiler, struct operand operand, uint64_t *bits)
{
    if (operand.file != FILE_CONSTANTS || operand.index == 0 || operand.slots > 2)
        return false;
    *bits = compiler->constants.items[operand.index / 2] & low_bits(UINT64_C(32) * operand.slots);
    return true;
}

/* Floating point would depend on the modes of the thread that compiles. */
bool can_evaluate(const struct op *op)
{
    return is_pure(op) && op->form != &special_register_form && !(op->form->flags & ASKS_CTA) && op->out_count == 1 &&
           op->out[0].slots <= 2 && op->in_count <= MAX_EVALUATED_INPUTS && op->space == SPACE_GENERIC &&
           op->form->timing <= TIMING_MULTIPLY && is_integer(op->type) && is_integer(op->last_type);
}

uint64_t evaluate_op(const struct op *op, const uint64_t *inputs)
{
    uint64_t result = 0;
    op_evaluate(op, 1, inputs, &result);
    return result;
}

void lower_rewrite(struct draft *draft)
{
    enum { DEEPEST_NEST = 3 };
    if (draft->function->unit->ptx->options.skips_optimisation)
        return;
    if (!draft->function->unit->ptx->options.forbids_fusion && !draft->compiler->module->is_from_format_1)
        fuse_products(draft);
    simplify(draft);
    for (int depth = 0; depth < DEEPEST_NEST && unroll_loops(draft); depth++)
        simplify(draft);
    if (!draft->compiler->target.keeps_accesses)
        widen_shared_loads(draft);
}

/* ptxas spills what does not fit the kernel's directives. */
static uint32_t register_limit(const struct compiler *compiler)
{
    enum { GRANULE = 8 };
    const struct function *function = compiler->kernel->function;
    uint64_t threads = (function->max_threads ?: extent_volume(function->required_block)) * MAX(function->min_ctas, 1);
    uint64_t each = threads ? compiler->target.sm_registers / round_up(threads, WARP_SIZE) / GRANULE * GRANULE : 0;
    uint64_t limit = function->max_registers ?: each ?: function->unit->ptx->options.max_registers;
    return (uint32_t)MIN(limit ?: MAX_THREAD_REGISTERS, MAX_THREAD_REGISTERS);
}

/* The counts at which an SM holds fewer warps. Up to one of them, ptxas spends registers on hiding latency. */
static uint32_t choose_budget(const struct draft *draft, uint32_t needed)
{
    static const uint32_t steps[] = {32, 40, 48, 56, 64, 72, 80, 96, 128, 168, MAX_THREAD_REGISTERS};
    const struct compiler *compiler = draft->compiler;
    enum { LARGE = 64, PREFETCHED = 8 };
    size_t step = 0;
    /* A large kernel has few warps, so it also wants room to load ahead. */
    needed += needed > LARGE ? PREFETCHED : 0;
    while (step + 1 < COUNT_OF(steps) && steps[step] < MAX(needed, compiler->target.free_registers))
        step++;
    return compiler->kernel->function->machine_registers ?: MIN(steps[step], register_limit(compiler));
}

uint32_t lower_arrange(struct draft *draft)
{
    enum { RESERVED = 4, LEAST = 10 };
    assign_costs(draft);
    bool optimises = !draft->function->unit->ptx->options.skips_optimisation;
    if (optimises)
        fold_ops(draft);
    find_live_ends(draft);
    uint32_t needed = most_live_registers(draft) + RESERVED;
    uint32_t budget = choose_budget(draft, needed);
    if (optimises && !draft->compiler->target.keeps_accesses)
        schedule_blocks(draft, budget - MIN(budget, RESERVED));
    return draft->compiler->kernel->function->machine_registers
               ?: MIN(MAX(most_live_registers(draft) + RESERVED, LEAST), budget);
}
