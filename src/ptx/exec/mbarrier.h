/* An mbarrier object, which is 64 bits of shared memory, and the bulk copies that report to one. */
#pragma once

#include "ptx/exec/warp.h"

struct mbarrier {
    uint64_t expected : 20, pending : 20; /* arrivals in each phase, and still to come in this one */
    int64_t transactions : 23;            /* bytes still to come */
    uint64_t phase : 1;
};

static inline void mbarrier_update(struct mbarrier *barrier, uint32_t arrivals, int64_t transactions)
{
    barrier->pending -= arrivals;
    barrier->transactions += transactions;
    if (barrier->pending || barrier->transactions)
        return;
    barrier->phase ^= 1;
    barrier->pending = barrier->expected;
}

/* One lane's cp.async.bulk, as its operands give it. */
struct bulk_copy {
    uint64_t global_address;
    uint32_t shared_address, bytes;
    uint32_t barrier_address;
    bool to_shared; /* only these have a barrier */
};

struct bulk_copy bulk_copy_of(const struct warp *warp, const struct op *op, unsigned lane);

/* Tells the copy's barrier that the data is there. The executor does so at once, unless the launch is timed. */
void bulk_copy_complete(struct cta *cta, const struct bulk_copy *copy);
