/* The memory that each asynchronous copy reaches, and what will land it (flights.c). */
#include "exec/bulk.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

static const struct anchor *anchor_of_shared(const struct op *op)
{
    return op->notes ? op->notes->shared_address : NULL;
}

static void follow_small_copy(const struct visit *visit, unsigned lane)
{
    const struct op *op = visit->op;
    bool has_predicate = strstr(op->form->syntax, "e:pred");
    uint32_t last = input(visit->warp, op, op->in_count - 1)[lane], bytes = op_access_bytes(op);
    struct touch source = {.lane = lane,
                           .space = SPACE_GLOBAL,
                           .address = lane_address(visit->warp, op, lane),
                           .bytes = MIN(has_predicate ? ~last : last, bytes),
                           .reads = true,
                           .anchor = anchor_of_address(op),
                           .flights = &visit->own->copies,
                           .group = visit->own->copy_groups[lane]};
    struct touch target = {.lane = lane,
                           .space = SPACE_SHARED,
                           .address = input(visit->warp, op, 1)[lane],
                           .bytes = bytes,
                           .writes = true,
                           .anchor = anchor_of_shared(op),
                           .flights = source.flights,
                           .group = source.group};
    follow_whole(visit, target, follow_whole(visit, source, 0));
}

/* The side of a bulk copy that its rows lie in. `touch` has all but their space and their places. */
static void follow_rows(const struct visit *visit, const struct bulk_copy *copy, struct touch touch)
{
    touch.space = copy->direction == BULK_TO_PEER ? SPACE_SHARED : SPACE_GLOBAL;
    touch.anchor = anchor_of_address(visit->op);
    for (uint32_t i = 0; i < copy->rows; i++) {
        struct bulk_row row = bulk_copy_row(copy, i);
        touch.address = row.address;
        touch.bytes = row.bytes;
        follow_whole(visit, touch, 0);
    }
}

static struct touch box_in_cta(const struct visit *visit, unsigned lane, const struct bulk_copy *copy, uint32_t rank)
{
    return (struct touch){.lane = lane,
                          .space = SPACE_SHARED,
                          .address = cluster_address(copy->shared_address, rank),
                          .bytes = (uint64_t)copy->rows * copy->row_pitch,
                          .anchor = anchor_of_shared(visit->op)};
}

static void follow_bulk_store(const struct visit *visit, unsigned lane, const struct bulk_copy *copy)
{
    struct checked_warp *own = visit->own;
    struct touch source = box_in_cta(visit, lane, copy, visit->warp->cta->rank);
    source.reads = true;
    source.flights = &own->bulk_reads;
    source.group = own->bulk_groups[lane];
    follow_whole(visit, source, 0);
    follow_rows(visit, copy,
                (struct touch){.lane = lane,
                               .writes = true,
                               .is_atomic = copy->reduces,
                               .flights = &own->bulk_writes,
                               .group = source.group});
}

/* The source of a multicast lands with the issuer's own barrier, if that is among them. */
static void follow_bulk_load(const struct visit *visit, unsigned lane, const struct bulk_copy *copy)
{
    const struct cta *cta = visit->warp->cta;
    uint32_t ranks = bulk_copy_ranks(cta, copy);
    FOR_EACH_BIT(rank, ranks) {
        struct touch target = box_in_cta(visit, lane, copy, (uint32_t)rank);
        target.writes = true;
        target.is_atomic = copy->reduces;
        target.flights = flights_of_mbarrier(visit, cluster_address(copy->barrier_address, (uint32_t)rank));
        if (!target.flights)
            return;
        if (rank == (ranks >> cta->rank & 1 ? cta->rank : lowest_bit(ranks)))
            follow_rows(visit, copy, (struct touch){.lane = lane, .reads = true, .flights = target.flights});
        follow_whole(visit, target, 0);
    }
}

static void follow_bulk_copy(const struct visit *visit, unsigned lane)
{
    struct bulk_copy copy;
    if (bulk_copy_of(visit->warp, visit->op, lane, &copy) || !copy.row_bytes)
        return;
    if (copy.direction == BULK_TO_GLOBAL)
        follow_bulk_store(visit, lane, &copy);
    else
        follow_bulk_load(visit, lane, &copy);
}

/* st.async and red.async, whose last operand is their mbarrier. */
static void follow_remote_store(const struct visit *visit, unsigned lane)
{
    const struct op *op = visit->op;
    struct touch target = {.lane = lane,
                           .space = SPACE_SHARED,
                           .address = (uint32_t)lane_address(visit->warp, op, lane),
                           .bytes = op_access_bytes(op),
                           .writes = true,
                           .is_atomic = op->timing == TIMING_ATOMIC,
                           .flights = flights_of_mbarrier(visit, input(visit->warp, op, op->in_count - 1)[lane])};
    if (target.flights)
        follow_whole(visit, target, 0);
}

void check_copy(const struct visit *visit)
{
    const struct op *op = visit->op;
    if (op->timing == TIMING_ASYNC_COPY)
        FOR_EACH_BIT(lane, visit->lanes)
            follow_small_copy(visit, (unsigned)lane);
    else if (op->timing == TIMING_BULK_COPY)
        FOR_EACH_BIT(lane, bulk_copy_lanes(visit->warp, op, visit->lanes))
            follow_bulk_copy(visit, (unsigned)lane);
    else
        FOR_EACH_BIT(lane, visit->lanes)
            follow_remote_store(visit, (unsigned)lane);
}
