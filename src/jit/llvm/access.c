/* Loads and stores whose addresses have a pattern. One check covers all 32 lanes, active or not, and the block's later
 * accesses from the same register too. */
#include "exec/memory/places.h"
#include "jit/llvm/emitter.h"

enum { MOST_ELEMENTS = 8, WIDEST_WINDOW = 32, PREFETCHED_WARPS_AHEAD = 8 };

static struct pattern address_pattern(const struct emitter *e)
{
    return e->step->patterns[e->op->out_count];
}

static struct checked_range range_of(const struct op *op, struct pattern address)
{
    struct step_range steps = pattern_range(address);
    return (struct checked_range){NULL,
                                  op->offset + steps.least,
                                  op->offset + steps.most + op_access_bytes(op),
                                  op->offset,
                                  op_access_bytes(op),
                                  op->space,
                                  op->timing == TIMING_STORE};
}

static bool is_aligned_alike(const struct checked_range *checked, struct checked_range wanted)
{
    return checked->space == wanted.space && checked->alignment >= wanted.alignment &&
           (wanted.aligned_offset - checked->aligned_offset) % wanted.alignment == 0;
}

static void cover_later_accesses(const struct emitter *e, struct checked_range *range)
{
    const struct op *end = &e->plan->kernel->ops.items[e->block->end];
    struct operand base = e->op->in[0];
    for (const struct op *op = e->op; op < end; op++) {
        enum method method = e->step[op - e->op].method;
        bool shares_base = (method == METHOD_LOAD || method == METHOD_STORE) && op->in[0].file == FILE_FRAME &&
                           op->in[0].index == base.index && op->in[0].slots == base.slots;
        range->is_writable |= shares_base && method == METHOD_STORE;
        struct checked_range later = shares_base && op->guard == GUARD_NONE ? range_of(op, address_pattern(e)) : *range;
        int64_t start = MIN(range->start, later.start), finish = MAX(range->end, later.end);
        if (is_aligned_alike(range, later) && (uint64_t)(finish - start) <= PAGE_BYTES) {
            range->start = start;
            range->end = finish;
        }
        for (unsigned i = 0; i < op->out_count; i++)
            if (op->out[i].index == base.index)
                return;
    }
}

static ir plus(struct emitter *e, ir value, int64_t constant)
{
    return BUILD(Add, value, ir_constant(LLVMTypeOf(value), (uint64_t)constant));
}

static ir checked_in_shared(struct emitter *e, ir cta, ir start, int64_t bytes)
{
    ir offset = ir_resize(e, ir_resize(e, start, 32, false), 64, false);
    ir limit = ir_resize(e, MEMBER(cta, struct cta, shared_limit, e->i32), 64, false);
    if (!LLVMIsAConstantInt(offset) ||
        LLVMConstIntGetZExtValue(offset) + (uint64_t)bytes > e->plan->kernel->static_shared_bytes)
        check(e, BUILD(ICmp, LLVMIntULE, plus(e, offset, bytes), limit));
    return ir_index(e, MEMBER(cta, struct cta, shared, e->pointer), offset, 1);
}

static ir checked_in_global(struct emitter *e, ir launch, ir start, int64_t bytes, bool writes)
{
    ir memory = MEMBER(launch, struct launch, memory, e->pointer);
    ir first = BUILD(Sub, start, MEMBER(memory, struct address_space, base, e->i64));
    ir size = MEMBER(memory, struct address_space, bytes, e->i64),
       pages = MEMBER(memory, struct address_space, pages, e->pointer);
    check(e, BUILD(ICmp, LLVMIntULE, first, plus(e, size, -bytes)));
    ir ends[] = {first, plus(e, first, bytes - 1)};
    for (unsigned i = 0; i < COUNT_OF(ends); i++)
        ends[i] = ir_load(e, e->i32,
                          ir_index(e, pages, BUILD(LShr, ends[i], ir_constant(e->i64, PAGE_BITS)), sizeof(uint32_t)));
    /* The entry of a read-only page is negative. */
    if (writes)
        check(e, ir_compare(e, LLVMIntSGT, ir_intrinsic(e, "llvm.smin", ends, 2), 0));
    else
        check(e, ir_compare(e, LLVMIntNE, ir_intrinsic(e, "llvm.umin", ends, 2), 0));
    return ir_index(e, MEMBER(memory, struct address_space, host, e->pointer), first, 1);
}

