/* Loose round-robin: the next ready warp after the last one, which keeps the warps in step. */
#include "gpu/sm/scheduler/scheduler.h"

static unsigned pick(void *state, const struct warp_pool *pool)
{
    unsigned *next = state;
    uint64_t later = pool->ready & ~low_bits(*next);
    unsigned warp = lowest_bit(later ? later : pool->ready);
    *next = warp + 1;
    return warp;
}

const struct warp_scheduler lrr_scheduler = {.name = "lrr", .state_size = sizeof(unsigned), .pick = pick};
