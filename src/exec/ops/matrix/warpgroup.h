/* The groups of products that wgmma.commit_group makes. */
#pragma once

#include "exec/warp.h"

/* Where the newest group that a wgmma.wait_group covers lies in the warp's circle; PRODUCT_GROUPS if it covers none. */
static inline unsigned awaited_product_group(const struct warp *warp, const struct op *op)
{
    uint32_t pending = MIN(input(warp, op, 0)[0], PRODUCT_GROUPS - 1);
    return warp->products.groups > pending ? (warp->products.groups - 1 - pending) % PRODUCT_GROUPS : PRODUCT_GROUPS;
}

enum { PRODUCT_ROW_BYTES = 16, MOST_PRODUCT_ROWS = 1056 };

/* Gives the shared address of each row of a core matrix that a warp's wgmma is about to read, and returns how many. */
unsigned product_shared_rows(const struct warp *warp, const struct op *op, uint32_t rows[MOST_PRODUCT_ROWS]);
