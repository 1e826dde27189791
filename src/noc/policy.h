/* The network's named choices. To add one, write a file in the folder of its kind and list it in policy.c. */
#pragma once

#include "noc/graph/graph.h"

struct network;
struct network_plan;

struct topology {
    const char *name;
    /* False, with an error, if the hardware's settings cannot hold the endpoints, which are 0 for a network alone. */
    bool (*lay_out)(const struct hardware *hardware, uint32_t endpoints, struct layout *layout, struct error *error);
    void (*connect)(struct graph *graph, const struct hardware *hardware);
    bool has_stages; /* so that its own way of routing is the one that tables find */
};

#define FROM_TERMINAL UINT32_MAX

/* A packet's head at a router. What it has done so far shows in the channel that it came by. */
struct routing_query {
    uint32_t router, goal;
    uint32_t link, vc; /* the first may be FROM_TERMINAL */
    uint32_t random;   /* the same all the way */
};

struct route {
    uint32_t link, vcs; /* the second is a mask */
};

enum { MAX_ROUTES = 17 };

struct routing {
    const char *name;
    /* False, with an error, if it could not deliver every packet, or could deadlock. */
    bool (*prepare)(struct network_plan *plan, const struct hardware *hardware, struct error *error);
    /* Gives how many ways there are on; none if the packet has arrived. Of several, the last is the escape. The others
     * are preferred, but only channels that are empty may be taken on them. */
    size_t (*route)(const struct network_plan *plan, struct routing_query query, struct route routes[MAX_ROUTES]);
};

struct allocation_request {
    uint32_t input, output;
    uint32_t rank;    /* among requests for the same input and output, the lowest wins; below 256 */
    uint32_t subject; /* the caller's */
};

struct allocator {
    const struct allocator_policy *policy;
    uint32_t inputs, outputs;
    uint32_t *input_turn, *output_turn; /* round-robin pointers, which last */
    uint64_t *input_best, *output_best; /* scratch, which is all zeros between calls */
};

struct allocator_policy {
    const char *name;
    /* Keeps only granted requests, with no two for one input or one output. Returns how many. */
    size_t (*allocate)(struct allocator *allocator, struct allocation_request *requests, size_t count);
};

struct router_kind {
    const char *name;
    /* Adds a network's routers to its domain, and sets where its endpoints' ports are. */
    void (*build)(struct network *network);
    /* For an empty network: puts its arbiters and its random choices back as they were at first. */
    void (*restart)(struct network *network);
    /* The flits that have left by a router's port. After its ports come its terminals again, for those that entered. */
    uint64_t (*flits_through)(const struct network *network, uint32_t router, uint32_t slot);
};

extern const struct topology crossbar_topology, mesh_topology, concentrated_mesh_topology, torus_topology,
    ring_topology, butterfly_topology, fat_tree_topology, listed_topology, *const topologies[];
extern const struct routing dimension_order_routing, adaptive_routing, valiant_routing, plugin_routing,
    table_routing, *const routings[];
extern const struct allocator_policy islip_allocator, input_first_allocator, output_first_allocator,
    wavefront_allocator, *const allocator_policies[];
extern const struct router_kind input_queued_router, ideal_router, *const router_kinds[];

enum { MAX_ROUTERS = 4096, MAX_ENDPOINTS = 16384 };

/* Stops growing once it is past every limit. */
static inline uint64_t bounded_power(uint64_t radix, uint64_t exponent)
{
    uint64_t power = 1;
    while (exponent-- && power <= UINT32_MAX)
        power *= radix;
    return power;
}

/* The radix that the hardware gives, or else the least with which radix^exponent × `each` endpoints are enough; 0, with
 * an error, if they are not. */
uint32_t choose_radix(const struct hardware *hardware, uint32_t endpoints, uint64_t exponent, uint64_t each,
                      struct error *error);
bool check_router_count(const struct hardware *hardware, uint64_t routers, struct error *error);

/* The `index`-th of `parts` nearly equal shares of a mask of adjacent virtual channels. The first shares, which carry
 * the most packets, get what is left over. */
static inline uint32_t vc_share(uint32_t vcs, uint32_t index, uint32_t parts)
{
    uint32_t count = count_bits(vcs);
    uint32_t first = (count * index + parts - 1) / parts;
    uint32_t end = (count * (index + 1) + parts - 1) / parts;
    return (uint32_t)((low_bits(end) & ~low_bits(first)) << lowest_bit(vcs));
}
