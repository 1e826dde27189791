#include "jit/emit/handlers.h"

#include "jit/emit/core/checks.h"
#include "jit/emit/core/values.h"
#include "jit/runtime/divergence.h"

/* Whether the handler may look at the warp's paths or change them. The lanes of a whole warp never wait for each other.
 */
static bool may_use_paths(const struct emitter *e)
{
    const struct op *op = e->op;
    if (op->opcode == OP_load || op->opcode == OP_store || op->opcode == OP_atomic || op_has_effect(op, EFFECT_ON_ALU))
        return false;
    bool waits_only_for_lanes =
        op_has_effect(op, EFFECT_GATHERS_LANES | EFFECT_WHOLE_WARP) && !op_has_effect(op, EFFECT_CONTROL);
    return !(waits_only_for_lanes && all_lanes_perform(e));
}

/* Under a guard, some lanes keep their earlier results. */
static void put_operands_in_frame(struct emitter *e)
{
    const struct op *op = e->op;
    for (unsigned i = 0; i < op_read_count(op); i++)
        put_in_frame(e, op->in[i]);
    for (unsigned i = 0; op->guard != GUARD_NONE && i < op->out_count; i++)
        put_in_frame(e, op->out[i]);
    for (unsigned i = 0; i < op->out_count; i++)
        displace_from_frame(e, op->out[i]);
}

/* The handler itself ignores the last argument. */
static void call_handler(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    scalar_update(sequence, X86(MOV), WARP_AT(next), sizeof(void *), scalar_pointer(sequence, e->op + 1));
    if (e->op->guard != GUARD_NONE)
        sequence_if(sequence, scalar_compare_with(sequence, 4, e->lanes, IS_UNEQUAL, 0));
    host_value arguments[] = {sequence_pinned(sequence, WARP_REGISTER), scalar_pointer(sequence, e->op), e->lanes,
                              sequence_pinned(sequence, CONTEXT_REGISTER)};
    uintptr_t function = may_use_paths(e) ? (uintptr_t)run_with_paths : (uintptr_t)e->op->run;
    sequence_call(sequence, function, arguments, COUNT_OF(arguments));
    if (e->op->guard != GUARD_NONE)
        sequence_end_if(sequence);
}

static struct condition turn_goes_on(struct emitter *e)
{
    return memory_compare_with(WARP_AT(interrupted), sizeof(bool), IS_EQUAL, 0);
}

/* Leaves if the handler has ended the turn, or taken lanes off the running path, or if the paths need attention. */
static void leave_if_disturbed(struct emitter *e)
{
    struct sequence *sequence = &e->sequence;
    x86_label disturbed = label_of_exit(
        e, keep_exit(e, (struct exit){.kind = EXIT_AFTER_OP, .op = op_number(e), .scalars = list_scalars(e)}));
    sequence_jump_unless(sequence, turn_goes_on(e), disturbed);
    host_value active = scalar_load(sequence, WARP_AT(active), sizeof(uint32_t), 4, false);
    sequence_jump_unless(sequence, scalar_compare(sequence, 4, active, IS_EQUAL, e->active), disturbed);
    host_value next = scalar_load(sequence, WARP_AT(next), sizeof(void *), 8, false);
    host_value stop_at = scalar_load(sequence, WARP_AT(stop_at), sizeof(void *), 8, false);
    sequence_jump_unless(sequence, scalar_compare(sequence, 8, next, IS_UNEQUAL, stop_at), disturbed);
}

/* A result that has a pattern becomes a scalar, from the first active lane's words. */
static void take_scalar_from_frame(struct emitter *e, unsigned index)
{
    struct operand out = e->op->out[index];
    host_value lane = scalar_of_bits(&e->sequence, X86(TZCNT), e->active);
    deliver(e, index, value_of_base(load_base_from_frame(e, out, lane)));
    e->values[out.index].is_spread = true;
}

/* After a fault no register matters. Only a handler that may use the paths needs them all saved. */
void emit_handler(struct emitter *e)
{
    const struct op *op = e->op;
    if (may_use_paths(e))
        save_values(e);
    put_operands_in_frame(e);
    call_handler(e);
    e->has_effects = true;
    forget_dead_values(e);
    for (unsigned i = 0; i < op->out_count; i++)
        forget_value(e, op->out[i].index);
    if (may_use_paths(e))
        leave_if_disturbed(e);
    else if (!op_has_effect(op, EFFECT_ON_ALU))
        sequence_jump_unless(&e->sequence, turn_goes_on(e), e->at_fault);
    for (unsigned i = 0; i < op->out_count; i++)
        if (e->op_plan->patterns[i].slots)
            take_scalar_from_frame(e, i);
}
