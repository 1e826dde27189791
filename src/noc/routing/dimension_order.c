/* Dimension-order routing: a packet finishes dimension 0, then dimension 1, and so on. */
#include "noc/routing/grid.h"

static bool prepare(struct routing_plan *plan, const struct hardware *hardware, struct error *error)
{
    /* A butterfly or a tree has its own natural order, and that is the one that tables find. */
    if (plan->graph->layout.has_stages) {
        plan->policy = &table_routing;
        return table_routing.prepare(plan, hardware, error);
    }
    return grid_check_routing(plan, hardware, grid_vcs_for_dimension_order(plan), error);
}

static size_t route(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES])
{
    return grid_routes(&plan->graph->layout, query, plan->all_vcs, routes, 1);
}

const struct routing dimension_order_routing = {.name = "dimension-order", .prepare = prepare, .route = route};
