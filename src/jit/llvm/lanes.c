/* Operations that tell lanes apart: a thread's position, and shuffles. */
#include "jit/llvm/emitter.h"
#include "ptx/isa/special.h"

ir emit_first_lane(struct emitter *e, ir mask)
{
    return ir_intrinsic(e, "llvm.cttz", (ir[]){mask, ir_constant(ir_integer_type(e, 1), true)}, 2);
}

void emit_position(struct emitter *e)
{
    unsigned axis = ((const struct special_register *)e->op->detail)->axis;
    ir cta = MEMBER(e->warp, struct warp, cta, e->pointer), launch = MEMBER(cta, struct cta, launch, e->pointer);
    LLVMTypeRef type = e->step->patterns[0].slots ? e->i32 : LLVMVectorType(e->i32, WARP_SIZE);
    ir place = e->step->method == METHOD_CTA_POSITION ? MEMBER_PLACE(cta, struct cta, position)
                                                      : MEMBER_PLACE(launch, struct launch, grid);
    int64_t axis_bytes = sizeof(uint32_t);
    if (e->step->method == METHOD_THREAD_POSITION) {
        axis_bytes *= WARP_SIZE;
        place = ir_index(e, MEMBER(launch, struct launch, thread_positions, e->pointer),
                         MEMBER(e->warp, struct warp, index, ir_integer_type(e, 8)), 3 * (unsigned)axis_bytes);
    }
    ir position = ir_load(e, type, ir_offset(e, place, axis * axis_bytes));
    deliver(e, 0, value_from(e, ir_resize(e, position, 32U * e->op->out[0].slots, false)));
}

void emit_shuffle(struct emitter *e)
{
    allow_checks(e);
    check(e, ir_compare(e, LLVMIntEQ, e->active, ALL_LANES));
    int32_t picks[WARP_SIZE];
    FOR_EACH_LANE(lane)
        picks[lane] = (int32_t)e->step->first_source + (e->step->sources ? e->step->sources[lane] : 0);
    ir values = read_word(e, e->op->in[0], 0);
    deliver(e, 0,
            value_from(e, e->step->sources ? ir_shuffle(e, values, NULL, picks, WARP_SIZE)
                                           : BUILD(ExtractElement, values, ir_constant(e->i32, (uint64_t)picks[0]))));
    if (e->op->out_count > 1)
        deliver(e, 1, (struct value){0});
}
