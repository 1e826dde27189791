/* Blocks, branches, calls of handlers, and the ways back to the interpreter. */
#include "exec/paths.h"
#include "jit/llvm/emitter.h"

static uint32_t op_number(const struct emitter *e)
{
    return (uint32_t)(e->op - e->plan->kernel->ops.items);
}

static ir op_place(struct emitter *e, uint32_t number)
{
    return ir_offset(e, MEMBER(e->warp, struct warp, code, e->pointer), (int64_t)(number * sizeof(struct op)));
}

static void leave(struct emitter *e, struct exit exit)
{
    LLVMBuildRet(e->builder, ir_constant(e->i32, e->chunk->exits.count));
    *LIST_PUSH(&e->plan->arena, &e->chunk->exits) = exit;
}

static LLVMBasicBlockRef label_that_leaves(struct emitter *e, struct exit exit)
{
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->builder), label = ir_label(e);
    LLVMPositionBuilderAtEnd(e->builder, label);
    leave(e, exit);
    LLVMPositionBuilderAtEnd(e->builder, here);
    return label;
}

static void go_on_if(struct emitter *e, ir holds, LLVMBasicBlockRef otherwise)
{
    LLVMBasicBlockRef next = ir_label(e);
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(e->context, "branch_weights", strlen("branch_weights")),
                                 LLVMValueAsMetadata(ir_constant(e->i32, 1000)),
                                 LLVMValueAsMetadata(ir_constant(e->i32, 1))};
    LLVMSetMetadata(LLVMBuildCondBr(e->builder, holds, next, otherwise),
                    LLVMGetMDKindIDInContext(e->context, "prof", (unsigned)strlen("prof")),
                    LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, weights, COUNT_OF(weights))));
    LLVMPositionBuilderAtEnd(e->builder, next);
}

void check(struct emitter *e, ir holds)
{
    e->retreat = e->retreat ?: label_that_leaves(e, e->checkpoint);
    go_on_if(e, holds, e->retreat);
}

/* Which NaN an operation on f64 gives depends on how the host's instructions were chosen. */
void begin_effects(struct emitter *e)
{
    ir nan_lanes = NULL;
    FOR_EACH_ITEM(result, &e->doubtful) {
        ir is_nan = BUILD(FCmp, LLVMRealUNO, *result, *result);
        ir lanes = ir_like(e->i32, is_nan) == e->i32 ? ir_resize(e, is_nan, 32, true) : ir_mask_of(e, is_nan);
        nan_lanes = nan_lanes ? BUILD(Or, nan_lanes, lanes) : lanes;
    }
    if (nan_lanes)
        check(e, ir_compare(e, LLVMIntEQ, BUILD(And, nan_lanes, e->active), 0));
    e->doubtful.count = 0;
    e->has_effects = true;
}

static void add_to(struct emitter *e, ir place, ir amount)
{
    ir_store(e, BUILD(Add, ir_load(e, LLVMTypeOf(amount), place), amount), place);
}

static void count(struct emitter *e, uint64_t instructions)
{
    if (!instructions)
        return;
    ir amount = ir_constant(e->i64, instructions);
    ir lanes = ir_resize(e, ir_intrinsic(e, "llvm.ctpop", &e->active, 1), 64, false);
    add_to(e, MEMBER_PLACE(e->warp, struct warp, warp_instructions), amount);
    add_to(e, MEMBER_PLACE(e->warp, struct warp, thread_instructions), BUILD(Mul, amount, lanes));
}

static void save_all(struct emitter *e)
{
    begin_effects(e);
    save_values(e);
    count(e, e->uncounted);
    e->uncounted = 0;
}

static void set_checkpoint(struct emitter *e, uint32_t op, scalar_list scalars)
{
    e->checkpoint = (struct exit){EXIT_BEFORE_OP, op, scalars};
    e->retreat = NULL;
    e->has_effects = false;
}

void allow_checks(struct emitter *e)
{
    if (!e->has_effects)
        return;
    save_all(e);
    set_checkpoint(e, op_number(e), list_scalars(e, NULL));
}

static void go_to_block(struct emitter *e, uint32_t first)
{
    const struct plan_block *block = e->plan->block_at[first];
    struct exit exit = {e->step->method == METHOD_BARRIER ? EXIT_AFTER_BARRIER : EXIT_TO_BLOCK, first, block->scalars};
    save_values_for(e, block);
    if (block->chunk != e->chunk || exit.kind == EXIT_AFTER_BARRIER) {
        leave(e, exit);
    } else if (block->is_join) {
        ir stops = BUILD(ICmp, LLVMIntEQ, MEMBER(e->warp, struct warp, stop_at, e->pointer), op_place(e, first));
        LLVMBuildCondBr(e->builder, stops, label_that_leaves(e, exit), e->labels[block->place]);
    } else {
        LLVMBuildBr(e->builder, e->labels[block->place]);
    }
}