static ir checked_place(struct emitter *e, struct checked_range range)
{
    struct pattern address = address_pattern(e);
    ir cta = MEMBER(e->warp, struct warp, cta, e->pointer), launch = MEMBER(cta, struct cta, launch, e->pointer);
    if (range.space == SPACE_PARAM)
        return ir_offset(e, MEMBER(launch, struct launch, parameters, e->pointer),
                         (uint32_t)(address.known + (uint64_t)range.start) - KERNEL_PARAM_START - range.start);
    allow_checks(e);
    ir base = read_base(e, e->op->in[0]), start = plus(e, base, range.start);
    if (bit_at(MIN(address.known_bits, 32)) < range.alignment ||
        (address.known + (uint64_t)range.aligned_offset) % range.alignment) {
        ir misalignment =
            BUILD(And, plus(e, base, range.aligned_offset), ir_constant(LLVMTypeOf(base), range.alignment - 1));
        check(e, ir_compare(e, LLVMIntEQ, misalignment, 0));
    }
    int64_t bytes = range.end - range.start;
    return ir_offset(e,
                     range.space == SPACE_SHARED ? checked_in_shared(e, cta, start, bytes)
                                                 : checked_in_global(e, launch, start, bytes, range.is_writable),
                     -range.start);
}

/* The host's address for a lane whose step is 0. */
static ir locate_base(struct emitter *e)
{
    struct operand base = e->op->in[0];
    struct checked_range wanted = range_of(e->op, address_pattern(e));
    if (base.file == FILE_CONSTANTS || wanted.space == SPACE_PARAM || base.slots != e->values[base.index].pattern.slots)
        return ir_offset(e, checked_place(e, wanted), e->op->offset);
    struct checked_range *checked = &e->values[base.index].checked;
    if (!checked->place || !is_aligned_alike(checked, wanted) || wanted.start < checked->start ||
        wanted.end > checked->end || (wanted.is_writable && !checked->is_writable)) {
        cover_later_accesses(e, &wanted);
        wanted.place = checked_place(e, wanted);
        *checked = wanted;
    }
    return ir_offset(e, checked->place, e->op->offset);
}

/* Loads each element for one piece of the lanes: from one window of memory if they are close, else one by one. */
static void load_piece(struct emitter *e, ir place, unsigned piece, ir elements[][PIECES])
{
    const int32_t *steps = address_pattern(e).steps + (size_t)piece * PIECE_LANES;
    struct step_range all = pattern_range(address_pattern(e)), own = {steps[0], steps[0]};
    for (unsigned lane = 0; lane < PIECE_LANES; lane++)
        own = (struct step_range){MIN(own.least, steps[lane]), MAX(own.most, steps[lane])};
    int64_t element_bytes = type_bytes(e->op->type), bytes = op_access_bytes(e->op), window = element_bytes;
    while (window < own.most + bytes - own.least)
        window *= 2;
    int64_t start = MIN(own.least, all.most + bytes - window);
    LLVMTypeRef type = ir_integer_type(e, type_bits(e->op->type));
    ir nearby = own.least < own.most && window <= WIDEST_WINDOW * element_bytes && start >= all.least
                    ? ir_load(e, LLVMVectorType(type, (unsigned)(window / element_bytes)), ir_offset(e, place, start))
                    : NULL;
    for (unsigned i = 0; i < e->op->vector; i++) {
        int32_t picks[PIECE_LANES];
        ir gathered = LLVMGetPoison(LLVMVectorType(type, PIECE_LANES));
        for (unsigned lane = 0, count = 0; lane < PIECE_LANES; lane++) {
            if (nearby) {
                picks[lane] = (int32_t)((steps[lane] - start) / element_bytes + i);
            } else if (lane && steps[lane] == steps[lane - 1]) {
                picks[lane] = picks[lane - 1];
            } else {
                ir element = ir_load(e, type, ir_offset(e, place, steps[lane] + i * element_bytes));
                gathered = BUILD(InsertElement, gathered, element, ir_constant(e->i32, count));
                picks[lane] = (int32_t)count++;
            }
        }
        elements[i][piece] = ir_shuffle(e, nearby ?: gathered, NULL, picks, PIECE_LANES);
    }
}

/* Warps that stream through memory take turns too long for the host to look ahead from one to the next. */
static void prefetch_for_later_warps(struct emitter *e, ir place)
{
    int64_t bytes = (int64_t)WARP_SIZE * op_access_bytes(e->op);
    struct step_range steps = pattern_range(address_pattern(e));
    if (e->op->space == SPACE_SHARED || steps.most - steps.least + op_access_bytes(e->op) != bytes)
        return;
    for (int64_t line = 0; line < bytes; line += HOST_LINE_BYTES) {
        ir arguments[] = {ir_offset(e, place, PREFETCHED_WARPS_AHEAD * bytes + line), ir_constant(e->i32, 0),
                          ir_constant(e->i32, 3), ir_constant(e->i32, 1)};
        ir_intrinsic(e, "llvm.prefetch", arguments, COUNT_OF(arguments));
    }
}

