/* Loads and stores whose addresses have a pattern. */
#include "exec/memory/access.h"
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/locate.h"
#include "jit/llvm/values.h"

/* The elements of the widest vector access. */
enum { MOST_ELEMENTS = 8 };

/* In elements: the most that is loaded as one vector, to pick a piece's lanes from. */
enum { WIDEST_WINDOW = 32 };

enum { HINTED_WARPS_AHEAD = 8 };

/* Loads each element for one piece of the lanes: from one window of memory if they are close, else one by one. */
static void load_piece(struct emitter *e, llvm_value place, unsigned piece, llvm_value elements[][PIECES])
{
    const int32_t *steps = address_pattern(e).steps + (size_t)piece * PIECE_LANES;
    struct step_range all = pattern_range(address_pattern(e)), own = {steps[0], steps[0]};
    for (unsigned lane = 0; lane < PIECE_LANES; lane++)
        own = (struct step_range){MIN(own.least, steps[lane]), MAX(own.most, steps[lane])};
    int64_t element_bytes = type_bytes(e->op->type), bytes = op_access_bytes(e->op), window = element_bytes;
    while (window < own.most + bytes - own.least)
        window *= 2;
    int64_t start = MIN(own.least, all.most + bytes - window);
    LLVMTypeRef type = llvm_integer_type(e, type_bits(e->op->type));
    llvm_value nearby =
        own.least < own.most && window <= WIDEST_WINDOW * element_bytes && start >= all.least
            ? llvm_load(e, LLVMVectorType(type, (unsigned)(window / element_bytes)), llvm_offset(e, place, start))
            : NULL;
    for (unsigned i = 0; i < e->op->vector; i++) {
        int32_t picks[PIECE_LANES];
        llvm_value gathered = LLVMGetPoison(LLVMVectorType(type, PIECE_LANES));
        for (unsigned lane = 0, count = 0; lane < PIECE_LANES; lane++) {
            if (nearby) {
                picks[lane] = (int32_t)((steps[lane] - start) / element_bytes + i);
            } else if (lane && steps[lane] == steps[lane - 1]) {
                picks[lane] = picks[lane - 1];
            } else {
                llvm_value element = llvm_load(e, type, llvm_offset(e, place, steps[lane] + i * element_bytes));
                gathered = BUILD(InsertElement, gathered, element, llvm_constant(e->i32, count));
                picks[lane] = (int32_t)count++;
            }
        }
        elements[i][piece] = llvm_shuffle(e, nearby ?: gathered, NULL, picks, PIECE_LANES);
    }
}

/* Hints to the host's cache. Warps that stream through memory take turns too long for the host to look ahead from one
 * to the next. */
static void hint_for_later_warps(struct emitter *e, llvm_value place)
{
    int64_t bytes = (int64_t)WARP_SIZE * op_access_bytes(e->op);
    struct step_range steps = pattern_range(address_pattern(e));
    if (e->op->space == SPACE_SHARED || steps.most - steps.least + op_access_bytes(e->op) != bytes)
        return;
    for (int64_t line = 0; line < bytes; line += HOST_LINE_BYTES) {
        llvm_value arguments[] = {llvm_offset(e, place, HINTED_WARPS_AHEAD * bytes + line), llvm_constant(e->i32, 0),
                                  llvm_constant(e->i32, 3), llvm_constant(e->i32, 1)};
        llvm_intrinsic(e, "llvm.prefetch", arguments, COUNT_OF(arguments));
    }
}

void emit_load(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_uniform = !address_pattern(e).steps;
    llvm_value place = locate_base(e), elements[MOST_ELEMENTS][PIECES] = {0};
    hint_for_later_warps(e, place);
    for (unsigned piece = 0; piece < PIECES && !is_uniform; piece++)
        load_piece(e, place, piece, elements);
    for (unsigned i = 0; i < op->out_count; i++) {
        llvm_value element = is_uniform ? llvm_load(e, llvm_integer_type(e, type_bits(op->type)),
                                                    llvm_offset(e, place, i * type_bytes(op->type)))
                                        : llvm_concatenate(e, elements[i], PIECES);
        deliver(e, i, value_from(e, llvm_resize(e, element, 32U * op->out[i].slots, type_is_signed(op->type))));
    }
}

/* Stores each piece of the lanes as one vector: all its lanes, or those for which `truths` holds if that is not null.
 */
