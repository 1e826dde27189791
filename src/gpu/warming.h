/* Cache warming: what a copy, or a warp that runs functionally, does to the L2's tags, in no time and with no
 * statistics. This file only cuts the accesses into lines. What each does to the tags is up to the L2 and its caches.
 *
 * The L1s are left out, so every global access counts as a use of its lines, and local memory is not seen. */
#pragma once

#include "exec/warp.h"
#include "gpu/l2/l2.h"

/* Applies a warp's next operation, before the warp performs it. */
void warm_with_operation(struct l2 *l2, const struct warp *warp);

/* Applies a copy or a fill, which leaves in the L2 as much of its end as fits. The lines count as written back. */
void warm_with_copy(struct l2 *l2, const struct address_space *memory, uint64_t address, uint64_t bytes);
