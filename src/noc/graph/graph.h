/* A network's routers, the links between them, and where its endpoints are. */
#pragma once

#include "base/arena.h"
#include "config/hardware.h"

/* One end of a pair of channels. A router's ports are its terminals, and then its links. */
struct link {
    uint32_t peer, peer_link;
    uint32_t extra_cycles;
    bool exists, sends; /* the second is false for the far end of a one-way channel, and for a broken one */
    const struct listed_channel *listing; /* the element that made it, in a `graph`; else null */
};

struct node {
    LIST(struct link) links;
    uint32_t terminals;
};

struct place {
    uint32_t router, terminal;
};

/* What a topology decides first. In a grid, routers are numbered with dimension 0 varying fastest; link 2d leads up
 * dimension d, and link 2d + 1 down it. */
struct layout {
    uint32_t routers, radix, dimensions;
    uint32_t first_entry, entries, concentration; /* endpoints go on these routers, unless they are placed */
    uint32_t exit_offset; /* from the router at which an endpoint sends to that at which it receives */
    bool is_grid, wraps;
};

struct graph {
    struct layout layout;
    struct arena *arena;
    struct node *nodes;
    uint32_t endpoints;
    struct place *entrances, *exits;     /* by endpoint */
    const struct listed_channel *broken; /* one that is, or null */
};

#define NEXT_LINK UINT32_MAX

/* A link's number may be NEXT_LINK. */
void graph_join(struct graph *graph, uint32_t from, uint32_t from_link, uint32_t to, uint32_t to_link, bool is_one_way);

/* Applies the hardware's <channel> elements to the topology's links, and refuses one that cannot take effect. */
bool graph_alter_channels(struct graph *graph, const struct hardware *hardware, struct error *error);
/* Places the endpoints, where the hardware lists them if it does. Without a GPU, every place of the layout has one. */
bool graph_place_endpoints(struct graph *graph, const struct hardware *hardware, bool has_gpu, struct error *error);

/* The slices are spread evenly among the SMs, so that on a mesh neither kind crowds one side. This is how many come
 * before an endpoint; it is a slice if that is more for the next. */
static inline uint32_t slices_before(const struct hardware *hardware, uint32_t endpoint)
{
    return (uint32_t)(endpoint * hardware->l2.slices / (hardware->sm.count + hardware->l2.slices));
}
