#include "jit/methods.h"

#include "exec/memory/access.h"

#include <stdlib.h>

static bool is_unguarded_barrier(const struct op *op)
{
    return op->opcode == OP_barrier && op->guard == GUARD_NONE;
}

bool op_ends_compiled_block(const struct op *op)
{
    return op->flow != FLOW_NEXT || op_has_effect(op, EFFECT_USES_STACK) || is_unguarded_barrier(op);
}

/* Whether the code generator can take an operation's results: not a vector, nor a register wider than its type. */
static bool has_inline_operands(const struct op *op)
{
    if (op->opcode == OP_unpack)
        return op->out[0].slots == 1 && op->out[1].slots == 1;
    /* LLVM takes seconds over vectors of 128-bit products. */
    if (op->opcode == OP_multiply_high && type_bits(op->type) == 64)
        return false;
    uint64_t slots = op->opcode == OP_compare ? 1 : ceil_div(type_bits(op->type) << op_has(op, MOD_wide), 32);
    return op->out_count == 1 && slots <= 2 && op->out[0].slots == slots;
}

static enum method method_of_special(const struct op *op)
{
    enum special_kind kind = op_special_register(op)->kind;
    bool is_position = kind == SPECIAL_THREAD_POSITION || kind == SPECIAL_CTA_POSITION || kind == SPECIAL_GRID_EXTENT;
    return is_position && op->guard == GUARD_NONE && op->out[0].slots <= 2 ? METHOD_POSITION : METHOD_HANDLER;
}

/* Whether the lanes are aligned alike, and so near that one check of the lowest and the highest does for all. */
static bool is_compact(struct pattern address, int32_t bytes)
{
    FOR_EACH_LANE(lane)
        if (pattern_step(address, lane) % bytes || (uint64_t)abs(pattern_step(address, lane)) >= PAGE_BYTES / 4)
            return false;
    return true;
}

/* Whether each piece of the lanes can be stored as one vector. */
static bool is_in_consecutive_pieces(struct pattern address, int32_t bytes)
{
    for (unsigned lane = 1; address.steps && lane < WARP_SIZE; lane++) {
        int32_t gap = address.steps[lane] - address.steps[lane - 1] - bytes;
        if (gap < 0 || (gap && lane % PIECE_LANES))
            return false;
    }
    return true;
}

/* Whether compiled code can translate an access's address by itself. */
static bool can_translate(const struct uniformity *uniformity, const struct op *op, uint32_t index)
{
    struct pattern address = uniformity->operands[index][op->out_count];
    if (uniformity_is_global_access(uniformity, op))
        return address.slots == 2;
    if (op->space == SPACE_PARAM)
        return uniformity_loads_parameter(uniformity, index);
    return op->space == SPACE_SHARED && address.slots;
}

static enum method method_of_access(const struct uniformity *uniformity, const struct op *op, uint32_t index)
{
    struct pattern address = uniformity->operands[index][op->out_count];
    int32_t bytes = (int32_t)op_access_bytes(op);
    if (!op_is_plain_access(op) || type_bits(op->type) > 64 || !can_translate(uniformity, op, index) ||
        !is_compact(address, bytes))
        return METHOD_HANDLER;
    if (op->opcode == OP_store) {
        /* A thread that polls must never see half of a wide store, and only the handler promises that. */
        bool may_tear =
            uniformity_is_global_access(uniformity, op) && bytes > 4 && uniformity->kernel->may_wait_for_others;
        return !may_tear && is_in_consecutive_pieces(address, bytes) ? METHOD_STORE : METHOD_HANDLER;
    }
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i].slots > 2)
            return METHOD_HANDLER;
    return METHOD_LOAD;
}

static enum method method_of(const struct uniformity *uniformity, const struct op *op, uint32_t index)
{
    if (op->flow == FLOW_BRANCH)
        return METHOD_BRANCH;
    if (is_unguarded_barrier(op))
        return METHOD_BARRIER;
    if (op_ends_compiled_block(op))
        return METHOD_INTERPRETER;
    if (op_has_effect(op, EFFECT_ONLY_TIMING) && !op->out_count)
        return METHOD_CONSTANT;
    if (op->opcode == OP_load || op->opcode == OP_store)
        return method_of_access(uniformity, op, index);
    if (!op_is_pure(op))
        return METHOD_HANDLER;
    if (op->out_count == 1 && pattern_is_constant(uniformity->operands[index][0]))
        return METHOD_CONSTANT;
    if (op_special_register(op))
        return method_of_special(op);
    return op->may_inline && has_inline_operands(op) ? METHOD_ARITHMETIC : METHOD_HANDLER;
}

void choose_method(struct plan *plan, struct uniformity *uniformity, uint32_t index)
{
    const struct op *op = &plan->kernel->ops.items[index];
    struct op_plan *op_plan = &plan->ops[index];
    if (op->opcode == OP_shuffle)
        op_plan->sources = uniformity_shuffle_sources(uniformity, index);
    op_plan->method = op_plan->sources.slots ? METHOD_SHUFFLE : method_of(uniformity, op, index);
}
