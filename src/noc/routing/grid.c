#include "noc/routing/grid.h"

#include <inttypes.h>

/* The upper half of the VCs on a link of a ring, from the router at `position`. Of an odd number, the middle VC goes to
 * the half that uniform traffic uses more on that link. Sharing it between the halves could deadlock. */
static uint32_t upper_half(uint32_t radix, uint32_t position, uint32_t link, uint32_t vcs)
{
    uint32_t smaller_share = vc_share(vcs, 1, 2);
    if (count_bits(vcs) % 2 == 0)
        return smaller_share;
    bool leads_down = link % 2;
    uint32_t upper_end = leads_down ? position : position + 1;
    uint32_t links_from_wrap = MIN(upper_end, radix - upper_end);
    /* Of the packets on this link, about (span / radix) squared also cross the wrap-around link. */
    uint32_t span = radix - 2 * links_from_wrap;
    bool most_wrap = 2 * span * span > radix * radix;
    return most_wrap ? smaller_share | smaller_share >> 1 : smaller_share;
}

/* The shorter way round a ring, from one position to another. A packet keeps to the upper half of the VCs if its way
 * crosses the wrap-around link, and else to the lower. Each half then has a link that it never uses, and so no cycle.
 */
static struct route route_on_ring(uint32_t radix, uint32_t dimension, uint32_t from, uint32_t to,
                                  struct routing_query query, uint32_t vcs)
{
    uint32_t hops_up = (to + radix - from) % radix;
    bool is_tie = 2 * hops_up == radix;
    bool goes_down = is_tie ? query.random >> dimension & 1 : 2 * hops_up > radix;
    bool will_wrap = goes_down != (to < from);
    bool has_wrapped = query.link / 2 == dimension && has_vc(upper_half(radix, from, query.link, vcs), query.vc);
    uint32_t link = 2 * dimension + goes_down;
    uint32_t upper = upper_half(radix, from, link, vcs);
    return (struct route){.link = link, .vcs = will_wrap || has_wrapped ? upper : vcs & ~upper};
}

size_t grid_routes(const struct graph_layout *layout, struct routing_query query, uint32_t vcs, struct route *routes,
                   size_t most)
{
    size_t count = 0;
    /* The digits of these two are the coordinates that are left. */
    uint32_t router = query.router;
    uint32_t goal = query.goal;
    for (uint32_t dimension = 0; router != goal && count < most; dimension++) {
        uint32_t from = router % layout->radix;
        uint32_t to = goal % layout->radix;
        router /= layout->radix;
        goal /= layout->radix;
        if (from == to)
            continue;
        if (layout->wraps)
            routes[count++] = route_on_ring(layout->radix, dimension, from, to, query, vcs);
        else
            routes[count++] = (struct route){.link = 2 * dimension + (to < from), .vcs = vcs};
    }
    return count;
}

bool grid_check_routing(const struct routing_plan *plan, const struct hardware *hardware, uint32_t needed_vcs,
                        struct error *error)
{
    static const char advice[] = "give noc.routing=\"table\"";
    const struct noc_config *noc = &hardware->noc;
    const struct graph *graph = plan->graph;
    if (graph->layout.routers == 1)
        return true;
    if (!graph->layout.is_grid) {
        hardware_blame(hardware, "noc.routing noc.topology", error,
                       "%s routing needs a mesh, a torus or a ring, not a %s; %s", noc->routing, noc->topology, advice);
        return false;
    }
    if (graph->broken) {
        hardware_blame_item(hardware, graph->broken->source, error,
                            "%s routing cannot deliver round a broken channel; %s", noc->routing, advice);
        return false;
    }
    if (noc->router.vcs < needed_vcs) {
        hardware_blame(hardware, "noc.routing noc.topology noc.router.vcs", error,
                       "%s routing on a %s could deadlock with noc.router.vcs=\"%" PRIu64 "\"; it needs %u",
                       noc->routing, noc->topology, noc->router.vcs, needed_vcs);
        return false;
    }
    return true;
}
