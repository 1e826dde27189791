/* What the routings of meshes, tori and rings share (Dally and Towles, 2004). */
#pragma once

#include "noc/routing/routing.h"

/* The VCs that dimension order needs if it is not to deadlock: two on a grid that wraps, and else one. */
static inline uint32_t grid_vcs_for_dimension_order(const struct routing_plan *plan)
{
    return plan->graph->layout.wraps ? 2 : 1;
}

/* For `prepare`: refuses a graph that is not a whole grid, and ports with fewer than `needed_vcs`. */
bool grid_check_routing(const struct routing_plan *plan, const struct hardware *hardware, uint32_t needed_vcs,
                        struct error *error);

/* For `route`: lists the shortest way along each dimension that the packet has not finished, lowest dimension first and
 * on some of `vcs`. It stops after `most` routes, and returns how many it listed. */
size_t grid_routes(const struct graph_layout *layout, struct routing_query query, uint32_t vcs, struct route *routes,
                   size_t most);
