/* Rules for which ptxas refuses a function, although all its instructions fit the instruction table. */
#include "exec/warp.h"
#include "protocol/command.h"
#include "ptx/lower/lower.h"

#define op_fail(draft, op, ...) draft_fail(draft, ((struct position){(op)->ptx_line, 1}), __VA_ARGS__)

/* Operands in registers are checked when the barrier runs. */
static void check_barrier(struct draft *draft, const struct op *op)
{
    uint64_t number = 0;
    if (constant_of(draft->compiler, op->in[0], &number) && number >= CTA_BARRIERS)
        op_fail(draft, op, "there is no barrier %u; a CTA has %d", (unsigned)number, CTA_BARRIERS);
    uint64_t threads = 0;
    bool has_count = op->in_count > 1 + op_has(op, MOD_red);
    if (has_count && constant_of(draft->compiler, op->in[1], &threads) && threads % WARP_SIZE)
        op_fail(draft, op, "a barrier is for whole warps, and not for %u threads", (unsigned)threads);
}

static void check_conversion(struct draft *draft, const struct op *op)
{
    bool is_of_floats = type_is_float(op->type) && type_is_float(op->last_type);
    if (!is_of_floats || type_bits(op->type) >= type_bits(op->last_type))
        return;
    if (!op_has(op, MOD_rn) && !op_has(op, MOD_rz) && !op_has(op, MOD_rm) && !op_has(op, MOD_rp) &&
        !op_has(op, MOD_rna))
        op_fail(draft, op, "cvt from .%s to .%s needs a rounding, such as .rn", ptx_types[op->last_type].name,
                ptx_types[op->type].name);
}

/* A target with a suffix, such as sm_90a, may have all of its GPU's shared memory; a launch checks that. */
static void check_shared_size(struct draft *draft)
{
    const struct function *function = draft->function;
    struct text target = function->unit->target_name;
    bool has_suffix = target.length && target.start[target.length - 1] > '9';
    uint64_t bytes = draft->compiler->named_shared_bytes;
    if (!has_suffix && bytes > DEFAULT_SHARED_LIMIT)
        draft_fail(draft, function->position,
                   "the kernel has %u bytes of static shared memory, and only dynamic shared memory can exceed %d",
                   (unsigned)bytes, DEFAULT_SHARED_LIMIT);
}

static void check_clusters(struct draft *draft)
{
    const struct function *function = draft->function;
    bool has_clusters = function->needs_cluster || function->required_cluster.x;
    if (has_clusters && draft_capability(draft) < FIRST_CLUSTER_CAPABILITY)
        draft_fail(draft, function->position, "the kernel needs clusters, which this GPU lacks");
}

void check_ptxas_rules(struct draft *draft)
{
    if (draft->function->is_kernel) {
        check_shared_size(draft);
        check_clusters(draft);
    }
    for (const struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++) {
        if (op->timing == TIMING_BARRIER && op->in_count && (is_named(op, "bar") || is_named(op, "barrier")))
            check_barrier(draft, op);
        else if (is_named(op, "cvt") && !op->form->custom)
            check_conversion(draft, op);
    }
}
