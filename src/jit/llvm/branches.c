#include "jit/llvm/branches.h"

#include "exec/progress.h"
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

#define PARKED_PLACE(entry, member) MEMBER_PLACE(entry, struct parked_lanes, member)

static struct exit exit_to_block(const struct plan_block *block)
{
    return (struct exit){.kind = EXIT_TO_BLOCK, .op = block->first, .scalars = block->scalars};
}

void go_to_block(struct emitter *e, uint32_t first)
{
    const struct plan_block *block = e->plan->block_at[first];
    save_values_for(e, block);
    if (block->chunk == e->chunk)
        LLVMBuildBr(e->builder, e->arrivals[block->place]);
    else
        leave(e, exit_to_block(block));
}

/* Whether an entry of the stack of parked lanes is for a join. */
static llvm_value is_parked_at(struct emitter *e, llvm_value entry, uint32_t join)
{
    return llvm_compare(e, LLVMIntEQ, llvm_load(e, e->i32, PARKED_PLACE(entry, join)), join);
}

void emit_arrival_at_join(struct emitter *e)
{
    LLVMBasicBlockRef merge = llvm_label(e);
    LLVMBasicBlockRef merged = llvm_label(e);
    llvm_value last = CONTEXT(last_parked, e->pointer);
    LLVMBuildCondBr(e->builder, is_parked_at(e, last, e->block->first), merge, merged);

    llvm_move_to(e, merge);
    llvm_value parked = llvm_load(e, e->i32, PARKED_PLACE(last, lanes));
    llvm_store(e, BUILD(Or, WARP(active, e->i32), parked), WARP_PLACE(active));
    llvm_store(e, llvm_offset(e, last, -(int64_t)sizeof(struct parked_lanes)), CONTEXT_PLACE(last_parked));
    LLVMBuildBr(e->builder, merged);

    /* If the warp's own paths expect lanes here, the caller must see to them. */
    llvm_move_to(e, merged);
    llvm_value here = llvm_offset(e, CONTEXT(ops, e->pointer), (int64_t)(e->block->first * sizeof(struct op)));
    llvm_value stops = BUILD(ICmp, LLVMIntEQ, WARP(stop_at, e->pointer), here);
    LLVMBuildCondBr(e->builder, stops, label_that_leaves(e, exit_to_block(e->block)), e->starts[e->block->place]);
}

void skip_if_no_lanes(struct emitter *e)
{
    if (e->op->guard == GUARD_NONE)
        return;
    LLVMBasicBlockRef some = llvm_label(e);
    LLVMBasicBlockRef none = llvm_label(e);
    LLVMBuildCondBr(e->builder, llvm_compare(e, LLVMIntNE, e->lanes, 0), some, none);
    llvm_move_to(e, none);
    count_instructions(e, e->op->counted);
    go_to_block(e, op_number(e) + 1);
    llvm_move_to(e, some);
}

static bool goes_backward(const struct emitter *e)
{
    return e->op->target <= op_number(e);
}

/* Does the accounting of a branch that some lanes take. The interpreter takes the branch that ends a lap. */
static void count_taken_branch(struct emitter *e)
{
    if (goes_backward(e) && !e->op->branches_together) {
        llvm_value loops = BUILD(Add, WARP(progress.loops, e->i32), llvm_constant(e->i32, 1));
        check(e, llvm_compare(e, LLVMIntULT, loops, LAP_LOOPS));
        check(e, llvm_compare(e, LLVMIntULT, WARP(progress.stale_polls, e->i32), SPIN_POLLS));
        llvm_store(e, loops, WARP_PLACE(progress.loops));
    }
    count_instructions(e, e->op->counted);
}

/* Takes lanes off the running path until it comes to the branch's join. Lanes that have left the same loop on an
 * earlier turn are there already, and share their entry. */
static void park(struct emitter *e, llvm_value lanes)
{
    uint32_t join = e->op->join;
    save_values_for(e, e->plan->block_at[join]);
    llvm_value last = CONTEXT(last_parked, e->pointer);
    llvm_value shares = is_parked_at(e, last, join);
    llvm_value earlier =
        BUILD(Select, shares, llvm_load(e, e->i32, PARKED_PLACE(last, lanes)), llvm_constant(e->i32, 0));
    llvm_value entry = BUILD(Select, shares, last, llvm_offset(e, last, sizeof(struct parked_lanes)));
    llvm_store(e, llvm_constant(e->i32, join), PARKED_PLACE(entry, join));
    llvm_store(e, BUILD(Or, earlier, lanes), PARKED_PLACE(entry, lanes));
    llvm_store(e, entry, CONTEXT_PLACE(last_parked));
    llvm_store(e, BUILD(Xor, e->active, lanes), WARP_PLACE(active));
}

/* Emits a branch that only some of the lanes take. An `if` with no `else`, and the end of a loop, send one part of them
 * straight to the join, so that part is parked. Other paths of the warp might have to merge with these, so it must have
 * none. Anything else is the caller's work. */
static void emit_parting(struct emitter *e)
{
    const struct op *op = e->op;
    uint32_t next = op_number(e) + 1;
    bool skips_to_join = op->target == op->join && !goes_backward(e);
    bool leaves_loop = next == op->join && goes_backward(e);
    if (skips_to_join || leaves_loop) {
        LLVMBasicBlockRef has_paths = llvm_label(e);
        llvm_go_on_if(e, llvm_compare(e, LLVMIntEQ, WARP(path_count, e->i8), 0), has_paths);
        count_taken_branch(e);
        park(e, skips_to_join ? e->lanes : BUILD(Xor, e->active, e->lanes));
        go_to_block(e, skips_to_join ? next : op->target);
        llvm_move_to(e, has_paths);
    }
    /* The lanes that do not take the branch come back with their scalars. */
    save_values_for(e, e->plan->block_at[next]);
    llvm_store(e, e->lanes, CONTEXT_PLACE(exit_lanes));
    scalar_list scalars = list_scalars(e, e->plan->block_at[op->target]->live);
    leave(e, (struct exit){.kind = EXIT_AT_PARTING, .op = op_number(e), .scalars = scalars});
}

void emit_branch(struct emitter *e)
{
    const struct op *op = e->op;
    begin_effects(e);
    allow_checks(e);
    skip_if_no_lanes(e);
    if (op->guard != GUARD_NONE && !op->branches_together && !pattern_is_uniform(e->op_plan->patterns[0])) {
        LLVMBasicBlockRef together = llvm_label(e);
        LLVMBasicBlockRef parting = llvm_label(e);
        LLVMBuildCondBr(e->builder, BUILD(ICmp, LLVMIntEQ, e->lanes, e->active), together, parting);
        llvm_move_to(e, parting);
        emit_parting(e);
        llvm_move_to(e, together);
    }
    count_taken_branch(e);
    go_to_block(e, op->target);
}
