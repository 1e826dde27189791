#include "tools/check/async/copies.h"

#include "exec/cluster.h"
#include "exec/ops/memory/bulk.h"
#include "tools/check/accesses/accesses.h"
#include "tools/check/accesses/bounds.h"
#include "tools/check/async/waits.h"
#include "tools/check/sync/ordering.h"
#include "tools/check/uninitialised/origins.h"

/* What a copy's shared address was computed from, or null. */
static const struct anchor *anchor_of_shared_address(const struct op *op)
{
    return op->notes ? op->notes->shared_address : NULL;
}

/* cp.async. Its last input is how many bytes it reads, or a predicate that is true if it reads none. */
static void check_small_copy(const struct checked_step *step, unsigned lane)
{
    const struct op *op = step->op;
    struct warp_copies *copies = &step->state->copies;
    uint32_t last_input = input(step->warp, op, op->in_count - 1)[lane], bytes = op_access_bytes(op);
    uint32_t most_read_bytes = op_has(op, MOD_ignore_source) ? ~last_input : last_input;
    struct lane_access source = {.lane = lane,
                                 .space = SPACE_GLOBAL,
                                 .address = lane_address(step->warp, op, lane),
                                 .bytes = MIN(most_read_bytes, bytes),
                                 .reads = true,
                                 .anchor = anchor_of_address(op),
                                 .pending = &copies->small,
                                 .group = copies->small_groups[lane]};
    struct lane_access target = {.lane = lane,
                                 .space = SPACE_SHARED,
                                 .address = input(step->warp, op, 1)[lane],
                                 .bytes = bytes,
                                 .writes = true,
                                 .anchor = anchor_of_shared_address(op),
                                 .pending = source.pending,
                                 .group = source.group};
    uint32_t origin = check_lane_access(step, source, 0);
    check_lane_access(step, target, origin);
}

/* Bulk copies. One side is rows, in global memory or in a peer's shared memory, and the other is one block. */

/* Checks a bulk copy's rows. `access` has all but their space and their places. */
static void check_rows(const struct checked_step *step, const struct bulk_copy *copy, struct lane_access access)
{
    access.space = copy->direction == BULK_TO_PEER ? SPACE_SHARED : SPACE_GLOBAL;
    access.anchor = anchor_of_address(step->op);
    for (uint32_t i = 0; i < copy->rows; i++) {
        struct bulk_row row = bulk_copy_row(copy, i);
        access.address = row.address;
        access.bytes = row.bytes;
        check_lane_access(step, access, 0);
    }
}

/* A bulk copy's block, in the shared memory of the cluster's CTA of some rank. */
static struct lane_access block_in_cta(const struct checked_step *step, unsigned lane, const struct bulk_copy *copy,
                                       uint32_t rank)
{
    return (struct lane_access){.lane = lane,
                                .space = SPACE_SHARED,
                                .address = cluster_address(copy->shared_address, rank),
                                .bytes = (uint64_t)copy->rows * copy->row_pitch,
                                .anchor = anchor_of_shared_address(step->op)};
}

static void check_bulk_store(const struct checked_step *step, unsigned lane, const struct bulk_copy *copy)
{
    struct warp_copies *copies = &step->state->copies;
    struct lane_access source = block_in_cta(step, lane, copy, step->warp->cta->rank);
    source.reads = true;
    source.pending = &copies->bulk_reads;
    source.group = copies->bulk_groups[lane];
    check_lane_access(step, source, 0);
    struct lane_access target = {.lane = lane,
                                 .writes = true,
                                 .is_atomic = copy->reduces,
                                 .pending = &copies->bulk_writes,
                                 .group = source.group};
    check_rows(step, copy, target);
}

static void check_bulk_load(const struct checked_step *step, unsigned lane, const struct bulk_copy *copy)
{
    const struct cta *cta = step->warp->cta;
    uint32_t ranks = bulk_copy_ranks(cta, copy);
    FOR_EACH_BIT(rank, ranks) {
        struct lane_access target = block_in_cta(step, lane, copy, (uint32_t)rank);
        target.writes = true;
        target.is_atomic = copy->reduces;
        target.pending = pending_list_of_mbarrier(step, cluster_address(copy->barrier_address, (uint32_t)rank));
        if (!target.pending)
            return;
        /* The source of a multicast completes with the issuer's own mbarrier, if that is among them. */
        uint32_t rank_for_source = ranks >> cta->rank & 1 ? cta->rank : lowest_bit(ranks);
        if (rank == rank_for_source)
            check_rows(step, copy, (struct lane_access){.lane = lane, .reads = true, .pending = target.pending});
        check_lane_access(step, target, 0);
    }
}

static void check_bulk_copy(const struct checked_step *step, unsigned lane)
{
    struct bulk_copy copy;
    /* The executor faults for a copy that makes no sense. */
    bool is_faulty = bulk_copy_of(step->warp, step->op, lane, &copy);
    if (is_faulty || !copy.row_bytes)
        return;
    if (copy.direction == BULK_TO_GLOBAL)
        check_bulk_store(step, lane, &copy);
    else
        check_bulk_load(step, lane, &copy);
}

/* st.async and red.async, whose last input is their mbarrier. */
static void check_remote_store(const struct checked_step *step, unsigned lane)
{
    const struct op *op = step->op;
    struct lane_access target = {.lane = lane,
                                 .space = SPACE_SHARED,
                                 .address = (uint32_t)lane_address(step->warp, op, lane),
                                 .bytes = op_access_bytes(op),
                                 .writes = true,
                                 .is_atomic = op_has_effect(op, EFFECT_ATOMIC)};
    target.pending = pending_list_of_mbarrier(step, input(step->warp, op, op->in_count - 1)[lane]);
    if (target.pending)
        check_lane_access(step, target, 0);
}

void check_async_copy(const struct checked_step *step)
{
    const struct op *op = step->op;
    forget_freed_objects(step->grid);
    /* A lane of cp.async that reads nothing may hold any address. */
    if (op->opcode != OP_async_copy)
        check_input_is_initialised(step, 0, step->lanes, "makes an address");
    if (step->info->releases) {
        order_fence(step, SCOPE_GPU);
        order_publish(step);
    }
    if (op->opcode == OP_async_copy)
        FOR_EACH_BIT(lane, step->lanes)
            check_small_copy(step, (unsigned)lane);
    else if (op->opcode == OP_bulk_copy)
        FOR_EACH_BIT(lane, bulk_copy_lanes(step->warp, op, step->lanes))
            check_bulk_copy(step, (unsigned)lane);
    else
        FOR_EACH_BIT(lane, step->lanes)
            check_remote_store(step, (unsigned)lane);
}
