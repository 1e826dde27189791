/* The function of a chunk: its entry, its blocks, and the operations at which it returns to its caller. */
#include "jit/llvm/branches.h"
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

/* Works out which lanes perform the present operation. */
static void choose_lanes(struct emitter *e)
{
    const struct op *op = e->op;
    e->is_chosen = NULL;
    e->lanes = e->active;
    if (op->guard == GUARD_NONE)
        return;
    LLVMIntPredicate relation = op->guard == GUARD_IF ? LLVMIntNE : LLVMIntEQ;
    struct operand guard = op->in[op->in_count];
    e->is_chosen = llvm_compare(e, relation, read_word(e, guard, 0), 0);
    llvm_value chosen = pattern_is_uniform(e->op_plan->patterns[op->out_count + op->in_count])
                            ? llvm_resize(e, llvm_compare(e, relation, read_base(e, guard), 0), 32, true)
                            : llvm_mask_of(e, e->is_chosen);
    e->lanes = BUILD(And, e->active, chosen);
}

/* A constant's pattern says all that there is to know of it. */
static void emit_constants(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->out_count; i++)
        deliver(e, i, (struct value){0});
}

/* The load that it is deferred to will write its result in the frame. */
static void emit_deferred_load(struct emitter *e)
{
    forget_value(e, e->op->out[0].index);
}

/* Whether the present barrier is known, and only waits for the whole CTA. */
static bool is_plain_barrier(const struct emitter *e)
{
    const struct op *op = e->op;
    if (op->out_count || op->in_count != 1 || op_has(op, MOD_arrive))
        return false;
    struct pattern barrier = e->op_plan->patterns[0];
    return pattern_is_number(barrier) && barrier.known < CTA_BARRIERS;
}

/* The caller performs a barrier. The registers are left as the block after it expects them. */
static void emit_barrier(struct emitter *e)
{
    const struct op *op = e->op;
    const struct plan_block *next = e->plan->block_at[op_number(e) + 1];
    save_state(e);
    for (unsigned i = 0; i < op->in_count; i++)
        spread_to_frame(e, op->in[i]);
    for (unsigned i = 0; i < op->out_count; i++)
        forget_value(e, op->out[i].index);
    save_values_for(e, next);
    struct exit exit = {.kind = EXIT_AT_BARRIER, .op = op_number(e), .scalars = next->scalars};
    if (is_plain_barrier(e)) {
        exit.kind = EXIT_AT_SYNC;
        exit.barrier = (uint32_t)e->op_plan->patterns[0].known;
    }
    leave(e, exit);
}

static void leave_to_interpreter(struct emitter *e)
{
    const struct op *op = e->op;
    bool ends = op->guard == GUARD_NONE && (op->flow == FLOW_EXIT || op->flow == FLOW_RETURN);
    save_state(e);
    skip_if_no_lanes(e);
    enum exit_kind kind = ends ? EXIT_BEFORE_END : EXIT_BEFORE_OP;
    leave(e, (struct exit){.kind = kind, .op = op_number(e), .scalars = list_scalars(e, NULL)});
}

/* Emits the present operation. Returns whether the block goes on after it. */
static bool emit_op(struct emitter *e)
{
    choose_lanes(e);
    switch (e->op_plan->method) {
    case METHOD_BRANCH: emit_branch(e); return false;
    case METHOD_BARRIER: emit_barrier(e); return false;
    case METHOD_INTERPRETER: leave_to_interpreter(e); return false;
    case METHOD_HANDLER:
        emit_handler(e);
        forget_dead_values(e);
        return true; /* it has been counted, since a handler may read the count */
    case METHOD_CONSTANT: emit_constants(e); break;
    case METHOD_ARITHMETIC: emit_arithmetic(e); break;
    case METHOD_POSITION: emit_position(e); break;
    case METHOD_LOAD: emit_load(e); break;
    case METHOD_STORE: emit_store(e); break;
    case METHOD_SHUFFLE: emit_shuffle(e); break;
    case METHOD_DEFERRED: emit_deferred_load(e); break;
    }
    e->uncounted += e->op->counted;
    forget_dead_values(e);
    return true;
}

static void emit_block(struct emitter *e)
{
    if (e->block->is_join) {
        llvm_move_to(e, e->arrivals[e->block->place]);
        emit_arrival_at_join(e);
    }
    llvm_move_to(e, e->starts[e->block->place]);
    e->active = WARP(active, e->i32);
    e->is_active = llvm_truths_of(e, e->active);
    e->has_stored = false;
    values_begin_block(e);
    set_restart_point(e, e->block->first, e->block->scalars);
    for (uint32_t at = e->block->first; at < e->block->end; at++) {
        e->op = &e->plan->kernel->ops.items[at];
        e->op_plan = &e->plan->ops[at];
        if (!emit_op(e))
            return;
    }
    save_state(e);
    go_to_block(e, e->block->end);
}

void emit_chunk(struct emitter *e)
{
    const struct plan_block *blocks = &e->plan->blocks.items[e->chunk->first_block];
    uint32_t count = e->chunk->end_block - e->chunk->first_block;
    llvm_move_to(e, llvm_label(e));
    e->warp = LLVMGetParam(e->function, 0);
    e->context = LLVMGetParam(e->function, 2);
    e->scalars = LLVMGetParam(e->function, 3);
    e->frame = WARP(files[FILE_FRAME], e->pointer);
    e->values = ARENA_NEW(&e->scratch, struct value, e->plan->kernel->most_frame_slots);
    e->starts = ARENA_NEW(&e->scratch, LLVMBasicBlockRef, count);
    e->arrivals = ARENA_NEW(&e->scratch, LLVMBasicBlockRef, count);
    for (uint32_t place = 0; place < count; place++) {
        e->arrivals[place] = llvm_label(e);
        e->starts[place] = blocks[place].is_join ? llvm_label(e) : e->arrivals[place];
    }
    llvm_value choice = LLVMBuildSwitch(e->builder, LLVMGetParam(e->function, 1), e->starts[0], count - 1);
    for (uint32_t place = 1; place < count; place++)
        LLVMAddCase(choice, llvm_constant(e->i32, place), e->starts[place]);
    for (uint32_t place = 0; place < count; place++) {
        e->block = &blocks[place];
        emit_block(e);
    }
}
