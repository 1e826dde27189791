/* A taint analysis, which runs forward over the flow graph. A register slot is tainted while it may hold something that
 * was loaded, or computed from what was. */
#include "tools/sample/data_dependence.h"

#include "ir/analysis/flow_graph.h"

/* A kernel with a larger frame, or whose loops take more passes to settle, is taken to depend on its data. */
enum { MOST_SLOTS = 1024, MOST_PASSES = 16 };

/* The set of slots that are tainted at one point. */
struct taint {
    uint64_t slots[MOST_SLOTS / 64];
};

static bool any_is_tainted(const struct taint *taint, const struct operand *operands, size_t count)
{
    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        if (operand->file != FILE_FRAME)
            continue;
        for (uint32_t slot = operand->index; slot < operand->index + operand->slots; slot++)
            if (slot >= MOST_SLOTS || bitset_has(taint->slots, slot))
                return true;
    }
    return false;
}

/* Whether an operation touches memory, or a texture's description. Parameters are arguments, and not data. */
static bool accesses_memory(const struct op *op)
{
    if (op->space == SPACE_PARAM)
        return false;
    return op_has_effect(op, EFFECT_READS_MEMORY | EFFECT_WRITES_MEMORY | EFFECT_ON_TEXTURE_OBJECT);
}

/* Whether an operation is a store or an atomic whose inputs are one address, and then only values. */
static bool writes_at_one_address(const struct op *op)
{
    return op_has_effect(op, EFFECT_WRITES_MEMORY) && !op->is_irregular && op->opcode != OP_async_copy;
}

/* Whether a tainted slot decides what an operation does, and is not just a value that it works on. */
static bool is_controlled_by_data(const struct op *op, const struct taint *taint)
{
    if (op->flow == FLOW_NEXT && !accesses_memory(op))
        return false;
    if (!writes_at_one_address(op))
        return any_is_tainted(taint, op->in, op_read_count(op));
    bool guard_is_tainted = op->guard != GUARD_NONE && any_is_tainted(taint, &op->in[op->in_count], 1);
    return guard_is_tainted || any_is_tainted(taint, &op->in[0], 1);
}

/* Whether an operation's results may be data, whatever its inputs are. A matrix product may read shared memory, and a
 * barrier gives other threads' votes. */
static bool gives_data(const struct op *op)
{
    return accesses_memory(op) || op->opcode == OP_mma || op->opcode == OP_wgmma || op_has_effect(op, EFFECT_BARRIER);
}

/* Changes the taint from what it is before an operation to what it is after. */
static void propagate(const struct op *op, struct taint *taint)
{
    bool taints = gives_data(op) || any_is_tainted(taint, op->in, op_read_count(op));
    for (const struct operand *result = op->out; result < op->out + op->out_count; result++) {
        for (uint32_t slot = result->index; slot < MIN(result->index + result->slots, MOST_SLOTS); slot++) {
            if (taints)
                bitset_add(taint->slots, slot);
            else if (op->guard == GUARD_NONE)
                bitset_remove(taint->slots, slot);
        }
    }
}

/* Adds one taint to another. Returns whether that has grown. */
static bool merge(struct taint *into, const struct taint *from)
{
    bool has_grown = false;
    for (size_t i = 0; i < COUNT_OF(into->slots); i++) {
        has_grown |= (from->slots[i] & ~into->slots[i]) != 0;
        into->slots[i] |= from->slots[i];
    }
    return has_grown;
}

enum finding { FOUND_DEPENDENCE, FOUND_MORE_TAINT, FOUND_NOTHING_NEW };

/* Goes through the blocks once. `at_start` has the taint at the start of each. Calls are not followed. */
static enum finding make_pass(const struct flow_graph *graph, struct taint *at_start)
{
    enum finding finding = FOUND_NOTHING_NEW;
    for (uint32_t index = 0; index < graph->block_count; index++) {
        const struct basic_block *block = &graph->blocks[index];
        struct taint taint = at_start[index];
        for (const struct op *op = graph->ops + block->first; op < graph->ops + block->end; op++) {
            if (op->flow == FLOW_CALL || is_controlled_by_data(op, &taint))
                return FOUND_DEPENDENCE;
            propagate(op, &taint);
        }
        FOR_EACH_ITEM(successor, &block->successors) {
            bool has_grown = merge(&at_start[*successor], &taint);
            if (has_grown && *successor <= index)
                finding = FOUND_MORE_TAINT;
        }
    }
    return finding;
}

static bool analyse(struct arena *arena, const struct kernel *kernel)
{
    const struct flow_graph *graph = flow_graph_build(arena, kernel->ops.items, (uint32_t)kernel->ops.count, NULL);
    struct taint *at_start = ARENA_NEW(arena, struct taint, graph->block_count + 1);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        enum finding finding = make_pass(graph, at_start);
        if (finding != FOUND_MORE_TAINT)
            return finding == FOUND_DEPENDENCE;
    }
    return true;
}

/* Runs the analysis, and says that it cannot tell if the arena runs out. */
static bool analyse_or_give_up(struct arena *arena, const struct kernel *kernel)
{
    struct error ignored;
    struct escape escape = {.error = &ignored};
    arena->escape = &escape;
    if (setjmp(escape.target)) {
        arena->escape = NULL;
        return true;
    }
    bool depends = analyse(arena, kernel);
    arena->escape = NULL;
    return depends;
}

bool kernel_depends_on_data(const struct kernel *kernel)
{
    struct arena arena = {0};
    bool depends = analyse_or_give_up(&arena, kernel);
    arena_free(&arena);
    return depends;
}
