/* Round-robin: offers CTAs to the SMs in turn, which spreads a small grid as widely as it can go. */
#include "gpu/dispatch/scheduler/scheduler.h"

static unsigned pick(void *state, const struct sm_pool *pool)
{
    unsigned *next = state;
    unsigned sm = *next < pool->sm_count ? *next : 0;
    while (!bitset_has(pool->candidates, sm))
        sm = sm + 1 < pool->sm_count ? sm + 1 : 0;
    *next = sm + 1;
    return sm;
}

const struct cta_scheduler round_robin_cta_scheduler = {
    .name = "round-robin", .state_size = sizeof(unsigned), .pick = pick};
