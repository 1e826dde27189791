/* One slice of the L2: write-back, allocating on writes without fetching, with the unit that performs atomics. */
#pragma once

#include "gpu/memory/dram.h"
#include "gpu/memory/request.h"

struct l2_slice {
    struct clocked clocked;
    const struct hardware *hardware;
    const struct policies *policies;
    struct mailbox requests, *replies;
    struct cache cache;
    struct miss_table misses;
    struct delay_line pipeline; /* requests that have their data, on the way to being replies */
    uint64_t port_free_cycle;
    uint64_t room; /* for more requests, waiting or in the pipeline */

    struct dram_controller *controllers;
    struct pool dram_requests;
    struct dram_queue to_dram;
    struct dram_inbox from_dram;
};

void l2_init(struct l2_slice *slice, struct arena *arena, const struct hardware *hardware,
             const struct policies *policies, struct dram_controller *controllers, struct mailbox *replies);
