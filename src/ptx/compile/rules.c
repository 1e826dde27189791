/* Rules for which ptxas refuses a function, although all its instructions fit the instruction table. */
#include "exec/warp.h"
#include "protocol/command.h"
#include "ptx/compile/binder.h"

/* Fails with a message about an operation's line. */
#define op_fail(binder, op, ...) \
    bind_fail(binder, ((struct position){.line = (op)->code_line, .column = 1}), __VA_ARGS__)

/* Operands in registers are checked when the barrier runs. */
static void check_barrier(struct binder *binder, const struct op *op)
{
    uint64_t number = 0;
    if (constant_of(binder->builder, op->in[0], &number) && number >= CTA_BARRIERS)
        op_fail(binder, op, "there is no barrier %u; a CTA has %d", (unsigned)number, CTA_BARRIERS);
    uint64_t threads = 0;
    bool has_count = op->in_count > 1 + op_has(op, MOD_red);
    if (has_count && constant_of(binder->builder, op->in[1], &threads) && threads % WARP_SIZE)
        op_fail(binder, op, "a barrier is for whole warps, and not for %u threads", (unsigned)threads);
}

static void check_conversion(struct binder *binder, const struct op *op)
{
    bool is_of_floats = type_is_float(op->type) && type_is_float(op->last_type);
    if (!is_of_floats || type_bits(op->type) >= type_bits(op->last_type))
        return;
    if (!op_has(op, MOD_rn) && !op_has(op, MOD_rz) && !op_has(op, MOD_rm) && !op_has(op, MOD_rp) &&
        !op_has(op, MOD_rna))
        op_fail(binder, op, "cvt from .%s to .%s needs a rounding, such as .rn", ptx_types[op->last_type].name,
                ptx_types[op->type].name);
}

/* A target with a suffix, such as sm_90a, may have all of its GPU's shared memory; a launch checks that. */
static void check_shared_size(struct binder *binder)
{
    const struct function *function = binder->function;
    struct text target = function->unit->target_name;
    bool has_suffix = target.length && target.start[target.length - 1] > '9';
    uint64_t bytes = binder->compiler->named_shared_bytes;
    if (!has_suffix && bytes > DEFAULT_SHARED_LIMIT)
        bind_fail(binder, function->position,
                  "the kernel has %u bytes of static shared memory, and only dynamic shared memory can exceed %d",
                  (unsigned)bytes, DEFAULT_SHARED_LIMIT);
}

static void check_clusters(struct binder *binder)
{
    const struct function *function = binder->function;
    bool has_clusters = function->needs_cluster || function->required_cluster.x;
    if (has_clusters && !target_has(binder_capability(binder), NEEDS(clusters)))
        bind_fail(binder, function->position, "the kernel needs clusters, which this GPU lacks");
}

void check_ptxas_rules(struct binder *binder)
{
    if (binder->function->is_kernel) {
        check_shared_size(binder);
        check_clusters(binder);
    }
    FOR_EACH_ITEM(op, &binder->draft->ops) {
        if (op->opcode == OP_barrier)
            check_barrier(binder, op);
        else if (op->opcode == OP_convert)
            check_conversion(binder, op);
    }
}
