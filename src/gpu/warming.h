/* Cache warming: what a warp that runs functionally does to the L2's tags, in no time and with no statistics.
 *
 * The L1s are left out, so every global access counts as a use of its lines, and local memory is not seen. */
#pragma once

#include "exec/warp.h"
#include "gpu/memory/l2.h"

/* Applies the warp's next operation to all the GPU's slices. */
void warm_slices(struct l2_slice *slices, const struct warp *warp);

/* A copy or a fill leaves what it wrote last in the L2, if the hardware says so. The lines count as written back. */
void warm_with_copy(struct l2_slice *slices, const struct address_space *memory, uint64_t address, uint64_t bytes);
