#include "exec/barrier.h"

#include "exec/paths.h"

void barrier_open_if_complete(struct cta *cta, struct barrier *barrier, const struct warp *stepping)
{
    if (!barrier->arrivals || barrier->arrivals < barrier_expected_warps(cta, barrier))
        return;
    struct barrier opened = *barrier;
    *barrier = (struct barrier){0};
    cta->opened_barriers |= lane_bits[barrier - cta->barriers];
    cta->running_warps |= opened.waiting_warps;
    FOR_EACH_BIT(index, opened.waiting_warps & ~opened.converged_warps) {
        if (paths_pass_barrier_together(&cta->warps[index]))
            continue;
        paths_pass_barrier(&cta->warps[index], opened.ayes, opened.voters);
        if (&cta->warps[index] != stepping)
            paths_settle(&cta->warps[index]);
    }
}

void barrier_arrive(struct warp *warp, unsigned index, bool waits)
{
    struct cta *cta = warp->cta;
    struct barrier *barrier = &cta->barriers[index];
    barrier->arrivals++;
    barrier->expected_warps = warp->barrier_threads / WARP_SIZE;
    barrier->voters += count_bits(warp->live);
    barrier->ayes += count_bits(warp->barrier_votes);
    warp->barrier_votes = 0;
    if (waits) {
        barrier->waiting_warps |= lane_bits[warp->index];
    } else {
        cta->running_warps |= lane_bits[warp->index];
        paths_pass_barrier(warp, 0, 0);
    }
    barrier_open_if_complete(cta, barrier, warp);
}
