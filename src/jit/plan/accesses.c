#include "jit/plan/accesses.h"

#include "exec/memory/access.h"

#include <stdlib.h>

/* The most that one lane moves. */
enum { WIDEST_BYTES = 16 };

/* Offsets and steps must be less than these, so that sums of them fit a displacement, and never wrap round shared
 * memory's 32-bit addresses. */
enum { FARTHEST_SHARED_BYTES = 1 << 22, FARTHEST_GLOBAL_BYTES = 1 << 28 };

/* A wider check would fail too often, at the ends of what is mapped. */
enum { WIDEST_SHARED_CHECK_BYTES = 64 * KIB };

/* The part of an offset that is left to the site. It is round, so that neighbours in a variable can share a check. */
static int64_t far_offset_of(const struct op *op)
{
    bool is_near =
        op->space == SPACE_SHARED || (op->offset > -FARTHEST_GLOBAL_BYTES && op->offset < FARTHEST_GLOBAL_BYTES);
    return is_near ? 0 : op->offset & -(int64_t)FARTHEST_GLOBAL_BYTES;
}

static bool has_aligned_steps(struct pattern address, int32_t bytes)
{
    FOR_EACH_LANE(lane)
        if (pattern_step(address, lane) % bytes)
            return false;
    return true;
}

static bool some_lanes_coincide(struct pattern address)
{
    for (unsigned lane = 1; address.steps && lane < WARP_SIZE; lane++)
        for (unsigned earlier = 0; earlier < lane; earlier++)
            if (address.steps[earlier] == address.steps[lane])
                return true;
    return false;
}

/* A generic address is taken to be global or shared until it proves otherwise. */
static bool has_inline_address(const struct op *op, struct pattern address)
{
    bool is_shared = op->space == SPACE_SHARED;
    bool is_wide = op->space == SPACE_GLOBAL || op->space == SPACE_CONST || op->space == SPACE_GENERIC;
    if (!is_shared && !(is_wide && op->in[0].slots == 2))
        return false;
    int64_t farthest = is_shared ? FARTHEST_SHARED_BYTES : FARTHEST_GLOBAL_BYTES;
    struct step_range steps = pattern_range(address);
    int64_t offset = op->offset - far_offset_of(op);
    if (offset <= -farthest || offset >= farthest || steps.least <= -farthest || steps.most >= farthest)
        return false;
    return has_aligned_steps(address, (int32_t)op_access_bytes(op));
}

static bool has_inline_data(const struct op *op)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i].slots > 2)
            return false;
    return type_bits(op->type) <= 64 && op_access_bytes(op) <= WIDEST_BYTES;
}

/* A CTA runs on one host thread, so a sum in its shared memory needs no atomic instruction. */
static bool is_inline_sum(const struct op *op)
{
    bool is_plain = op->space == SPACE_SHARED && !op->reaches_cluster && !op_has(op, MOD_acquire) &&
                    !op_has(op, MOD_release) && !op_has(op, MOD_acq_rel);
    bool adds_words = op_has(op, MOD_add) && !type_is_float(op->type) && op_access_bytes(op) == sizeof(uint32_t);
    return is_plain && adds_words && (!op->out_count || !op->may_spin);
}

static bool is_inline_store(const struct plan *plan, const struct op *op, struct pattern address)
{
    /* A thread that polls must never see half of a wide store, and only the handler promises that. */
    bool may_tear = op->space != SPACE_SHARED && op_access_bytes(op) > 4 && plan->kernel->may_wait_for_others;
    return op_is_plain_access(op) && !may_tear && !some_lanes_coincide(address);
}

static bool is_inline_access(const struct plan *plan, const struct op *op, const struct op_plan *op_plan)
{
    struct pattern address = address_pattern(op, op_plan);
    if (plan->site_count == MOST_SITES || !has_inline_data(op) || !has_inline_address(op, address))
        return false;
    if (op->opcode == OP_atomic)
        return is_inline_sum(op);
    return op->opcode == OP_store ? is_inline_store(plan, op, address) : op_is_plain_access(op);
}

