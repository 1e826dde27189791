#include "exec/cluster.h"

uint64_t cluster_member_index(const struct launch *launch, uint64_t cluster_index, uint32_t rank)
{
    if (launch->cluster_ctas == 1)
        return cluster_index;
    struct extent grid = launch->grid, size = launch->cluster;
    struct extent clusters = {(uint32_t)ceil_div(grid.x, size.x), (uint32_t)ceil_div(grid.y, size.y), 1};
    struct extent outer = extent_position(clusters, cluster_index), inner = extent_position(size, rank);
    uint64_t row = ((uint64_t)outer.z * size.z + inner.z) * grid.y + (uint64_t)outer.y * size.y + inner.y;
    return row * grid.x + (uint64_t)outer.x * size.x + inner.x;
}

/* Threads that have exited are not waited for. An exit completes the barrier when someone next looks. */
static void complete_if_all_arrived(struct warp *stepping)
{
    struct cta *first = stepping->cta->cluster[0];
    for (struct cta *cta = first; cta; cta = cta->next_peer)
        FOR_EACH_BIT(index, cta->live_warps)
            if (cta->warps[index].live & ~cta->warps[index].cluster_arrivals)
                return;
    for (struct cta *cta = first; cta; cta = cta->next_peer)
        FOR_EACH_BIT(index, cta->live_warps)
            cta->warps[index].cluster_arrivals = 0;
    stepping->progress.changed_something = true;
}

void cluster_arrive(struct warp *warp, uint32_t lanes)
{
    warp->cluster_arrivals |= lanes;
    warp->progress.changed_something = true;
    complete_if_all_arrived(warp);
}

bool cluster_has_passed(struct warp *warp, uint32_t lanes)
{
    if (warp->cluster_arrivals & lanes)
        complete_if_all_arrived(warp);
    return !(warp->cluster_arrivals & lanes);
}
