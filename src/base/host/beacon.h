/* A beacon is a count that one host thread raises, and for which others wait. A waiter sees all that the raiser wrote
 * before it raised the count. It spins at first, as most waits are over within microseconds, and then sleeps, so that
 * it takes no core from the thread that it waits for. A zeroed struct is a beacon at 0. The count may wrap round. */
#pragma once

#include "base/util.h"

struct beacon {
    uint32_t count;
    uint32_t sleepers;
};

/* Wakes the threads that sleep on a beacon. Only beacon_raise calls it. */
void beacon_wake(struct beacon *beacon);

/* Sets a beacon's count. */
static inline void beacon_raise(struct beacon *beacon, uint32_t count)
{
    __atomic_store_n(&beacon->count, count, __ATOMIC_RELEASE);
    if (__atomic_load_n(&beacon->sleepers, __ATOMIC_RELAXED))
        beacon_wake(beacon);
}

/* Returns once a beacon has reached a count, and says for how many of the host's seconds it has waited. It sleeps after
 * `spin_seconds`. */
double beacon_await(struct beacon *beacon, uint32_t count, double spin_seconds);
