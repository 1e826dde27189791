/* Calls of the interpreter's handlers, for the operations that have no code of their own here. */
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

/* Whether a handler may look at the warp's paths or change them, and so must find no lanes parked. */
static bool may_use_paths(const struct op *op)
{
    bool is_access = op->opcode == OP_load || op->opcode == OP_store || op->opcode == OP_atomic;
    return !is_access && !op_has_effect(op, EFFECT_ON_ALU);
}

/* The handler itself ignores the last argument, which the helpers need. */
static llvm_value choose_function(struct emitter *e, llvm_value op)
{
    if (e->op_plan->deferred)
        return CONTEXT(run_loads, e->pointer);
    if (may_use_paths(e->op))
        return CONTEXT(run_with_paths, e->pointer);
    return MEMBER(op, struct op, run, e->pointer);
}

static void call_handler(struct emitter *e)
{
    llvm_value op = llvm_offset(e, CONTEXT(ops, e->pointer), (int64_t)(op_number(e) * sizeof(struct op)));
    llvm_store(e, llvm_offset(e, op, sizeof(struct op)), WARP_PLACE(next));
    LLVMBasicBlockRef done = e->is_chosen ? llvm_label(e) : NULL;
    if (done) {
        LLVMBasicBlockRef call = llvm_label(e);
        LLVMBuildCondBr(e->builder, llvm_compare(e, LLVMIntNE, e->lanes, 0), call, done);
        llvm_move_to(e, call);
    }
    llvm_value arguments[] = {e->warp, op, e->lanes, e->context};
    llvm_call(e, LLVMVoidTypeInContext(e->llvm), choose_function(e, op), arguments, COUNT_OF(arguments));
    if (done) {
        LLVMBuildBr(e->builder, done);
        llvm_move_to(e, done);
    }
}

/* Leaves if the handler has ended the turn, or taken lanes off the running path, or if the paths need attention. */
static void leave_if_disturbed(struct emitter *e)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef disturbed = llvm_label(e);
    llvm_move_to(e, disturbed);
    llvm_store(e, e->active, CONTEXT_PLACE(exit_lanes));
    leave(e, (struct exit){.kind = EXIT_AFTER_OP, .op = op_number(e), .scalars = e->restart.scalars});

    llvm_move_to(e, here);
    llvm_value goes_on = llvm_compare(e, LLVMIntEQ, WARP(interrupted, e->i8), 0);
    if (may_use_paths(e->op)) {
        goes_on = BUILD(And, goes_on, BUILD(ICmp, LLVMIntNE, WARP(next, e->pointer), WARP(stop_at, e->pointer)));
        goes_on = BUILD(And, goes_on, BUILD(ICmp, LLVMIntEQ, WARP(active, e->i32), e->active));
    }
    llvm_go_on_if(e, goes_on, disturbed);
}

/* A result that is the same in all lanes becomes a scalar, from the first active lane's words. */
static void take_scalar_from_frame(struct emitter *e, unsigned index)
{
    struct operand out = e->op->out[index];
    llvm_value lane_place = llvm_index(e, e->frame, llvm_first_lane(e, e->active), sizeof(uint32_t));
    llvm_value base = llvm_constant(e->i64, 0);
    for (unsigned word = 0; word < out.slots; word++) {
        int64_t slot_offset = (int64_t)(out.index + word) * WARP_SIZE * (int64_t)sizeof(uint32_t);
        llvm_value bits = llvm_resize(e, llvm_load(e, e->i32, llvm_offset(e, lane_place, slot_offset)), 64, false);
        base = BUILD(Or, base, BUILD(Shl, bits, llvm_constant(e->i64, UINT64_C(32) * word)));
    }
    deliver(e, index, value_from(e, llvm_resize(e, base, 32U * out.slots, false)));
    e->values[out.index].is_spread = true;
}

/* A call keeps none of the host's vector registers, so saving every value costs little more than it must. */
void emit_handler(struct emitter *e)
{
    const struct op *op = e->op;
    e->uncounted += op->counted;
    save_state(e);
    for (unsigned i = 0; i < op_read_count(op); i++)
        spread_to_frame(e, op->in[i]);
    /* Under a guard, some lanes keep their earlier results. */
    for (unsigned i = 0; e->is_chosen && i < op->out_count; i++)
        spread_to_frame(e, op->out[i]);
    call_handler(e);
    forget_across_call(e);
    forget_dead_values(e);
    for (unsigned i = 0; i < op->out_count; i++)
        forget_value(e, op->out[i].index);
    set_restart_point(e, op_number(e) + 1, list_scalars(e, NULL));
    if (!op_has_effect(op, EFFECT_ON_ALU))
        leave_if_disturbed(e);
    e->is_active = llvm_truths_of(e, e->active);
    for (unsigned i = 0; i < op->out_count; i++)
        if (e->op_plan->patterns[i].slots)
            take_scalar_from_frame(e, i);
}