/* The interpreter takes the branch that ends a lap. */
static void count_loop(struct emitter *e)
{
    ir place = MEMBER_PLACE(e->warp, struct warp, progress.loops);
    ir loops = BUILD(Add, ir_load(e, e->i32, place), ir_constant(e->i32, 1));
    check(e, ir_compare(e, LLVMIntULT, loops, LAP_LOOPS));
    check(e, ir_compare(e, LLVMIntULT, MEMBER(e->warp, struct warp, progress.stale_polls, e->i32), SPIN_POLLS));
    ir_store(e, loops, place);
}

/* And it takes any branch at which the lanes part. Those that do not take it come back with their scalars. */
static void leave_if_lanes_part(struct emitter *e)
{
    LLVMBasicBlockRef parting = ir_label(e);
    go_on_if(e, BUILD(ICmp, LLVMIntEQ, e->lanes, e->active), parting);
    LLVMBasicBlockRef together = LLVMGetInsertBlock(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, parting);
    save_values_for(e, e->plan->block_at[op_number(e) + 1]);
    ir_store(e, e->lanes, MEMBER_PLACE(e->warp, struct warp, parting_lanes));
    leave(e, (struct exit){EXIT_AT_PARTING, op_number(e), list_scalars(e, e->plan->block_at[e->op->target]->live)});
    LLVMPositionBuilderAtEnd(e->builder, together);
}

static void emit_branch(struct emitter *e)
{
    const struct op *op = e->op;
    begin_effects(e);
    allow_checks(e);
    if (op->guard != GUARD_NONE) {
        LLVMBasicBlockRef taken = ir_label(e), not_taken = ir_label(e);
        LLVMBuildCondBr(e->builder, ir_compare(e, LLVMIntNE, e->lanes, 0), taken, not_taken);
        LLVMPositionBuilderAtEnd(e->builder, not_taken);
        count(e, op->counted);
        go_to_block(e, op_number(e) + 1);
        LLVMPositionBuilderAtEnd(e->builder, taken);
        if (!op->branches_together && !pattern_is_uniform(e->step->patterns[0]))
            leave_if_lanes_part(e);
    }
    if (op->target <= op_number(e) && !op->branches_together)
        count_loop(e);
    count(e, op->counted);
    go_to_block(e, op->target);
}

static void forget_dead_values(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->out_count + op_read_count(e->op); i++)
        if (e->step->is_dead_after[i])
            forget_value(e, e->op->out[i].index);
}

static void call_handler(struct emitter *e)
{
    LLVMBasicBlockRef done = NULL;
    ir op = op_place(e, op_number(e)), arguments[] = {e->warp, op, e->lanes, ir_constant(e->i32, e->step->deferred)};
    LLVMTypeRef types[] = {e->pointer, e->pointer, e->i32, e->i32};
    unsigned count = e->step->deferred ? 4 : 3;
    ir_store(e, ir_offset(e, op, sizeof(struct op)), MEMBER_PLACE(e->warp, struct warp, next));
    if (e->is_chosen) {
        LLVMBasicBlockRef call = ir_label(e);
        LLVMBuildCondBr(e->builder, ir_compare(e, LLVMIntNE, e->lanes, 0), call, done = ir_label(e));
        LLVMPositionBuilderAtEnd(e->builder, call);
    }
    BUILD(Call2, LLVMFunctionType(LLVMVoidTypeInContext(e->context), types, count, false),
          e->step->deferred ? LLVMGetParam(e->function, 2) : MEMBER(op, struct op, run, e->pointer), arguments, count);
    if (done) {
        LLVMBuildBr(e->builder, done);
        LLVMPositionBuilderAtEnd(e->builder, done);
    }
}

static void leave_if_disturbed(struct emitter *e, scalar_list scalars)
{
    LLVMBasicBlockRef disturbed = label_that_leaves(e, (struct exit){EXIT_AFTER_OP, op_number(e), scalars});
    ir interrupted = MEMBER(e->warp, struct warp, interrupted, ir_integer_type(e, 8));
    ir moves_on = BUILD(ICmp, LLVMIntNE, MEMBER(e->warp, struct warp, next, e->pointer),
                        MEMBER(e->warp, struct warp, stop_at, e->pointer));
    ir is_whole = BUILD(ICmp, LLVMIntEQ, MEMBER(e->warp, struct warp, active, e->i32), e->active);
    go_on_if(e, BUILD(And, BUILD(And, ir_compare(e, LLVMIntEQ, interrupted, 0), moves_on), is_whole), disturbed);
}

