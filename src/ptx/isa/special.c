#include "ptx/isa/special.h"

#include "base/clock.h"

static uint32_t along(struct extent extent, unsigned axis)
{
    return axis == 0 ? extent.x : axis == 1 ? extent.y : extent.z;
}

/* A warp that watches the time is getting somewhere, however alike its laps look. Instructions are counted a block at
 * a time, so each reading also moves the clock on. */
static uint64_t now_cycle(struct warp *warp)
{
    warp->progress.changed_something = true;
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
#define AXES(name, uniform, per_lane, target) \
    {name, "x", uniform, per_lane, 0, false, target}, {name, "y", uniform, per_lane, 1, false, target}, \
    {name, "z", uniform, per_lane, 2, false, target}
#define SAME_ON_AXES(name, value, target) \
    {name, "x", constant, NULL, value, false, target}, {name, "y", constant, NULL, value, false, target}, \
    {name, "z", constant, NULL, value, false, target}
// clang-format on

static const struct special_register specials[] = {
    AXES("%tid", NULL, thread_position, 0),
    AXES("%ntid", block_extent, NULL, 0),
    AXES("%ctaid", cta_position, NULL, 0),
    AXES("%nctaid", grid_extent, NULL, 0),
    {"%laneid", "", NULL, lane_index},
    {"%lanemask_eq", "", NULL, lane_mask, OWN},
    {"%lanemask_lt", "", NULL, lane_mask, BELOW},
    {"%lanemask_le", "", NULL, lane_mask, BELOW | OWN},
    {"%lanemask_gt", "", NULL, lane_mask, ABOVE},
    {"%lanemask_ge", "", NULL, lane_mask, ABOVE | OWN},
    {"%warpid", "", warp_slot},
    {"%nwarpid", "", warp_slots},
    {"%smid", "", sm_index},
    {"%nsmid", "", sm_count},
    {"%gridid", "", grid_number},
    {"%clock", "", cycles, NULL, 0, true},
    {"%clock_hi", "", cycles, NULL, 32, true},
    {"%clock64", "", cycles, NULL, 0, true},
    {"%globaltimer", "", nanoseconds, NULL, 0, true},
    {"%globaltimer_lo", "", nanoseconds, NULL, 0, true},
    {"%globaltimer_hi", "", nanoseconds, NULL, 32, true},
    {"%dynamic_smem_size", "", dynamic_shared},
    {"%total_smem_size", "", total_shared},
    /* Cooperative groups keep their scratch space here. */
    {"%reserved_smem_offset_begin", "", reserved_shared, NULL, 0, false, 80, true},
    {"%reserved_smem_offset_0", "", reserved_shared, NULL, 0, false, 80, true},
    {"%reserved_smem_offset_1", "", reserved_shared, NULL, 0, false, 80, true},
    {"%reserved_smem_offset_end", "", reserved_shared, NULL, 1, false, 80, true},
    {"%reserved_smem_offset_cap", "", constant, NULL, RESERVED_SHARED_BYTES, false, 80},
    /* Together, the address of a cooperative launch's workspace; null in any other. */
    {"%envreg1", "", workspace, NULL, 32},
    {"%envreg2", "", workspace},
    /* Without a cluster launch, each CTA is a cluster of one. */
    AXES("%clusterid", cta_position, NULL, 90),
    AXES("%nclusterid", grid_extent, NULL, 90),
    SAME_ON_AXES("%cluster_ctaid", 0, 90),
    SAME_ON_AXES("%cluster_nctaid", 1, 90),
    {"%cluster_ctarank", "", constant, NULL, 0, false, 90},
    {"%cluster_nctarank", "", constant, NULL, 1, false, 90},
    {"%is_explicit_cluster", "", constant, NULL, 0, false, 90},
};

const struct special_register *special_register_named(struct text name, struct text suffix)
{
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (text_is(name, specials[i].name) && text_is(suffix, specials[i].suffix))
            return &specials[i];
    return NULL;
}