static void store_pieces(struct emitter *e, llvm_value place, llvm_value data, llvm_value truths)
{
    unsigned vector = e->op->vector, words = op_access_bytes(e->op) / 4;
    for (unsigned first = 0; first < WARP_SIZE; first += PIECE_LANES) {
        int32_t picks[PIECE_LANES * MOST_ELEMENTS];
        for (unsigned i = 0; i < PIECE_LANES * vector; i++)
            picks[i] = (int32_t)(i % vector * WARP_SIZE + first + i / vector);
        llvm_value piece = llvm_shuffle(e, data, NULL, picks, PIECE_LANES * vector);
        llvm_value to = llvm_offset(e, place, address_pattern(e).steps[first]);
        if (!truths) {
            llvm_store(e, piece, to);
            continue;
        }
        for (unsigned i = 0; i < PIECE_LANES * words; i++)
            picks[i] = (int32_t)(first + i / words);
        llvm_value arguments[] = {BUILD(BitCast, piece, LLVMVectorType(e->i32, PIECE_LANES * words)), to,
                                  llvm_constant(e->i32, 4), llvm_shuffle(e, truths, NULL, picks, PIECE_LANES * words)};
        llvm_intrinsic(e, "llvm.masked.store", arguments, COUNT_OF(arguments));
    }
}

/* Of lanes that store to one place, the first wins. */
static void store_one_lane(struct emitter *e, llvm_value place, llvm_value *elements)
{
    llvm_value lane = llvm_first_lane(e, e->lanes);
    for (unsigned i = 0; i < e->op->vector; i++)
        llvm_store(e,
                   LLVMGetTypeKind(LLVMTypeOf(elements[i])) == LLVMVectorTypeKind
                       ? BUILD(ExtractElement, elements[i], lane)
                       : elements[i],
                   llvm_offset(e, place, i * type_bytes(e->op->type)));
}

void emit_store(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_uniform = !address_pattern(e).steps, has_masked_form = is_uniform || op_access_bytes(op) >= 4;
    llvm_value place = locate_base(e), elements[MOST_ELEMENTS] = {0};
    hint_for_later_warps(e, place);
    llvm_value is_whole_warp = llvm_compare(e, LLVMIntEQ, e->lanes, ALL_LANES);
    /* While the device watches for a deadlock, the handler must see whether a store changes anything. */
    if (!e->has_stored || !has_masked_form) {
        allow_checks(e);
        check(e, llvm_compare(e, LLVMIntNE, WARP(progress.changed_something, e->i8), 0));
    }
    if (!has_masked_form)
        check(e, is_whole_warp);
    begin_effects(e);
    e->has_stored = true;
    for (unsigned i = 0; i < op->vector; i++) {
        bool is_one_number = is_uniform && pattern_is_uniform(e->op_plan->patterns[1 + i]);
        elements[i] =
            llvm_resize(e, (is_one_number ? read_base : read_vector)(e, op->in[1 + i]), type_bits(op->type), false);
    }
    LLVMBasicBlockRef whole = is_uniform ? NULL : llvm_label(e), some = llvm_label(e), stored = llvm_label(e),
                      done = llvm_label(e);
    llvm_value data = is_uniform ? NULL : llvm_concatenate(e, elements, op->vector);
    llvm_value choice = LLVMBuildSwitch(e->builder, e->lanes, some, 2);
    if (e->is_chosen)
        LLVMAddCase(choice, llvm_constant(e->i32, 0), done);
    if (whole) {
        LLVMAddCase(choice, llvm_constant(e->i32, ALL_LANES), whole);
        llvm_move_to(e, whole);
        store_pieces(e, place, data, NULL);
        LLVMBuildBr(e->builder, stored);
    }
    llvm_move_to(e, some);
    if (is_uniform)
        store_one_lane(e, place, elements);
    else if (has_masked_form)
        store_pieces(e, place, data, llvm_truths_of(e, e->lanes));
    LLVMBuildBr(e->builder, stored);
    llvm_move_to(e, stored);
    llvm_store(e, llvm_constant(e->i32, 0), WARP_PLACE(progress.idle_clock_reads));
    llvm_store(e, llvm_constant(e->i32, 0), WARP_PLACE(progress.stale_polls));
    LLVMBuildBr(e->builder, done);
    llvm_move_to(e, done);
}
