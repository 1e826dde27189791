/* The shape of a network: its routers, the links between them, and where its endpoints are. A topology draws it, the
 * hardware file's <channel> and <endpoint> elements may then change it, and routings and routers only read it. A
 * network's plan owns it, in the plan's arena.
 *
 * A channel carries flits one way. A link is one end of a pair of channels between two routers. A terminal is where an
 * endpoint, which is an SM or an L2 slice, joins a router. A router's ports are its terminals, and then its links. */
#pragma once

#include "base/arena.h"
#include "config/hardware.h"

enum { MAX_ROUTERS = 4096, MAX_ENDPOINTS = 16384 };

struct link {
    uint32_t peer;                        /* the router at the other end */
    uint32_t peer_link;                   /* this link's number there */
    uint32_t extra_cycles;                /* beyond noc.link.latency */
    bool exists;                          /* false for a gap in the numbering, as at the edge of a mesh */
    bool sends;                           /* false at the far end of a one-way channel, and if the channel is broken */
    const struct listed_channel *listing; /* the element that made it, in the topology `graph`; else null */
};

/* One router of the graph. */
struct node {
    LIST(struct link) links;
    uint32_t terminals;
};

/* Where an endpoint sends, or receives. */
struct place {
    uint32_t router, terminal;
};

/* What a topology decides before it joins any routers. */
struct graph_layout {
    uint32_t routers, radix, dimensions;
    /* Unless the hardware file places them, endpoints go on `entries` routers from `first_entry` on, with room for
     * `concentration` on each. */
    uint32_t first_entry, entries, concentration;
    uint32_t exit_offset; /* from the router at which an endpoint sends to the one at which it receives */
    /* In a grid, routers are numbered with dimension 0 varying fastest. Link 2d leads up dimension d, and link 2d + 1
     * leads down it. */
    bool is_grid;
    bool wraps;      /* each line of the grid is a ring */
    bool has_stages; /* as a butterfly and a tree have */
};

struct graph {
    struct graph_layout layout;
    struct arena *arena;
    struct node *nodes; /* by router */
    uint32_t endpoints;
    struct place *entrances, *exits;     /* by endpoint */
    const struct listed_channel *broken; /* an element that breaks a channel; null if none does */
};

/* In place of a link's number: the one after the router's last. */
#define NEXT_LINK UINT32_MAX

/* Joins a link of one router to a link of another. A topology calls this as it draws the graph. */
void graph_join(struct graph *graph, uint32_t from, uint32_t from_link, uint32_t to, uint32_t to_link, bool is_one_way);

/* The other end of a link. */
static inline struct link *graph_link_back(const struct graph *graph, const struct link *link)
{
    return &graph->nodes[link->peer].links.items[link->peer_link];
}

/* Applies the hardware's <channel> elements, once the topology has drawn its links. It refuses an element that cannot
 * take effect. */
bool graph_alter_channels(struct graph *graph, const struct hardware *hardware, struct error *error);

/* Places the endpoints, which is the last step in drawing a graph. With a GPU they are its SMs and slices, which go
 * where <endpoint> elements say. Without one, every place of the layout has an endpoint. */
bool graph_place_endpoints(struct graph *graph, const struct hardware *hardware, bool has_gpu, struct error *error);

/* How many L2 slices come before an endpoint. The slices are spread evenly among the SMs, so that on a mesh neither
 * kind crowds one side. */
static inline uint32_t slices_before(const struct hardware *hardware, uint32_t endpoint)
{
    return (uint32_t)(endpoint * hardware->l2.slices / (hardware->sm.count + hardware->l2.slices));
}

struct endpoint_owner {
    bool is_slice;  /* or else it is an SM */
    uint32_t index; /* among the slices, or among the SMs */
};

/* The SM or the L2 slice that is at an endpoint. */
static inline struct endpoint_owner endpoint_owner(const struct hardware *hardware, uint32_t endpoint)
{
    uint32_t slices = slices_before(hardware, endpoint);
    bool is_slice = slices_before(hardware, endpoint + 1) > slices;
    return (struct endpoint_owner){.is_slice = is_slice, .index = is_slice ? slices : endpoint - slices};
}

/* Raises a radix to a power, but stops growing once the result is past every limit of a network. */
static inline uint64_t bounded_power(uint64_t radix, uint64_t exponent)
{
    uint64_t power = 1;
    for (uint64_t i = 0; i < exponent && power <= UINT32_MAX; i++)
        power *= radix;
    return power;
}

/* Whether the file that lists a <channel> or an <endpoint> meant it for the present topology. If not, it is no mistake
 * that it has no effect (config/rules.h). */
bool item_is_for_this_topology(const struct hardware *hardware, struct item_source source);
