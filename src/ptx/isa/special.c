#include "ptx/isa/special.h"

#include "base/clocked/clock.h"
#include "exec/cluster.h"

#include <stdio.h>

static uint32_t along(struct extent extent, unsigned axis)
{
    return axis == 0 ? extent.x : axis == 1 ? extent.y : extent.z;
}

/* A warp that watches the time is getting somewhere, however alike its laps look. Instructions are counted a block at
 * a time, so each reading also moves the clock on.
 *
 * One that reads it again and again at one instruction, and neither stores nor polls, only waits for it. Where time is
 * nominal, it then passes in growing steps. A loop that polls is left alone, or it would time out too soon. */
static uint64_t now_cycle(struct warp *warp)
{
    enum { PATIENT_READS = 4, LONGEST_STEP_ROOT = 1024 };
    struct progress *progress = &warp->progress;
    uint32_t reads = progress->clock_reader == warp->next ? progress->idle_clock_reads + 1 : 1;
    progress->changed_something = true;
    progress->clock_reader = warp->next;
    progress->idle_clock_reads = MIN(reads, LONGEST_STEP_ROOT);
    if (reads > PATIENT_READS && !warp->cta->launch->is_timed)
        warp->clock_base += (uint64_t)(reads - PATIENT_READS) * (reads - PATIENT_READS);
    return warp->clock_base++ + warp->warp_instructions;
}

#define UNIFORM(name, expression)                                                                          \
    static uint64_t name(__attribute__((unused)) struct warp *warp, __attribute__((unused)) unsigned axis) \
    {                                                                                                      \
        return expression;                                                                                 \
    }

UNIFORM(block_extent, along(warp->cta->launch->block, axis))
UNIFORM(cta_position, along(warp->cta->position, axis))
UNIFORM(grid_extent, along(warp->cta->launch->grid, axis))
UNIFORM(warp_slot, warp->hardware_slot)
UNIFORM(warp_slots, warp->cta->launch->hardware->sm.max_warps)
UNIFORM(sm_index, warp->cta->sm_index)
UNIFORM(sm_count, warp->cta->launch->hardware->sm.count)
UNIFORM(grid_number, warp->cta->launch->number)
UNIFORM(cycles, now_cycle(warp) >> axis)
UNIFORM(nanoseconds, cycle_to_ps(now_cycle(warp), warp->cta->launch->hardware->sm.hertz) / 1000 >> axis)
UNIFORM(dynamic_shared, warp->cta->launch->dynamic_shared_bytes)
UNIFORM(total_shared, warp->cta->launch->shared_bytes)
UNIFORM(constant, axis)
UNIFORM(workspace, (uint32_t)(warp->cta->launch->workspace >> axis))
UNIFORM(reserved_shared, warp->cta->shared_limit - (axis ? 0 : RESERVED_SHARED_BYTES))
UNIFORM(all_shared, warp->cta->launch->shared_bytes + warp->cta->launch->hardware->sm.shared.reserved_bytes)
UNIFORM(cluster_extent, along(launch_cluster_extent(warp->cta->launch), axis))
UNIFORM(cluster_position, cta_position(warp, axis) / cluster_extent(warp, axis))
UNIFORM(cluster_count, grid_extent(warp, axis) / cluster_extent(warp, axis))
UNIFORM(position_in_cluster, cta_position(warp, axis) % cluster_extent(warp, axis))
UNIFORM(cluster_rank, warp->cta->rank)
UNIFORM(cluster_ctas, warp->cta->launch->cluster_ctas)
UNIFORM(has_clusters, warp->cta->launch->cluster.x ? UINT32_MAX : 0)

static const uint32_t *thread_position(const struct warp *warp, unsigned axis, uint32_t *scratch)
{
    (void)scratch;
    return warp->cta->launch->thread_positions[warp->index][axis];
}

static const uint32_t *lane_index(const struct warp *warp, unsigned axis, uint32_t *values)
{
    (void)warp, (void)axis;
    FOR_EACH_LANE(lane)
        values[lane] = lane;
    return values;
}

enum { BELOW = 1, OWN = 2, ABOVE = 4 };

static const uint32_t *lane_mask(const struct warp *warp, unsigned parts, uint32_t *values)
{
    (void)warp;
    FOR_EACH_LANE(lane)
        values[lane] = (uint32_t)((parts & BELOW ? low_bits(lane) : 0) | (parts & OWN ? bit_at(lane) : 0) |
                                  (parts & ABOVE ? ~low_bits(lane + 1) : 0));
    return values;
}

// clang-format off
#define AXES(name, uniform, per_lane, target, kind) \
    {name, "x", uniform, per_lane, 0, false, target, false, kind}, {name, "y", uniform, per_lane, 1, false, target, false, kind}, \
    {name, "z", uniform, per_lane, 2, false, target, false, kind}, {name, "w", constant, NULL, 0, false, target}
// clang-format on

