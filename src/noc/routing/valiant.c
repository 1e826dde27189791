/* Valiant's routing (Valiant and Brebner, 1981): a packet goes to a random router on one half of the VCs, and from
 * there to its goal on the other half. The detour makes any traffic look uniform. */
#include "noc/routing/grid.h"

static bool prepare(struct routing_plan *plan, const struct hardware *hardware, struct error *error)
{
    return grid_check_routing(plan, hardware, 2 * grid_vcs_for_dimension_order(plan), error);
}

static size_t route(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES])
{
    const struct graph_layout *layout = &plan->graph->layout;
    uint32_t detour = (uint32_t)(scramble(query.random) % layout->routers);
    uint32_t second_leg_vcs = vc_share(plan->all_vcs, 1, 2);
    bool came_on_second_leg = query.link != FROM_TERMINAL && has_vc(second_leg_vcs, query.vc);
    if (came_on_second_leg || query.router == detour)
        return grid_routes(layout, query, second_leg_vcs, routes, 1);
    query.goal = detour;
    return grid_routes(layout, query, plan->all_vcs & ~second_leg_vcs, routes, 1);
}

const struct routing valiant_routing = {.name = "valiant", .prepare = prepare, .route = route};
