/* A routing picks each packet's next link, and the virtual channels (VCs) that it may take there. `noc.routing` chooses
 * one. To add one, write a file in this folder and add a line to the list in routing.c. */
#pragma once

#include "noc/graph/graph.h"

/* In place of a link's number: the packet has just entered the network. */
#define FROM_TERMINAL UINT32_MAX

/* A packet whose head is at a router. What it has done so far shows in the link and the VC by which it came. */
struct routing_query {
    uint32_t router;
    uint32_t goal; /* the router at which it leaves the network */
    uint32_t link; /* by which it came, or FROM_TERMINAL */
    uint32_t vc;
    uint32_t random; /* the same at every router on its way */
};

/* One way in which a packet may go on. */
struct route {
    uint32_t link;
    uint32_t vcs; /* a mask of the VCs that it may take */
};

enum { MAX_ROUTES = 17 };

/* A routing as one network uses it. The network's plan owns this. Routers only read it. */
struct routing_plan {
    const struct routing *policy;
    const struct graph *graph;
    uint32_t all_vcs;      /* the mask of all of a port's VCs */
    struct plugin *plugin; /* the plug-in that routes, or null */
    const void *tables;    /* whatever the policy's `prepare` leaves for its `route`, in the graph's arena */
};

struct routing {
    const char *name;
    /* Called once, when the graph is complete. It fails if some packet could not be delivered, or could deadlock. */
    bool (*prepare)(struct routing_plan *plan, const struct hardware *hardware, struct error *error);
    /* Lists the ways on, and returns how many there are: none if the packet has arrived. If there are several, the last
     * is the escape. The others are preferred, but a packet may take only an empty VC on them. */
    size_t (*route)(const struct routing_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES]);
};

/* All routings of Heddle's own, and then null. */
extern const struct routing *const routings[];

/* Other routings fall back on these two. */
extern const struct routing dimension_order_routing, table_routing;

/* The routing that asks `routing_plan.plugin`. A user names the plug-in, so this is not in the list. */
extern const struct routing plugin_routing;

/* Whether a mask of VCs has that one. */
static inline bool has_vc(uint32_t vcs, uint32_t vc)
{
    return vcs >> vc & 1;
}

/* Splits a mask of adjacent VCs into `parts` nearly equal shares, and gives the one at `index`. The first shares, which
 * carry the most packets, get what is left over. */
static inline uint32_t vc_share(uint32_t vcs, uint32_t index, uint32_t parts)
{
    uint32_t count = count_bits(vcs);
    uint32_t first = (count * index + parts - 1) / parts;
    uint32_t end = (count * (index + 1) + parts - 1) / parts;
    return (uint32_t)((low_bits(end) & ~low_bits(first)) << lowest_bit(vcs));
}
