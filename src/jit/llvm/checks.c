#include "jit/llvm/checks.h"

#include "jit/llvm/builder.h"
#include "jit/llvm/values.h"

void leave(struct emitter *e, struct exit exit)
{
    LLVMBuildRet(e->builder, llvm_constant(e->i32, e->chunk->exits.count));
    *LIST_PUSH(&e->plan->arena, &e->chunk->exits) = exit;
}

LLVMBasicBlockRef label_that_leaves(struct emitter *e, struct exit exit)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef label = llvm_label(e);
    llvm_move_to(e, label);
    leave(e, exit);
    llvm_move_to(e, here);
    return label;
}

void set_restart_point(struct emitter *e, uint32_t op, scalar_list scalars)
{
    e->restart = (struct exit){.kind = EXIT_BEFORE_OP, .op = op, .scalars = scalars};
    e->bail_out = NULL;
    e->has_effects = false;
}

void allow_checks(struct emitter *e)
{
    if (!e->has_effects)
        return;
    save_state(e);
    set_restart_point(e, op_number(e), list_scalars(e, NULL));
}

LLVMBasicBlockRef bail_out_label(struct emitter *e)
{
    if (!e->bail_out)
        e->bail_out = label_that_leaves(e, e->restart);
    return e->bail_out;
}

void check(struct emitter *e, llvm_value holds)
{
    llvm_go_on_if(e, holds, bail_out_label(e));
}

/* Which NaN an operation on f64 gives depends on how the host's instructions were chosen, so the handler must say. */
static void check_for_nans(struct emitter *e)
{
    llvm_value nan_lanes = NULL;
    FOR_EACH_ITEM(result, &e->may_be_nan) {
        llvm_value is_nan = BUILD(FCmp, LLVMRealUNO, *result, *result);
        bool is_scalar = llvm_like(e->i32, is_nan) == e->i32;
        llvm_value lanes = is_scalar ? llvm_resize(e, is_nan, 32, true) : llvm_mask_of(e, is_nan);
        nan_lanes = nan_lanes ? BUILD(Or, nan_lanes, lanes) : lanes;
    }
    if (nan_lanes)
        check(e, llvm_compare(e, LLVMIntEQ, BUILD(And, nan_lanes, e->active), 0));
    e->may_be_nan.count = 0;
}

void begin_effects(struct emitter *e)
{
    check_for_nans(e);
    e->has_effects = true;
}

static void add_to(struct emitter *e, llvm_value place, llvm_value amount)
{
    llvm_store(e, BUILD(Add, llvm_load(e, LLVMTypeOf(amount), place), amount), place);
}

void count_instructions(struct emitter *e, uint64_t instructions)
{
    if (!instructions)
        return;
    llvm_value amount = llvm_constant(e->i64, instructions);
    llvm_value lanes = llvm_resize(e, llvm_intrinsic(e, "llvm.ctpop", &e->active, 1), 64, false);
    add_to(e, WARP_PLACE(warp_instructions), amount);
    add_to(e, WARP_PLACE(thread_instructions), BUILD(Mul, amount, lanes));
}

void save_state(struct emitter *e)
{
    begin_effects(e);
    save_values(e);
    count_instructions(e, e->uncounted);
    e->uncounted = 0;
}
