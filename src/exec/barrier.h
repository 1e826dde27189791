/* A CTA's barriers, as in __syncthreads(). They count warps: a warp arrives once all its living lanes have. */
#pragma once

#include "exec/warp.h"

/* Counts a warp whose paths all wait at barrier `index`, and opens the barrier if the warp is the last. A warp that
 * does not wait, as with bar.arrive, goes on at once. */
void barrier_arrive(struct warp *warp, unsigned index, bool waits);

/* Lets the warps that wait at a barrier go on, if all that it expects have arrived. `stepping` is the caller's warp,
 * whose paths the caller will settle. */
void barrier_open_if_complete(struct cta *cta, struct barrier *barrier, const struct warp *stepping);

/* Takes a warp whose last lane has exited out of its CTA. Barriers no longer wait for it, so one may open. */
ALWAYS_INLINE void barrier_note_exit(struct warp *warp)
{
    struct cta *cta = warp->cta;
    cta->live_warps &= ~lane_bits[warp->index];
    cta->running_warps &= ~lane_bits[warp->index];
    if (cta->live_warps != cta->running_warps)
        for (unsigned i = 0; i < CTA_BARRIERS; i++)
            barrier_open_if_complete(cta, &cta->barriers[i], warp);
}

/* A short cut for the usual case: a converged warp has just stepped past a barrier for the whole CTA, which reduces
 * nothing. The warp keeps its place, so there is no path to make and later to resume. Its turn ends unless the barrier
 * opens. */
ALWAYS_INLINE void barrier_wait_converged(struct warp *warp, unsigned index)
{
    struct cta *cta = warp->cta;
    struct barrier *barrier = &cta->barriers[index];
    uint32_t own_bit = lane_bits[warp->index];
    barrier->arrivals++;
    barrier->expected_warps = 0;
    barrier->voters += count_bits(warp->live);
    barrier->waiting_warps |= own_bit;
    barrier->converged_warps |= own_bit;
    cta->running_warps &= ~own_bit;
    if (barrier->arrivals >= count_bits(cta->live_warps))
        barrier_open_if_complete(cta, barrier, warp);
    else
        warp->interrupted = true;
}

/* A short cut for the usual case: a converged warp has just stepped past the kernel's end. */
ALWAYS_INLINE void warp_exit_converged(struct warp *warp)
{
    warp->live = 0;
    warp->active = 0;
    warp->interrupted = true;
    barrier_note_exit(warp);
}

/* The warps whose arrival opens a barrier. */
static inline uint32_t barrier_expected_warps(const struct cta *cta, const struct barrier *barrier)
{
    return barrier->expected_warps ? barrier->expected_warps : count_bits(cta->live_warps);
}
