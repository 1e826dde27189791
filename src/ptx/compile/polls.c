/* Finds the polls and atomics on which a loop may wait. One that keeps seeing the same value makes its path give way
 * to the warp's other lanes, which changes how lanes are grouped, and so the count of warp instructions. What it sees
 * can depend on timing, so the rest must not do that, or the two modes would count differently. */
#include "ptx/lower/lower.h"

struct tracer {
    struct arena *arena;
    struct {
        LIST(struct op *) writers;
        bool decides; /* its value can reach a branch */
    } * registers;
    LIST(uint32_t) pending;
};

static void mark_inputs(struct tracer *tracer, const struct op *op)
{
    for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
        if (in->file != FILE_FRAME || tracer->registers[in->index].decides)
            continue;
        tracer->registers[in->index].decides = true;
        *LIST_PUSH(tracer->arena, &tracer->pending) = in->index;
    }
}

/* A value is not followed through the stack or shared memory, from which it may come back to a branch. */
static bool may_decide(const struct op *op)
{
    return op->flow != FLOW_NEXT || (op->timing == TIMING_STORE && op->space != SPACE_GLOBAL);
}

void find_spinning_polls(struct draft *draft)
{
    struct tracer tracer = {.arena = &draft->compiler->scratch};
    struct op *ops = routine_ops(draft), *end = ops + routine_length(draft);
    bool has_polls = false;
    for (struct op *op = ops; op < end; op++) {
        has_polls |= op->may_poll || op->timing == TIMING_ATOMIC || is_named(op, "mbarrier");
        /* The counts that such a file holds were taken when any could spin. */
        op->may_spin = draft->compiler->module->is_from_format_1;
    }
    if (!has_polls)
        return;
    tracer.registers = arena_array(tracer.arena, draft->registers.count, sizeof *tracer.registers);
    for (struct op *op = ops; op < end; op++) {
        for (unsigned i = 0; i < op->out_count; i++)
            *LIST_PUSH(tracer.arena, &tracer.registers[op->out[i].index].writers) = op;
        if (may_decide(op))
            mark_inputs(&tracer, op);
    }
    while (tracer.pending.count) {
        uint32_t id = tracer.pending.items[--tracer.pending.count];
        FOR_EACH_ITEM(writer, &tracer.registers[id].writers) {
            (*writer)->may_spin = true;
            mark_inputs(&tracer, *writer);
        }
    }
}