static const struct special_register specials[] = {
    AXES("%tid", NULL, thread_position, 0, SPECIAL_THREAD_POSITION),
    AXES("%ntid", block_extent, NULL, 0, SPECIAL_BLOCK_EXTENT),
    AXES("%ctaid", cta_position, NULL, 0, SPECIAL_CTA_POSITION),
    AXES("%nctaid", grid_extent, NULL, 0, SPECIAL_GRID_EXTENT),
    {"%laneid", "", NULL, lane_index, .kind = SPECIAL_LANE_INDEX},
    {"%lanemask_eq", "", NULL, lane_mask, OWN, .kind = SPECIAL_LANE_MASK},
    {"%lanemask_lt", "", NULL, lane_mask, BELOW, .kind = SPECIAL_LANE_MASK},
    {"%lanemask_le", "", NULL, lane_mask, BELOW | OWN, .kind = SPECIAL_LANE_MASK},
    {"%lanemask_gt", "", NULL, lane_mask, ABOVE, .kind = SPECIAL_LANE_MASK},
    {"%lanemask_ge", "", NULL, lane_mask, ABOVE | OWN, .kind = SPECIAL_LANE_MASK},
    {"%warpid", "", warp_slot, .kind = SPECIAL_WARP_SLOT},
    {"%nwarpid", "", warp_slots, .kind = SPECIAL_WARP_SLOTS},
    {"%smid", "", sm_index, .kind = SPECIAL_SM_INDEX},
    {"%nsmid", "", sm_count, .kind = SPECIAL_SM_COUNT},
    {"%gridid", "", grid_number, .kind = SPECIAL_GRID_NUMBER},
    {"%clock", "", cycles, NULL, 0, true, .kind = SPECIAL_CYCLES},
    {"%clock_hi", "", cycles, NULL, 32, true, .kind = SPECIAL_CYCLES},
    {"%clock64", "", cycles, NULL, 0, true, .kind = SPECIAL_CYCLES},
    {"%globaltimer", "", nanoseconds, NULL, 0, true, .kind = SPECIAL_NANOSECONDS},
    {"%globaltimer_lo", "", nanoseconds, NULL, 0, true, .kind = SPECIAL_NANOSECONDS},
    {"%globaltimer_hi", "", nanoseconds, NULL, 32, true, .kind = SPECIAL_NANOSECONDS},
    {"%dynamic_smem_size", "", dynamic_shared, .kind = SPECIAL_DYNAMIC_SHARED_BYTES},
    {"%total_smem_size", "", total_shared, .kind = SPECIAL_USER_SHARED_BYTES},
    {"%aggr_smem_size", "", all_shared, NULL, 0, false, 90, .kind = SPECIAL_ALL_SHARED_BYTES},
    /* No graph is launched from the device. */
    {"%current_graph_exec", "", constant, .kind = SPECIAL_CONSTANT},
    /* Cooperative groups keep their scratch space here. */
    {"%reserved_smem_offset_begin", "", reserved_shared, NULL, 0, false, 80, true,
     .kind = SPECIAL_RESERVED_SHARED_START},
    {"%reserved_smem_offset_0", "", reserved_shared, NULL, 0, false, 80, true, .kind = SPECIAL_RESERVED_SHARED_START},
    {"%reserved_smem_offset_1", "", reserved_shared, NULL, 0, false, 80, true, .kind = SPECIAL_RESERVED_SHARED_START},
    {"%reserved_smem_offset_end", "", reserved_shared, NULL, 1, false, 80, true, .kind = SPECIAL_RESERVED_SHARED_END},
    {"%reserved_smem_offset_cap", "", constant, NULL, RESERVED_SHARED_BYTES, false, 80, .kind = SPECIAL_CONSTANT},
    /* Together, the address of a cooperative launch's workspace; null in any other. */
    {"%envreg1", "", workspace, NULL, 32, .kind = SPECIAL_WORKSPACE},
    {"%envreg2", "", workspace, .kind = SPECIAL_WORKSPACE},
    AXES("%clusterid", cluster_position, NULL, 90, SPECIAL_CLUSTER_POSITION),
    AXES("%nclusterid", cluster_count, NULL, 90, SPECIAL_CLUSTER_COUNT),
    AXES("%cluster_ctaid", position_in_cluster, NULL, 90, SPECIAL_POSITION_IN_CLUSTER),
    AXES("%cluster_nctaid", cluster_extent, NULL, 90, SPECIAL_CLUSTER_EXTENT),
    {"%cluster_ctarank", "", cluster_rank, NULL, 0, false, 90, .kind = SPECIAL_CLUSTER_RANK},
    {"%cluster_nctarank", "", cluster_ctas, NULL, 0, false, 90, .kind = SPECIAL_CLUSTER_CTAS},
    {"%is_explicit_cluster", "", has_clusters, NULL, 0, false, 90, .kind = SPECIAL_HAS_CLUSTERS},
};

/* The ISA gives the performance counters and the driver's other registers no values. */
static bool reads_as_zero(struct text name)
{
    static const struct {
        const char *format;
        unsigned count;
    } families[] = {{"%%pm%u", 8}, {"%%pm%u_64", 8}, {"%%envreg%u", 32}};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (unsigned number = 0;
             name.length > 2 && name.start[1] == families[i].format[2] && number < families[i].count; number++) {
            char member[16];
            snprintf(member, sizeof member, families[i].format, number);
            if (text_is(name, member))
                return true;
        }
    return false;
}

const struct special_register *special_register_named(struct text name, struct text suffix)
{
    static const struct special_register zero = {"a register with no value", "", constant};
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (text_is(name, specials[i].name) && text_is(suffix, specials[i].suffix))
            return &specials[i];
    return !suffix.length && reads_as_zero(name) ? &zero : NULL;
}
