#include "exec/launch.h"

#include "exec/cluster.h"

#include <stdlib.h>

/* The position of the next thread, in x, y, z order. */
static struct extent next_position(struct extent at, struct extent block)
{
    if (at.x + 1 < block.x)
        return (struct extent){.x = at.x + 1, .y = at.y, .z = at.z};
    if (at.y + 1 < block.y)
        return (struct extent){.y = at.y + 1, .z = at.z};
    return (struct extent){.z = at.z + 1};
}

/* Counting spares each launch a division for each thread. */
static void fill_thread_positions(struct launch *launch)
{
    struct extent at = {0};
    for (uint32_t warp = 0; warp < launch->warps_per_cta; warp++)
        FOR_EACH_LANE(lane) {
            launch->thread_positions[warp][0][lane] = at.x;
            launch->thread_positions[warp][1][lane] = at.y;
            launch->thread_positions[warp][2][lane] = at.z;
            at = next_position(at, launch->block);
        }
}

bool launch_prepare(struct launch *launch)
{
    launch->warps_per_cta = (uint32_t)ceil_div(extent_volume(launch->block), WARP_SIZE);
    uint64_t cluster_ctas = extent_volume(launch_cluster_extent(launch));
    if (cluster_ctas == 0 || cluster_ctas > MAX_CLUSTER_CTAS)
        return false;
    launch->cluster_ctas = (uint32_t)cluster_ctas;
    launch->shared_bytes = launch->kernel->dynamic_shared_start + launch->dynamic_shared_bytes;
    launch->thread_positions = malloc(launch->warps_per_cta * sizeof *launch->thread_positions);
    if (!launch->thread_positions)
        return false;
    fill_thread_positions(launch);
    return true;
}

void launch_release(struct launch *launch)
{
    free(launch->thread_positions);
    launch->thread_positions = NULL;
}
