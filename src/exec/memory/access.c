#include "exec/memory/access.h"

void warp_next_access(const struct warp *warp, struct access *access)
{
    const struct op *op = warp->next;
    uint32_t lanes[SPACE_COUNT] = {0};
    lanes[op->space] = warp_next_lanes(warp) & op->address_lanes;
    const uint32_t *low = input(warp, op, 0), *high = low + (op->in[0].slots > 1 ? WARP_SIZE : 0);
    uint32_t is_wide = op->in[0].slots > 1 ? UINT32_MAX : 0;
    uint64_t offset = (uint64_t)op->offset;
    FOR_EACH_LANE(lane)
        access->addresses[lane] = (low[lane] | (uint64_t)(high[lane] & is_wide) << 32) + offset;
    FOR_EACH_BIT(lane, lanes[SPACE_GENERIC])
        lanes[space_of(access->addresses[lane])] |= lane_bits[lane];
    FOR_EACH_BIT(lane, lanes[SPACE_LOCAL])
        if ((uint32_t)access->addresses[lane] >= KERNEL_PARAM_START)
            lanes[SPACE_LOCAL] &= ~lane_bits[lane];
    access->global_lanes = lanes[SPACE_GLOBAL];
    access->shared_lanes = lanes[SPACE_SHARED];
    access->local_lanes = lanes[SPACE_LOCAL];
    access->bytes = op_access_bytes(op);
}
