/* Operations that tell lanes apart: a thread's position, and shuffles. */
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

/* Where a position is kept: one word, or for %tid a word for each lane. */
static llvm_value position_place(struct emitter *e, const struct special_register *special)
{
    int64_t axis_offset = (int64_t)(special->axis * sizeof(uint32_t));
    if (special->kind == SPECIAL_CTA_POSITION)
        return llvm_offset(e, CONTEXT_PLACE(position), axis_offset);
    if (special->kind == SPECIAL_GRID_EXTENT)
        return llvm_offset(e, CONTEXT_PLACE(grid), axis_offset);
    llvm_value of_warp =
        llvm_index(e, CONTEXT(thread_positions, e->pointer), WARP(index, e->i8), sizeof(uint32_t[3][WARP_SIZE]));
    return llvm_offset(e, of_warp, axis_offset * WARP_SIZE);
}

void emit_position(struct emitter *e)
{
    /* With a pattern, the first lane's is the base. */
    LLVMTypeRef type = e->op_plan->patterns[0].slots ? e->i32 : LLVMVectorType(e->i32, WARP_SIZE);
    llvm_value position = llvm_load(e, type, position_place(e, op_special_register(e->op)));
    deliver(e, 0, value_from(e, llvm_resize(e, position, 32U * e->op->out[0].slots, false)));
}

void emit_shuffle(struct emitter *e)
{
    struct pattern sources = e->op_plan->sources;
    allow_checks(e);
    check(e, llvm_compare(e, LLVMIntEQ, e->active, ALL_LANES));
    int32_t picks[WARP_SIZE];
    FOR_EACH_LANE(lane)
        picks[lane] = (int32_t)sources.known + pattern_step(sources, lane);
    llvm_value values = read_word(e, e->op->in[0], 0);
    llvm_value result = sources.steps ? llvm_shuffle(e, values, NULL, picks, WARP_SIZE)
                                      : BUILD(ExtractElement, values, llvm_constant(e->i32, sources.known));
    deliver(e, 0, value_from(e, result));
    /* The predicate, which says whether the source was in range, is a constant. */
    if (e->op->out_count > 1)
        deliver(e, 1, (struct value){0});
}