/* A call keeps none of the host's vector registers, so saving every value costs little more than it must. */
static void emit_handler(struct emitter *e)
{
    const struct op *op = e->op;
    e->uncounted += op->counted;
    save_all(e);
    for (unsigned i = e->is_chosen ? 0 : op->out_count; i < op->out_count + op_read_count(op); i++)
        spread_to_frame(e, op->out[i]);
    call_handler(e);
    forget_vectors(e);
    forget_dead_values(e);
    for (unsigned i = 0; i < op->out_count; i++)
        forget_value(e, op->out[i].index);
    if (e->step->method == METHOD_HANDLER) {
        set_checkpoint(e, op_number(e) + 1, list_scalars(e, NULL));
        if (op->form->timing > TIMING_CONVERT)
            leave_if_disturbed(e, e->checkpoint.scalars);
    }
    e->is_active = ir_truths_of(e, e->active);
    for (unsigned i = 0; i < op->out_count; i++) {
        if (!e->step->patterns[i].slots)
            continue;
        ir place = ir_index(e, e->frame, emit_first_lane(e, e->active), sizeof(uint32_t)),
           base = ir_constant(e->i64, 0);
        for (unsigned word = 0; word < op->out[i].slots; word++) {
            ir bits = ir_load(e, e->i32, ir_offset(e, place, (int64_t)(op->out[i].index + word) * WARP_SIZE * 4));
            base = BUILD(Or, base, BUILD(Shl, ir_resize(e, bits, 64, false), ir_constant(e->i64, UINT64_C(32) * word)));
        }
        deliver(e, i, value_from(e, ir_resize(e, base, 32U * op->out[i].slots, false)));
        e->values[op->out[i].index].is_spread = true;
    }
}

static void choose_lanes(struct emitter *e)
{
    const struct op *op = e->op;
    e->is_chosen = NULL;
    e->lanes = e->active;
    if (op->guard == GUARD_NONE)
        return;
    LLVMIntPredicate relation = op->guard == GUARD_IF ? LLVMIntNE : LLVMIntEQ;
    struct operand guard = op->in[op->in_count];
    e->is_chosen = ir_compare(e, relation, read_word(e, guard, 0), 0);
    ir chosen = pattern_is_uniform(e->step->patterns[op->out_count + op->in_count])
                    ? ir_resize(e, ir_compare(e, relation, read_base(e, guard), 0), 32, true)
                    : ir_mask_of(e, e->is_chosen);
    e->lanes = BUILD(And, e->active, chosen);
}

static void emit_constants(struct emitter *e)
{
    for (unsigned i = 0; i < e->op->out_count; i++)
        deliver(e, i, (struct value){0});
}

static void defer_load(struct emitter *e)
{
    forget_value(e, e->op->out[0].index);
}

static void leave_to_interpreter(struct emitter *e)
{
    save_all(e);
    leave(e, (struct exit){EXIT_BEFORE_OP, op_number(e), list_scalars(e, NULL)});
}

static void emit_block(struct emitter *e)
{
    static void (*const emitters[])(struct emitter *) = {
        [METHOD_CONSTANT] = emit_constants,
        [METHOD_ARITHMETIC] = emit_arithmetic,
        [METHOD_THREAD_POSITION] = emit_position,
        [METHOD_CTA_POSITION] = emit_position,
        [METHOD_GRID_EXTENT] = emit_position,
        [METHOD_LOAD] = emit_load,
        [METHOD_STORE] = emit_store,
        [METHOD_SHUFFLE] = emit_shuffle,
        [METHOD_DEFERRED] = defer_load,
        [METHOD_HANDLER] = emit_handler,
        [METHOD_BRANCH] = emit_branch,
        [METHOD_BARRIER] = emit_handler,
        [METHOD_INTERPRETER] = leave_to_interpreter,
    };
    LLVMPositionBuilderAtEnd(e->builder, e->labels[e->block->place]);
    e->is_active = ir_truths_of(e, e->active);
    e->has_stored = false;
    values_begin_block(e);
    set_checkpoint(e, e->block->first, e->block->scalars);
    for (uint32_t at = e->block->first; at < e->block->end; at++) {
        e->op = &e->plan->kernel->ops.items[at];
        e->step = &e->plan->steps[at];
        choose_lanes(e);
        emitters[e->step->method](e);
        if (e->step->method == METHOD_BRANCH || e->step->method == METHOD_INTERPRETER)
            return;
        e->uncounted += emitters[e->step->method] == emit_handler ? 0 : e->op->counted;
        forget_dead_values(e);
    }
    save_all(e);
    go_to_block(e, e->block->end);
}

void emit_chunk(struct emitter *e)
{
    uint32_t count = e->chunk->end_block - e->chunk->first_block;
    LLVMPositionBuilderAtEnd(e->builder, ir_label(e));
    e->warp = LLVMGetParam(e->function, 0);
    e->frame = MEMBER(e->warp, struct warp, files[FILE_FRAME], e->pointer);
    e->scalars = MEMBER(e->warp, struct warp, scalars, e->pointer);
    e->active = MEMBER(e->warp, struct warp, active, e->i32);
    e->values = ARENA_NEW(&e->scratch, struct value, e->plan->kernel->most_frame_slots);
    e->labels = ARENA_NEW(&e->scratch, LLVMBasicBlockRef, count);
    for (uint32_t place = 0; place < count; place++)
        e->labels[place] = ir_label(e);
    ir choice = LLVMBuildSwitch(e->builder, LLVMGetParam(e->function, 1), e->labels[0], count - 1);
    for (uint32_t place = 0; place < count; place++) {
        if (place)
            LLVMAddCase(choice, ir_constant(e->i32, place), e->labels[place]);
        e->block = &e->plan->blocks.items[e->chunk->first_block + place];
        emit_block(e);
    }
}
