/* CTA schedulers pick the SM that is offered the next CTA (cta-scheduler). */
#pragma once

#include "base/util.h"

/* The GPU's SMs, by their numbers. */
struct sm_pool {
    const uint64_t
        *candidates; /* the set of those that may have room, and have had no offer in this cycle; not empty */
    unsigned sm_count;
    uint64_t cycle;
    /* How many CTAs an SM holds. */
    unsigned (*resident_ctas)(const struct sm_pool *pool, unsigned sm);
    const struct sm *sms; /* for `resident_ctas` */
};

struct cta_scheduler {
    const char *name;
    size_t state_size; /* the GPU has this much, zeroed whenever a kernel finds it idle */
    /* Gives one of the candidates, which then gets a CTA of the most urgent grid that fits it, if any does. */
    unsigned (*pick)(void *state, const struct sm_pool *pool);
};

/* The choices, from list.c. */
extern const struct cta_scheduler *const cta_schedulers[];
