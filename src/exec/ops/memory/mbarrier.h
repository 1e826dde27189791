/* An mbarrier object, which is 64 bits of shared memory. */
#pragma once

#include "exec/warp.h"

struct mbarrier {
    uint64_t expected : 20, pending : 20; /* arrivals in each phase, and still to come in this one */
    int64_t transactions : 23;            /* bytes still to come */
    uint64_t phase : 1;
};

/* Counts arrivals and expected bytes, and begins the next phase when nothing more is to come. */
static inline void mbarrier_update(struct mbarrier *barrier, uint32_t arrivals, int64_t transactions)
{
    barrier->pending -= arrivals;
    barrier->transactions += transactions;
    if (barrier->pending || barrier->transactions)
        return;
    barrier->phase ^= 1;
    barrier->pending = barrier->expected;
}

/* Whether a warp whose next operation tests an mbarrier would find its phase incomplete. The first lane speaks for all.
 */
bool mbarrier_test_would_fail(const struct warp *warp);
