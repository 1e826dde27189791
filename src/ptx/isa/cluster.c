/* What the CTAs of a cluster do with each other. */
#include "exec/cluster.h"
#include "exec/mbarrier.h"
#include "exec/memory/places.h"
#include "exec/paths.h"
#include "ptx/isa/lanes.h"
#include "ptx/isa/reduce.h"

GENERAL_MEANING(map_address, (a & ~low_bits(32)) | cluster_address((u32)a, (u32)b))
GENERAL_MEANING(find_rank, cluster_rank_of(warp->cta, (u32)a))

static void arrive_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    (void)op;
    cluster_arrive(warp, mask);
}
PLAIN_MEANING(arrive)

static void await_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (!cluster_has_passed(warp, mask))
        warp_retry(warp, op);
}
PLAIN_MEANING(await)

/* The last input is the barrier that counts the bytes. */
static void send(struct warp *warp, const struct op *op, u32 mask, bool reduces)
{
    unsigned bytes = op_access_bytes(op), each = type_bytes(op->type);
    struct places places;
    if (!locate(warp, op, mask, bytes, true, &places))
        return;
    FOR_EACH_BIT(lane, mask) {
        u32 address = input(warp, op, op->in_count - 1)[lane];
        u8 *barrier = cluster_translate(warp->cta, address, sizeof(struct mbarrier)),
           *place = place_of(&places, lane, bytes);
        if (!barrier || address % sizeof(struct mbarrier)) {
            warp_fault(warp, op, lane, barrier ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS, "the mbarrier at 0x%x is %s",
                       address, barrier ? "misaligned" : "outside the cluster's shared memory");
            return;
        }
        for (unsigned i = 0; i < op->vector; i++, place += each)
            if (reduces)
                reduce_in_place(op, op->type, place, false, input_bits(warp, op, 1 + i, lane));
            else
                write_element(place, each, input_bits(warp, op, 1 + i, lane));
        mbarrier_update((struct mbarrier *)barrier, 0, -(s64)bytes);
    }
    warp_note_store(warp, SPACE_SHARED);
}

static void store_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    send(warp, op, mask, false);
}
PLAIN_MEANING(store)

static void reduce_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    send(warp, op, mask, true);
}
PLAIN_MEANING(reduce)

#define TO_BARRIER "{.shared::cluster}.mbarrier::complete_tx::bytes"

// clang-format off
#define REDUCTION(words) {"red.async.relaxed.cluster" TO_BARRIER words " [a], b, [e]", reduce, TIMING_ATOMIC, 90}
// clang-format on

const struct form cluster_forms[] = {
    {"mapa{.shared::cluster}.u32|u64 d, a, b:u32", map_address, TIMING_INTEGER, 90, MAPS_ADDRESSES},
    {"getctarank{.shared::cluster}.u32|u64 d:u32, a", find_rank, TIMING_INTEGER, 90, ASKS_CTA},
    {"barrier.cluster.arrive{.release|relaxed}{.aligned}", arrive, TIMING_BARRIER, 90, ACTS_OUTSIDE_SM},
    {"barrier.cluster.wait{.acquire}{.aligned}", await, TIMING_CLUSTER_WAIT, 90, ACTS_OUTSIDE_SM},
    {"st.async{.weak|cluster}" TO_BARRIER "{.v2|v4}.$word|$float|b32|b64 [a], {b}, [e]", store, TIMING_STORE, 90},
    REDUCTION(".add.u32|s32|u64"),
    REDUCTION(".min|max.u32|s32"),
    REDUCTION(".inc|dec.u32"),
    REDUCTION(".$bool.b32"),
    {0},
};
