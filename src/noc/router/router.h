/* A kind of router is a model of how packets move through a graph, cycle by cycle. `noc.router.kind` chooses one. To
 * add one, write a file in this folder and add a line to the list in router.c. */
#pragma once

#include "config/rules.h"
#include "noc/allocator/allocator.h"
#include "noc/router/packet.h"
#include "noc/routing/routing.h"

/* What all the routers of a network are built from. The network's plan owns it. */
struct router_plan {
    const struct noc_config *config;
    const struct graph *graph;
    struct routing_plan routing;
    const struct allocator_policy *allocator;
};

/* The ports by which an endpoint joins the routers. */
struct attachment {
    struct port *entrance;       /* a router reads this, and the endpoint writes to it */
    struct port **exit;          /* where a router keeps its pointer to the endpoint's own port */
    struct clocked *exit_router; /* the router that writes to that port */
};

/* All the routers of one network. They live in `arena`. */
struct router_array {
    const struct router_plan *plan;
    struct arena *arena;
    struct clock_domain *domain;
    void *routers;                  /* by router; their type is the kind's own */
    struct attachment *attachments; /* by endpoint */
};

struct router_kind {
    const char *name;
    /* Makes the array's `routers`, adds them to its domain, and fills in its `attachments`. */
    void (*build)(struct router_array *array);
    /* Puts arbiters and random choices back as they were at first. It is called only while the network is empty. */
    void (*restart)(struct router_array *array);
    /* Counts the flits that have left a router by one of its ports. */
    uint64_t (*flits_out)(const struct router_array *array, uint32_t router, uint32_t port);
    /* Counts the flits that have entered a router by one of its terminals. */
    uint64_t (*flits_in)(const struct router_array *array, uint32_t router, uint32_t terminal);
    /* Reports the settings that this kind leaves unused. It may be null. */
    hardware_rules *rules;
};

/* All kinds of router, and then null. */
extern const struct router_kind *const router_kinds[];

/* The rules of the routers' parameters: those that hold for all kinds, and those of the chosen kind. */
void router_rules(const struct hardware *hardware, struct findings *findings);

/* What to ask the routing about a packet whose head has come to a router by a port and a virtual channel. */
static inline struct routing_query routing_query_for(const struct packet *packet, struct place exit, uint32_t router,
                                                     uint32_t terminals, uint32_t port, uint32_t vc)
{
    return (struct routing_query){.router = router,
                                  .goal = exit.router,
                                  .link = port < terminals ? FROM_TERMINAL : port - terminals,
                                  .vc = vc,
                                  .random = packet->random};
}
