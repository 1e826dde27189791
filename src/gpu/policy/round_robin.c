/* Offers CTAs to the SMs in turn, which spreads a small grid as widely as it can go. */
#include "gpu/policy/policy.h"

static unsigned pick(void *state, const uint64_t *candidates, unsigned sm_count)
{
    unsigned *next = state, sm = *next < sm_count ? *next : 0;
    while (!bitset_has(candidates, sm))
        sm = sm + 1 < sm_count ? sm + 1 : 0;
    *next = sm + 1;
    return sm;
}

const struct cta_scheduler round_robin_cta_scheduler = {
    .name = "round-robin", .state_size = sizeof(unsigned), .pick = pick};