enum method plan_access(struct plan *plan, const struct uniformity *uniformity, uint32_t index)
{
    const struct op *op = &plan->kernel->ops.items[index];
    struct op_plan *op_plan = &plan->ops[index];
    if (uniformity_loads_parameter(uniformity, index) && op_is_plain_access(op) && has_inline_data(op))
        return METHOD_PARAMETER;
    plan->irregular_accesses += !address_pattern(op, op_plan).slots;
    if (!is_inline_access(plan, op, op_plan))
        return METHOD_HANDLER;
    struct step_range steps = pattern_range(address_pattern(op, op_plan));
    int32_t near_offset = (int32_t)(op->offset - far_offset_of(op));
    op_plan->access = (struct access_plan){.site = plan->site_count,
                                           .leader = index,
                                           .far_offset = far_offset_of(op),
                                           .near_offset = near_offset,
                                           .start = near_offset + steps.least,
                                           .end = near_offset + steps.most + (int32_t)op_access_bytes(op),
                                           .writes = op->opcode != OP_load};
    plan->site_count++;
    return METHOD_ACCESS;
}

/* Sharing checks */

/* Under a guard, an access may be out of bounds without a fault. */
static bool may_share_check(const struct plan *plan, uint32_t index)
{
    const struct op *op = &plan->kernel->ops.items[index];
    const struct op_plan *op_plan = &plan->ops[index];
    return op_plan->method == METHOD_ACCESS && op_plan->access.leader == index && op->guard == GUARD_NONE &&
           (op->in[0].file == FILE_FRAME || op_plan->access.far_offset);
}

/* Whether the second of two accesses has the first's base, and is aligned whenever the first is. */
static bool is_aligned_alike(const struct op *first, const struct op *second)
{
    if (first->space != second->space || first->in[0].index != second->in[0].index ||
        first->in[0].slots != second->in[0].slots || first->in[0].file != second->in[0].file ||
        far_offset_of(first) != far_offset_of(second))
        return false;
    unsigned bytes = op_access_bytes(second);
    return op_access_bytes(first) >= bytes && (second->offset - first->offset) % bytes == 0;
}

static bool writes_register(const struct op *op, struct operand operand)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (operand.file == FILE_FRAME && op->out[i].index == operand.index)
            return true;
    return false;
}

static void gather_followers(struct plan *plan, uint32_t leader, uint32_t block_end)
{
    const struct op *ops = plan->kernel->ops.items;
    struct access_plan *check = &plan->ops[leader].access;
    for (uint32_t index = leader + 1; index < block_end && !writes_register(&ops[index - 1], ops[leader].in[0]);
         index++) {
        if (!may_share_check(plan, index) || !is_aligned_alike(&ops[leader], &ops[index]))
            continue;
        struct access_plan *later = &plan->ops[index].access;
        int32_t start = MIN(check->start, later->start);
        int32_t end = MAX(check->end, later->end);
        if (end - start > MAX(WIDEST_SHARED_CHECK_BYTES, 2 * (later->end - later->start)))
            continue;
        later->leader = leader;
        check->start = start;
        check->end = end;
        check->writes |= later->writes;
    }
}

void share_checks(struct plan *plan, const struct plan_block *block)
{
    for (uint32_t index = block->first; index < block->end; index++)
        if (may_share_check(plan, index))
            gather_followers(plan, index, block->end);
}

/* The device sends the program every byte of a range that is reached for writing, so a store must leave no gap. And it
 * lets anything as short as one access reach past its registration, which several accesses must not. */
bool can_route_to_registered(const struct op *op, const struct op_plan *op_plan)
{
    struct pattern address = address_pattern(op, op_plan);
    if (!address.slots || op->space == SPACE_CONST)
        return false;
    if (!address.steps)
        return true;
    struct step_range steps = pattern_range(address);
    int64_t lane_bytes = op_access_bytes(op);
    int64_t bytes = steps.most - steps.least + lane_bytes;
    bool is_dense = op->opcode == OP_store ? bytes == WARP_SIZE * lane_bytes : bytes <= (int64_t)(4 * KIB);
    return is_dense && bytes > MAX_ACCESS_BYTES;
}
