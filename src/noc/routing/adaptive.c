/* Minimal adaptive routing (Duato, 1993): a packet may take any dimension next. If all are busy it escapes to dimension
 * order on the lowest VCs, and then keeps to those. */
#include "noc/routing/grid.h"

static bool prepare(struct routing_plan *plan, const struct hardware *hardware, struct error *error)
{
    return grid_check_routing(plan, hardware, grid_vcs_for_dimension_order(plan) + 1, error);
}

static size_t route(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES])
{
    const struct graph_layout *layout = &plan->graph->layout;
    uint32_t escape_vcs = (uint32_t)low_bits(grid_vcs_for_dimension_order(plan));
    bool has_escaped = query.link != FROM_TERMINAL && has_vc(escape_vcs, query.vc);
    size_t count = has_escaped ? 0 : grid_routes(layout, query, plan->all_vcs, routes, MAX_ROUTES - 1);
    for (size_t i = 0; i < count; i++)
        routes[i].vcs = plan->all_vcs & ~escape_vcs;
    return count + grid_routes(layout, query, escape_vcs, routes + count, 1);
}

const struct routing adaptive_routing = {.name = "adaptive", .prepare = prepare, .route = route};
