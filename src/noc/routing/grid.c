/* The ways through a mesh or a torus (Dally and Towles, 2004). */
#include "noc/network.h"

#include <inttypes.h>

/* The upper half of the channels on a link of a ring, from the router at `position`. Of an odd number, the middle one
 * goes to the half that uniform traffic uses more on that link. Sharing it between the halves could deadlock. */
static uint32_t upper_half(uint32_t radix, uint32_t position, uint32_t link, uint32_t vcs)
{
    uint32_t smaller_share = vc_share(vcs, 1, 2);
    if (count_bits(vcs) % 2 == 0)
        return smaller_share;
    uint32_t upper_end = link % 2 ? position : position + 1;
    uint32_t links_from_wrap = MIN(upper_end, radix - upper_end);
    /* Of the packets on this link, about (span / radix) squared also cross the wrap-around link. */
    uint32_t span = radix - 2 * links_from_wrap;
    return 2 * span * span > radix * radix ? smaller_share | smaller_share >> 1 : smaller_share;
}

/* The shorter way along one dimension, which the packet has not finished. Round a ring it keeps to the upper half of
 * the channels if its way crosses the wrap-around link, and else to the lower. Each half then has a link that it never
 * uses. */
static struct route along(const struct layout *layout, uint32_t dimension, struct routing_query query, uint32_t vcs)
{
    uint32_t from = query.router % layout->radix, to = query.goal % layout->radix;
    bool goes_down = to < from;
    if (!layout->wraps)
        return (struct route){2 * dimension + goes_down, vcs};
    uint32_t twice_upward = 2 * ((to + layout->radix - from) % layout->radix);
    bool wraps =
        goes_down != (twice_upward == layout->radix ? query.random >> dimension & 1 : twice_upward > layout->radix);
    bool has_wrapped = query.link / 2 == dimension && upper_half(layout->radix, from, query.link, vcs) >> query.vc & 1;
    uint32_t link = 2 * dimension + (goes_down != wraps);
    uint32_t upper = upper_half(layout->radix, from, link, vcs);
    return (struct route){link, wraps || has_wrapped ? upper : vcs & ~upper};
}

/* Gives a route for each of the first `most` dimensions that are not finished. */
static size_t towards(const struct layout *layout, struct routing_query query, uint32_t vcs, struct route *routes,
                      size_t most)
{
    size_t count = 0;
    for (uint32_t dimension = 0; query.router != query.goal && count < most; dimension++) {
        if (query.router % layout->radix != query.goal % layout->radix)
            routes[count++] = along(layout, dimension, query, vcs);
        query.router /= layout->radix;
        query.goal /= layout->radix;
    }
    return count;
}

static bool check(const struct network_plan *plan, const struct hardware *hardware, uint32_t needed_vcs,
                  struct error *error)
{
    const struct noc_config *noc = &hardware->noc;
    const char *advice = "give noc.routing=\"table\"";
    if (plan->graph.layout.routers == 1)
        return true;
    if (!plan->graph.layout.is_grid)
        hardware_blame(hardware, "noc.routing noc.topology", error,
                       "%s routing needs a mesh, a torus or a ring, not a %s; %s", noc->routing, noc->topology, advice);
    else if (plan->graph.broken)
        hardware_blame_item(hardware, plan->graph.broken->source, error,
                            "%s routing cannot deliver round a broken channel; %s", noc->routing, advice);
    else if (noc->router.vcs < needed_vcs)
        hardware_blame(hardware, "noc.routing noc.topology noc.router.vcs", error,
                       "%s routing on a %s could deadlock with noc.router.vcs=\"%" PRIu64 "\"; it needs %u",
                       noc->routing, noc->topology, noc->router.vcs, needed_vcs);
    else
        return true;
    return false;
}

static uint32_t ordered_vcs(const struct network_plan *plan)
{
    return plan->graph.layout.wraps ? 2 : 1;
}

static bool prepare_in_order(struct network_plan *plan, const struct hardware *hardware, struct error *error)
{
    if (!plan->topology->has_stages)
        return check(plan, hardware, ordered_vcs(plan), error);
    plan->routing = &table_routing;
    return table_routing.prepare(plan, hardware, error);
}

static size_t route_in_order(const struct network_plan *plan, struct routing_query query,
                             struct route routes[MAX_ROUTES])
{
    return towards(&plan->graph.layout, query, plan->all_vcs, routes, 1);
}

static bool prepare_adaptive(struct network_plan *plan, const struct hardware *hardware, struct error *error)
{
    return check(plan, hardware, ordered_vcs(plan) + 1, error);
}

/* Any dimension next, or else dimension order on the lowest channels (Duato, 1993), which a packet then keeps to. */
static size_t route_adaptively(const struct network_plan *plan, struct routing_query query,
                               struct route routes[MAX_ROUTES])
{
    uint32_t escape = (uint32_t)low_bits(ordered_vcs(plan));
    bool has_escaped = query.link != FROM_TERMINAL && escape >> query.vc & 1;
    size_t count = has_escaped ? 0 : towards(&plan->graph.layout, query, plan->all_vcs, routes, MAX_ROUTES - 1);
    for (size_t i = 0; i < count; i++)
        routes[i].vcs = plan->all_vcs & ~escape;
    return count + towards(&plan->graph.layout, query, escape, routes + count, 1);
}

static bool prepare_valiant(struct network_plan *plan, const struct hardware *hardware, struct error *error)
{
    return check(plan, hardware, 2 * ordered_vcs(plan), error);
}

/* To a random router on half of the channels, and on from there on the other half (Valiant and Brebner, 1981). */
static size_t route_by_detour(const struct network_plan *plan, struct routing_query query,
                              struct route routes[MAX_ROUTES])
{
    uint32_t detour = (uint32_t)(scramble(query.random) % plan->graph.layout.routers),
             later = vc_share(plan->all_vcs, 1, 2);
    bool is_later = query.router == detour || (query.link != FROM_TERMINAL && later >> query.vc & 1);
    query.goal = is_later ? query.goal : detour;
    return towards(&plan->graph.layout, query, is_later ? later : plan->all_vcs & ~later, routes, 1);
}

const struct routing dimension_order_routing = {"dimension-order", prepare_in_order, route_in_order};
const struct routing adaptive_routing = {"adaptive", prepare_adaptive, route_adaptively};
const struct routing valiant_routing = {"valiant", prepare_valiant, route_by_detour};
