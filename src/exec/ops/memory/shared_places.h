/* For instructions that move 16 bytes a lane through shared memory. Their addresses are swizzled, so they never have
 * the regular shapes that `locate` looks for first. */
#pragma once

#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"

/* Whether the mask's lanes all have aligned addresses inside the CTA's shared memory. */
ALWAYS_INLINE bool fit_shared_memory(const struct warp *warp, const u32 *addresses, u32 mask, u32 bytes)
{
    u32 strays = 0, end = warp->cta->shared_limit & -bytes;
    FOR_EACH_LANE(lane)
        strays |= ((addresses[lane] & (bytes - 1)) | (addresses[lane] >= end)) & lane_select(mask, lane);
    return !strays;
}
