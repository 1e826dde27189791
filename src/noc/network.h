/* A network of routers. Endpoints hand it packets through ports; inside, packets move as flits. The network carries
 * no data and never looks past a packet's header. */
#pragma once

#include "base/clocked/port.h"
#include "noc/policy.h"

struct packet {
    struct port_item item; /* the ideal router also links its queues through this */
    uint32_t destination;  /* an endpoint */
    uint32_t flits;
    /* Set by the network. */
    uint32_t hops;
    uint32_t latency_cycles;
    uint64_t injected_cycle;
    uint32_t random;
    uint16_t flits_in_order; /* that have arrived; all of them, or the network is at fault */
    uint16_t vc;             /* for the ideal router */
};

/* What a hardware file's <noc> means. It must not move while there are networks of it. */
struct network_plan {
    struct arena arena;
    const struct noc_config *config;
    const struct topology *topology;
    const struct routing *routing;
    struct plugin *plugin; /* that routes, or null */
    const struct allocator_policy *allocator;
    const struct router_kind *router_kind;
    struct graph graph;
    const struct routing_table *table;
    uint32_t all_vcs;
};

/* With a GPU the endpoints are its SMs and slices. After a failure the plan must still be freed. */
bool network_plan(const struct hardware *hardware, bool has_gpu, struct network_plan *plan, struct error *error);
void network_plan_free(struct network_plan *plan);

/* Where an endpoint joins the network. */
struct attachment {
    struct port *entrance;       /* which a router reads */
    struct port **exit;          /* where a router keeps the endpoint's own port */
    struct clocked *exit_router; /* which writes to that port */
};

struct network {
    const struct network_plan *plan;
    struct arena *arena;
    struct clock_domain *domain;
    struct attachment *attachments; /* by endpoint */
    void *routers;                  /* of the plan's kind */
};

/* Adds the routers to the domain. */
struct network *network_create(const struct network_plan *plan, struct arena *arena, struct clock_domain *domain);

/* Makes a model the one that sends from an endpoint, and returns the port into which it puts its packets. */
static inline struct port *network_connect_sender(struct network *network, uint32_t endpoint, struct clocked *sender)
{
    return port_connect(network->attachments[endpoint].entrance, sender);
}

/* Has an endpoint's packets delivered to a port. While that is full, they wait in the network. */
static inline void network_connect_receiver(struct network *network, uint32_t endpoint, struct port *port)
{
    const struct attachment *attachment = &network->attachments[endpoint];
    *attachment->exit = port_connect(port, attachment->exit_router);
}

static inline uint64_t network_flits_on_link(const struct network *network, uint32_t router, uint32_t link)
{
    return network->plan->router_kind->flits_through(network, router,
                                                     network->plan->graph.nodes[router].terminals + link);
}

static inline uint64_t network_flits_to(const struct network *network, uint32_t endpoint)
{
    struct place exit = network->plan->graph.exits[endpoint];
    return network->plan->router_kind->flits_through(network, exit.router, exit.terminal);
}

static inline uint64_t network_flits_from(const struct network *network, uint32_t endpoint)
{
    struct place entrance = network->plan->graph.entrances[endpoint];
    const struct node *node = &network->plan->graph.nodes[entrance.router];
    return network_flits_on_link(network, entrance.router, (uint32_t)node->links.count + entrance.terminal);
}

/* For routers: a packet enters the network as the `number`-th of its terminal. */
static inline void packet_begin(struct packet *packet, struct place place, uint32_t number, uint64_t cycle)
{
    packet->hops = packet->flits_in_order = 0;
    packet->injected_cycle = cycle;
    packet->random = (uint32_t)scramble((uint64_t)place.router << 48 | (uint64_t)place.terminal << 32 | number);
}
