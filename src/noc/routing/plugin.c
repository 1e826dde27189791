/* Routing by a plug-in, on a mesh, a torus or a ring. */
#include "config/plugin.h"
#include "noc/routing/routing.h"

/* Asks the plug-in for a packet's next step. Gives false if its answer cannot be followed. */
static bool ask_plugin(const struct routing_plan *plan, struct heddle_self self, struct routing_query query,
                       struct route *route)
{
    const struct graph_layout *layout = &plan->graph->layout;
    const struct node *node = &plan->graph->nodes[query.router];
    struct heddle_packet packet = {.router = query.router,
                                   .goal = query.goal,
                                   .came_by = (int)query.link,
                                   .vc = query.vc,
                                   .random = query.random,
                                   .radix = layout->radix,
                                   .dimensions = layout->dimensions,
                                   .vcs = count_bits(plan->all_vcs),
                                   .wraps = layout->wraps};
    route->vcs = plan->all_vcs;
    route->link = plan->plugin->code->route(&self, &packet, &route->vcs);
    route->vcs &= plan->all_vcs;
    return route->vcs && route->link < node->links.count && node->links.items[route->link].sends;
}

/* Whether the plug-in takes a trial packet to its goal. The trial does not show in the plug-in's statistics. */
static bool delivers(const struct routing_plan *plan, struct routing_query query)
{
    uint64_t uncounted[MAX_PLUGIN_VALUES] = {0};
    struct heddle_self self = {.parameters = plan->plugin->values, .statistics = uncounted};
    uint32_t most_hops = 4 * plan->graph->layout.routers;
    for (uint32_t hops = 0; query.router != query.goal; hops++) {
        struct route route;
        if (hops > most_hops || !ask_plugin(plan, self, query, &route))
            return false;
        const struct link *link = &plan->graph->nodes[query.router].links.items[route.link];
        query.router = link->peer;
        query.link = link->peer_link;
        query.vc = lowest_bit(route.vcs);
    }
    return true;
}

/* Tries every pair of routers, or in a large network some of them. */
static bool prepare(struct routing_plan *plan, const struct hardware *hardware, struct error *error)
{
    enum { MOST_TRIALS = 1 << 14 };
    uint32_t routers = MAX(plan->graph->layout.routers, 1);
    if (routers > 1 && !plan->graph->layout.is_grid) {
        hardware_blame(hardware, "noc.routing noc.topology", error,
                       "a plug-in's routing needs a mesh, a torus or a ring, not a %s", hardware->noc.topology);
        return false;
    }
    uint32_t pairs = routers * routers;
    for (uint32_t i = 0; i < MIN(pairs, MOST_TRIALS); i++) {
        uint32_t pair = pairs <= MOST_TRIALS ? i : (uint32_t)(scramble(i) % pairs);
        struct routing_query query = {
            .router = pair / routers, .goal = pair % routers, .link = FROM_TERMINAL, .random = (uint32_t)scramble(i)};
        if (delivers(plan, query))
            continue;
        hardware_blame(hardware, "noc.routing", error, "plug-in %s does not take a packet from router %u to router %u",
                       plan->plugin->name, query.router, query.goal);
        return false;
    }
    return true;
}

static size_t route(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES])
{
    if (query.router == query.goal)
        return 0;
    if (ask_plugin(plan, plugin_self(plan->plugin), query, routes))
        return 1;
    plan->plugin->invalid_answer = "gave a link or virtual channels that a router does not have";
    return dimension_order_routing.route(plan, query, routes);
}

const struct routing plugin_routing = {.name = "plug-in", .prepare = prepare, .route = route};
