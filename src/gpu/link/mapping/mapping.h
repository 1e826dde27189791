/* Address mappings spread blocks of memory over slices, sets, channels or banks (l2.mapping, dram.mapping). */
#pragma once

#include "base/util.h"

struct mapping {
    const char *name;
    /* Gives a block's bin, out of `count`. Blocks in one bin must differ in `block / count`. */
    uint32_t (*bin)(uint64_t block, uint32_t count);
    /* Whether each channel of DRAM starts at a place of its own, so that a stream does not open rows, or meet a
     * refresh, in all of them at once. */
    bool staggers_channels;
};

/* The choices, from list.c. */
extern const struct mapping *const mappings[];

/* The "hashed" mapping's `bin`. The L1 and the TLB always use it. */
uint32_t hashed_bin(uint64_t block, uint32_t count);