void emit_load(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_uniform = !address_pattern(e).steps;
    ir place = locate_base(e), elements[MOST_ELEMENTS][PIECES] = {0};
    prefetch_for_later_warps(e, place);
    for (unsigned piece = 0; piece < PIECES && !is_uniform; piece++)
        load_piece(e, place, piece, elements);
    for (unsigned i = 0; i < op->out_count; i++) {
        ir element = is_uniform ? ir_load(e, ir_integer_type(e, type_bits(op->type)),
                                          ir_offset(e, place, i * type_bytes(op->type)))
                                : ir_concatenate(e, elements[i], PIECES);
        deliver(e, i, value_from(e, ir_resize(e, element, 32U * op->out[i].slots, type_is_signed(op->type))));
    }
}

static void store_pieces(struct emitter *e, ir place, ir data, ir truths)
{
    unsigned vector = e->op->vector, words = op_access_bytes(e->op) / 4;
    for (unsigned first = 0; first < WARP_SIZE; first += PIECE_LANES) {
        int32_t picks[PIECE_LANES * MOST_ELEMENTS];
        for (unsigned i = 0; i < PIECE_LANES * vector; i++)
            picks[i] = (int32_t)(i % vector * WARP_SIZE + first + i / vector);
        ir piece = ir_shuffle(e, data, NULL, picks, PIECE_LANES * vector);
        ir to = ir_offset(e, place, address_pattern(e).steps[first]);
        if (!truths) {
            ir_store(e, piece, to);
            continue;
        }
        for (unsigned i = 0; i < PIECE_LANES * words; i++)
            picks[i] = (int32_t)(first + i / words);
        ir arguments[] = {BUILD(BitCast, piece, LLVMVectorType(e->i32, PIECE_LANES * words)), to,
                          ir_constant(e->i32, 4), ir_shuffle(e, truths, NULL, picks, PIECE_LANES * words)};
        ir_intrinsic(e, "llvm.masked.store", arguments, COUNT_OF(arguments));
    }
}

/* Of lanes that store to one place, the first wins. */
static void store_one_lane(struct emitter *e, ir place, ir *elements)
{
    ir lane = emit_first_lane(e, e->lanes);
    for (unsigned i = 0; i < e->op->vector; i++)
        ir_store(e,
                 LLVMGetTypeKind(LLVMTypeOf(elements[i])) == LLVMVectorTypeKind
                     ? BUILD(ExtractElement, elements[i], lane)
                     : elements[i],
                 ir_offset(e, place, i * type_bytes(e->op->type)));
}

void emit_store(struct emitter *e)
{
    const struct op *op = e->op;
    bool is_uniform = !address_pattern(e).steps, has_masked_form = is_uniform || op_access_bytes(op) >= 4;
    ir place = locate_base(e), elements[MOST_ELEMENTS] = {0};
    prefetch_for_later_warps(e, place);
    ir is_whole_warp = ir_compare(e, LLVMIntEQ, e->lanes, ALL_LANES);
    /* While the device watches for a deadlock, the handler must see whether a store changes anything. */
    if (!e->has_stored || !has_masked_form) {
        allow_checks(e);
        check(e, ir_compare(e, LLVMIntNE,
                            MEMBER(e->warp, struct warp, progress.changed_something, ir_integer_type(e, 8)), 0));
    }
    if (!has_masked_form)
        check(e, is_whole_warp);
    begin_effects(e);
    e->has_stored = true;
    for (unsigned i = 0; i < op->vector; i++) {
        bool is_one_number = is_uniform && pattern_is_uniform(e->step->patterns[1 + i]);
        elements[i] =
            ir_resize(e, (is_one_number ? read_base : read_vector)(e, op->in[1 + i]), type_bits(op->type), false);
    }
    LLVMBasicBlockRef whole = is_uniform ? NULL : ir_label(e), some = ir_label(e), stored = ir_label(e),
                      done = ir_label(e);
    ir data = is_uniform ? NULL : ir_concatenate(e, elements, op->vector);
    ir choice = LLVMBuildSwitch(e->builder, e->lanes, some, 2);
    if (e->is_chosen)
        LLVMAddCase(choice, ir_constant(e->i32, 0), done);
    if (whole) {
        LLVMAddCase(choice, ir_constant(e->i32, ALL_LANES), whole);
        LLVMPositionBuilderAtEnd(e->builder, whole);
        store_pieces(e, place, data, NULL);
        LLVMBuildBr(e->builder, stored);
    }
    LLVMPositionBuilderAtEnd(e->builder, some);
    if (is_uniform)
        store_one_lane(e, place, elements);
    else if (has_masked_form)
        store_pieces(e, place, data, ir_truths_of(e, e->lanes));
    LLVMBuildBr(e->builder, stored);
    LLVMPositionBuilderAtEnd(e->builder, stored);
    ir_store(e, ir_constant(e->i32, 0), MEMBER_PLACE(e->warp, struct warp, progress.idle_clock_reads));
    ir_store(e, ir_constant(e->i32, 0), MEMBER_PLACE(e->warp, struct warp, progress.stale_polls));
    LLVMBuildBr(e->builder, done);
    LLVMPositionBuilderAtEnd(e->builder, done);
}
