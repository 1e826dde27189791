#include "jit/llvm/locate.h"

#include "exec/memory/access.h"
#include "jit/llvm/builder.h"
#include "jit/llvm/checks.h"
#include "jit/llvm/values.h"

/* The bytes that all of an operation's lanes would touch. */
static struct checked_range range_of(const struct op *op, struct pattern address)
{
    struct step_range steps = pattern_range(address);
    return (struct checked_range){.start = op->offset + steps.least,
                                  .end = op->offset + steps.most + op_access_bytes(op),
                                  .aligned_offset = op->offset,
                                  .alignment = op_access_bytes(op),
                                  .space = op->space,
                                  .is_writable = op->opcode == OP_store};
}

static bool is_aligned_alike(const struct checked_range *checked, struct checked_range wanted)
{
    return checked->space == wanted.space && checked->alignment >= wanted.alignment &&
           (wanted.aligned_offset - checked->aligned_offset) % wanted.alignment == 0;
}

/* Widens a range to take in the block's later accesses from the same register. */
static void cover_later_accesses(const struct emitter *e, struct checked_range *range)
{
    const struct op *end = &e->plan->kernel->ops.items[e->block->end];
    struct operand base = e->op->in[0];
    for (const struct op *op = e->op; op < end; op++) {
        enum method method = e->op_plan[op - e->op].method;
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

static llvm_value plus(struct emitter *e, llvm_value value, int64_t constant)
{
    return BUILD(Add, value, llvm_constant(LLVMTypeOf(value), (uint64_t)constant));
}

static llvm_value checked_in_shared(struct emitter *e, llvm_value start, int64_t bytes)
{
    llvm_value offset = llvm_resize(e, llvm_resize(e, start, 32, false), 64, false);
    llvm_value limit = CONTEXT(shared_limit, e->i64);
    if (!LLVMIsAConstantInt(offset) ||
        LLVMConstIntGetZExtValue(offset) + (uint64_t)bytes > e->plan->kernel->static_shared_bytes)
        check(e, BUILD(ICmp, LLVMIntULE, plus(e, offset, bytes), limit));
    return llvm_index(e, CONTEXT(shared, e->pointer), offset, 1);
}

/* Translates a range of the context's own pages, as address_translate_for does. It jumps to `stray` if the range lies
 * elsewhere. */
static llvm_value translated(struct emitter *e, llvm_value start, struct checked_range range, LLVMBasicBlockRef stray)
{
    int64_t bytes = range.end - range.start;
    llvm_value first = BUILD(Sub, start, CONTEXT(memory.base, e->i64));
    llvm_go_on_if(e, BUILD(ICmp, LLVMIntULE, first, plus(e, CONTEXT(memory.bytes, e->i64), -bytes)), stray);
    llvm_value pages = CONTEXT(memory.pages, e->pointer);
    llvm_value entries[] = {first, plus(e, first, bytes - 1)};
    for (unsigned i = 0; i < COUNT_OF(entries); i++) {
        llvm_value page = BUILD(LShr, entries[i], llvm_constant(e->i64, PAGE_BITS));
        entries[i] = llvm_load(e, e->i32, llvm_index(e, pages, page, sizeof(uint32_t)));
    }
    /* The entry of a read-only page is negative. */
    if (range.is_writable)
        check(e, llvm_compare(e, LLVMIntSGT, llvm_intrinsic(e, "llvm.smin", entries, 2), 0));
    else
        check(e, llvm_compare(e, LLVMIntNE, llvm_intrinsic(e, "llvm.umin", entries, 2), 0));
    return llvm_index(e, CONTEXT(memory.host, e->pointer), first, 1);
}

/* Whether the device can be asked for the present operation's range of registered memory. It sends the program every
 * byte of a range that is reached for writing, so a store must leave no gap. And it lets anything as short as one
 * access reach past its registration, which several accesses must not. */
static bool may_reach_registered(const struct emitter *e, int64_t bytes)
{
    int64_t lane_bytes = op_access_bytes(e->op);
    if (!e->plan->variant.has_registered_memory || e->op->space == SPACE_CONST)
        return false;
    if (bytes == lane_bytes)
        return true;
    return e->op->opcode == OP_store ? bytes == WARP_SIZE * lane_bytes : bytes > MAX_ACCESS_BYTES;
}

/* Asks the device for a range of registered memory. Once it has been asked for a store's, the store is certain to be
 * made, here or by the interpreter. */
static llvm_value reached_in_registered(struct emitter *e, llvm_value start, struct checked_range range)
{
    llvm_value registered = CONTEXT(memory.registered, e->pointer);
    check(e, BUILD(IsNotNull, registered));
    if (range.is_writable)
        check(e, llvm_compare(e, LLVMIntEQ, e->lanes, ALL_LANES));
    llvm_value arguments[] = {registered, start, llvm_constant(e->i64, (uint64_t)(range.end - range.start)),
                              llvm_constant(e->i32, range.is_writable ? INTENT_WRITE : INTENT_READ)};
    llvm_value reach = MEMBER(registered, struct registered_memory, reach, e->pointer);
    llvm_value place = llvm_call(e, e->pointer, reach, arguments, COUNT_OF(arguments));
    check(e, BUILD(IsNotNull, place));
    return place;
}

static llvm_value checked_in_global(struct emitter *e, llvm_value start, struct checked_range range)
{
    if (!may_reach_registered(e, range.end - range.start))
        return translated(e, start, range, bail_out_label(e));
    LLVMBasicBlockRef stray = llvm_label(e);
    LLVMBasicBlockRef found = llvm_label(e);
    llvm_value places[2];
    LLVMBasicBlockRef ways[2];
    places[0] = translated(e, start, range, stray);
    ways[0] = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, found);
    llvm_move_to(e, stray);
    places[1] = reached_in_registered(e, start, range);
    ways[1] = LLVMGetInsertBlock(e->builder);
    LLVMBuildBr(e->builder, found);
    llvm_move_to(e, found);
    llvm_value place = BUILD(Phi, e->pointer);
    LLVMAddIncoming(place, places, ways, COUNT_OF(places));
    return place;
}

static void check_alignment(struct emitter *e, llvm_value base, struct checked_range range)
{
    struct pattern address = address_pattern(e);
    bool knows_enough_bits = bit_at(MIN(address.known_bits, 32)) >= range.alignment;
    if (knows_enough_bits && (address.known + (uint64_t)range.aligned_offset) % range.alignment == 0)
        return;
    llvm_value low_bits_mask = llvm_constant(LLVMTypeOf(base), range.alignment - 1);
    check(e, llvm_compare(e, LLVMIntEQ, BUILD(And, plus(e, base, range.aligned_offset), low_bits_mask), 0));
}

/* Checks a range around the base of the present operation's address, and gives the host's address for that base. */
static llvm_value checked_place(struct emitter *e, struct checked_range range)
{
    /* The plan has checked a parameter's address, which is a constant. */
    if (range.space == SPACE_PARAM) {
        uint32_t address = (uint32_t)(address_pattern(e).known + (uint64_t)range.start);
        return llvm_offset(e, CONTEXT(parameters, e->pointer), address - KERNEL_PARAM_START - range.start);
    }
    allow_checks(e);
    llvm_value base = read_base(e, e->op->in[0]);
    check_alignment(e, base, range);
    llvm_value start = plus(e, base, range.start);
    llvm_value place = range.space == SPACE_SHARED ? checked_in_shared(e, start, range.end - range.start)
                                                   : checked_in_global(e, start, range);
    return llvm_offset(e, place, -range.start);
}

/* Whether one check may serve several accesses from the present operation's address register. In registered memory,
 * the device must hear of each store. */
static bool may_share_check(const struct emitter *e)
{
    struct operand base = e->op->in[0];
    if (base.file == FILE_CONSTANTS || e->op->space == SPACE_PARAM || base.slots != e->values[base.index].pattern.slots)
        return false;
    return e->op->space == SPACE_SHARED || !e->plan->variant.has_registered_memory;
}

static bool covers(const struct checked_range *checked, struct checked_range wanted)
{
    return checked->place && is_aligned_alike(checked, wanted) && wanted.start >= checked->start &&
           wanted.end <= checked->end && (checked->is_writable || !wanted.is_writable);
}

llvm_value locate_base(struct emitter *e)
{
    struct checked_range wanted = range_of(e->op, address_pattern(e));
    if (!may_share_check(e))
        return llvm_offset(e, checked_place(e, wanted), e->op->offset);
    struct checked_range *checked = &e->values[e->op->in[0].index].checked;
    if (!covers(checked, wanted)) {
        cover_later_accesses(e, &wanted);
        wanted.place = checked_place(e, wanted);
        *checked = wanted;
    }
    return llvm_offset(e, checked->place, e->op->offset);
}
