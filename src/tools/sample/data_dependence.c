/* A forward data-flow analysis. A slot is tainted while it may hold something that was loaded. */
#include "tools/sample/data_dependence.h"

#include <stdlib.h>

/* A kernel with a larger frame, or whose loops take more passes to settle, is taken to depend on its data. */
enum { MOST_SLOTS = 1024, MOST_PASSES = 16 };

struct taint {
    uint64_t slots[MOST_SLOTS / 64];
};

static bool any_is_tainted(const struct taint *taint, const struct operand *operands, size_t count)
{
    for (const struct operand *operand = operands; operand < operands + count; operand++)
        for (unsigned i = 0; operand->file == FILE_FRAME && i < operand->slots; i++)
            if (operand->index + i >= MOST_SLOTS || bitset_has(taint->slots, operand->index + i))
                return true;
    return false;
}

static bool accesses_memory(const struct op *op)
{
    return op->timing == TIMING_CONSTANT_LOAD || (op->cost.pipe == PIPE_LSU && op->timing != TIMING_SHUFFLE);
}

/* Whether a tainted slot decides what an operation does, and is not just a value that it works on. */
static bool is_steered(const struct op *op, const struct taint *taint)
{
    if (op->flow == FLOW_NEXT && !accesses_memory(op))
        return false;
    bool has_one_address = !op->is_irregular && (op->timing == TIMING_STORE || op->timing == TIMING_ATOMIC);
    if (has_one_address)
        return any_is_tainted(taint, op->in, 1) ||
               any_is_tainted(taint, op->in + op->in_count, op->guard != GUARD_NONE);
    return any_is_tainted(taint, op->in, op_read_count(op));
}

/* Reading a parameter counts as a move. A matrix product may read shared memory, and a barrier other threads' votes. */
static bool loads_data(const struct op *op)
{
    return accesses_memory(op) || op->timing == TIMING_TENSOR || op->timing == TIMING_ASYNC_TENSOR ||
           op->timing == TIMING_BARRIER;
}

static void pass_through(const struct op *op, struct taint *taint)
{
    bool taints = loads_data(op) || any_is_tainted(taint, op->in, op_read_count(op));
    for (const struct operand *result = op->out; result < op->out + op->out_count; result++)
        for (uint32_t slot = result->index; slot < MIN(result->index + result->slots, MOST_SLOTS); slot++) {
            if (taints)
                bitset_add(taint->slots, slot);
            else if (op->guard == GUARD_NONE)
                bitset_remove(taint->slots, slot);
        }
}

/* Returns whether that has tainted any more. */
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

/* `jumped_in` has, for each operation, the taint that branches bring to it. */
static enum finding make_pass(const struct kernel *kernel, struct taint *jumped_in)
{
    enum finding finding = FOUND_NOTHING_NEW;
    struct taint taint = {0};
    for (size_t i = 0; i < kernel->ops.count; i++) {
        struct op *op = &kernel->ops.items[i];
        merge(&taint, &jumped_in[i]);
        if (op->flow == FLOW_CALL || is_steered(op, &taint))
            return FOUND_DEPENDENCE;
        pass_through(op, &taint);
        size_t count = 0;
        const uint32_t *targets = branch_targets(op, &count);
        for (size_t j = 0; j < count; j++)
            if (merge(&jumped_in[targets[j]], &taint) && targets[j] <= i)
                finding = FOUND_MORE_TAINT;
        if (op->flow != FLOW_NEXT && op->guard == GUARD_NONE)
            taint = (struct taint){0};
    }
    return finding;
}

bool kernel_depends_on_data(const struct kernel *kernel)
{
    struct taint *jumped_in = calloc(kernel->ops.count + 1, sizeof *jumped_in);
    if (!jumped_in)
        return true;
    enum finding finding = FOUND_MORE_TAINT;
    for (int pass = 0; pass < MOST_PASSES && finding == FOUND_MORE_TAINT; pass++)
        finding = make_pass(kernel, jumped_in);
    free(jumped_in);
    return finding != FOUND_NOTHING_NEW;
}
