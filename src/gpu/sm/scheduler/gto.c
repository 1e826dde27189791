/* Greedy-then-oldest: stay on one warp until it stalls, which keeps its lines in the L1. */
#include "gpu/sm/scheduler/scheduler.h"

static unsigned pick(void *state, const struct warp_pool *pool)
{
    unsigned *current = state;
    if (!warp_is_ready(pool, *current))
        *current = oldest_ready_warp(pool);
    return *current;
}

const struct warp_scheduler gto_scheduler = {.name = "gto", .state_size = sizeof(unsigned), .pick = pick};
