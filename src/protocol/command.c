#include "protocol/command.h"

#include <inttypes.h>
#include <string.h>

/* Writes the reason in `error`, and evaluates to the status. */
#define REFUSE(status, ...) (error_write(error, __VA_ARGS__), status)

uint32_t default_dynamic_shared_limit(const struct kernel_description *kernel)
{
    uint32_t limit = MIN(kernel->max_shared_bytes, DEFAULT_SHARED_LIMIT);
    return limit - MIN(limit, kernel->static_shared_bytes);
}

/* Whether each side of an extent is between 1 and its limit. */
static bool fits(struct extent extent, uint32_t x, uint32_t y, uint32_t z)
{
    return extent.x - 1 < x && extent.y - 1 < y && extent.z - 1 < z;
}

static bool block_is_possible(struct extent block)
{
    return fits(block, MAX_BLOCK_XY, MAX_BLOCK_XY, MAX_BLOCK_Z) && extent_volume(block) <= MAX_BLOCK_XY;
}

bool launch_shape_is_possible(struct extent grid, struct extent block)
{
    return fits(grid, MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ) && block_is_possible(block);
}

struct extent launch_cluster(const struct kernel_description *kernel, const struct launch_command *launch)
{
    return launch->cluster.x ? launch->cluster : kernel->required_cluster;
}

static uint32_t saturating_product(uint32_t a, uint32_t b)
{
    return (uint32_t)MIN((uint64_t)a * b, UINT32_MAX);
}

struct launch_command launch_in_ctas(const struct kernel_description *kernel, struct launch_command launch)
{
    struct extent grid = launch.grid, cluster = kernel->required_cluster;
    if (!kernel->grid_counts_clusters)
        return launch;
    launch.grid = (struct extent){saturating_product(grid.x, cluster.x), saturating_product(grid.y, cluster.y),
                                  saturating_product(grid.z, cluster.z)};
    if (launch.block.x == 1 && launch.block.y == 1 && launch.block.z == 1)
        launch.block = kernel->required_block;
    return launch;
}

/* The part of launch_check that concerns clusters. */
static enum status check_cluster(const struct kernel_description *kernel, const struct launch_command *launch,
                                 struct error *error)
{
    struct extent cluster = launch_cluster(kernel, launch), grid = launch->grid, required = kernel->required_cluster;
    if (!cluster.x)
        return kernel->needs_cluster ? REFUSE(STATUS_INVALID_CLUSTER, "it must be given the shape of a cluster")
                                     : STATUS_OK;
    if (!kernel->max_cluster_ctas)
        return REFUSE(STATUS_INVALID_CLUSTER, "clusters need compute capability 9.0");
    if (!fits(cluster, MAX_CLUSTER_CTAS, MAX_CLUSTER_CTAS, MAX_CLUSTER_CTAS) ||
        extent_volume(cluster) > kernel->max_cluster_ctas)
        return REFUSE(STATUS_INVALID_CLUSTER, "a cluster of (%u,%u,%u) is impossible; it has 1 to %u CTAs", cluster.x,
                      cluster.y, cluster.z, kernel->max_cluster_ctas);
    if (required.x && memcmp(&required, &cluster, sizeof cluster) != 0)
        return REFUSE(STATUS_INVALID_CLUSTER, "it requires a cluster of (%u,%u,%u)", required.x, required.y,
                      required.z);
    if (grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z)
        return REFUSE(STATUS_INVALID_CLUSTER, "a grid of (%u,%u,%u) is not whole clusters of (%u,%u,%u)", grid.x,
                      grid.y, grid.z, cluster.x, cluster.y, cluster.z);
    return STATUS_OK;
}

enum status launch_check(const struct kernel_description *kernel, const struct launch_command *launch,
                         struct error *error)
{
    struct extent grid = launch->grid, block = launch->block, required = kernel->required_block;
    if (!fits(grid, MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ))
        return REFUSE(STATUS_INVALID_CONFIGURATION, "a grid of (%u,%u,%u) is outside (1,1,1) to (%d,%d,%d)", grid.x,
                      grid.y, grid.z, MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ);
    if (!block_is_possible(block))
        return REFUSE(STATUS_INVALID_CONFIGURATION,
                      "a block of (%u,%u,%u) is impossible; it has 1 to %d threads, and at most %d along z", block.x,
                      block.y, block.z, MAX_BLOCK_XY, MAX_BLOCK_Z);
    if (extent_volume(block) > kernel->max_threads)
        return REFUSE(STATUS_OUT_OF_RESOURCES,
                      "a block of %" PRIu64 " threads is more than the %u that it can have here", extent_volume(block),
                      kernel->max_threads);
    if (required.x && memcmp(&required, &block, sizeof block) != 0)
        return REFUSE(STATUS_INVALID_VALUE, "it requires a block of (%u,%u,%u), not (%u,%u,%u)", required.x, required.y,
                      required.z, block.x, block.y, block.z);
    if (kernel->static_shared_bytes > kernel->max_shared_bytes ||
        launch->dynamic_shared_bytes > kernel->max_shared_bytes - kernel->static_shared_bytes)
        return REFUSE(STATUS_INVALID_VALUE,
                      "%u bytes of static and %" PRIu64 " of dynamic shared memory are more than this GPU's %u",
                      kernel->static_shared_bytes, launch->dynamic_shared_bytes, kernel->max_shared_bytes);
    if (launch->dynamic_shared_bytes > launch->dynamic_shared_limit)
        return REFUSE(STATUS_INVALID_VALUE,
                      "%" PRIu64 " bytes of dynamic shared memory are more than its limit of %u; raise that with "
                      "cudaFuncAttributeMaxDynamicSharedMemorySize",
                      launch->dynamic_shared_bytes, launch->dynamic_shared_limit);
    return check_cluster(kernel, launch, error);
}
