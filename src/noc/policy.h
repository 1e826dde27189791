/* The network's named choices. To add one, write a file in the folder of its kind and list it in policy.c. */
#pragma once

#include "config/hardware.h"

/* Routers are numbered with dimension 0 varying fastest. A router's first `concentration` ports lead to endpoints, and
 * its `links` others to routers. */
struct layout {
    uint32_t routers, concentration, links;
    uint32_t radix, dimensions;
};

struct topology {
    const char *name;
    /* False, with an error, if the hardware's settings cannot hold the endpoints. */
    bool (*lay_out)(const struct hardware *hardware, uint32_t endpoints, struct layout *layout, struct error *error);
    /* The other end of a router's link; false if it has none. */
    bool (*neighbour)(const struct layout *layout, uint32_t router, uint32_t link, uint32_t *other_router,
                      uint32_t *other_link);
};

struct routing {
    const char *name;
    /* The link to take towards another router. */
    uint32_t (*next_link)(const struct layout *layout, uint32_t router, uint32_t destination_router);
};

struct allocation_request {
    uint32_t input, output;
    uint32_t rank;    /* among requests for the same input and output, the lowest wins */
    uint32_t subject; /* the caller's */
};

struct allocator {
    const struct allocator_policy *policy;
    uint32_t inputs, outputs;
    uint32_t *input_turn, *output_turn; /* round-robin pointers, which last */
    uint32_t *input_best, *output_best; /* scratch, which is all zeros between calls */
};

struct allocator_policy {
    const char *name;
    /* Keeps only granted requests, in their order, with no two for one input or one output. Returns how many. */
    size_t (*allocate)(struct allocator *allocator, struct allocation_request *requests, size_t count);
};

extern const struct topology crossbar_topology, mesh_topology, *const topologies[];
extern const struct routing dimension_order_routing, *const routings[];
extern const struct allocator_policy islip_allocator, *const allocator_policies[];
