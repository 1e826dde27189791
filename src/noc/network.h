/* A network on a chip. Endpoints hand it packets through ports, and it delivers them to other endpoints' ports.
 *
 * A plan is what a hardware file's <noc> means: the graph, and the policies. A GPU makes two networks from one plan,
 * for requests and for replies. The caller owns the plan, and a network lives in the arena that the caller gives.
 * docs/internals/network.md has the parts. */
#pragma once

#include "noc/router/router.h"

/* It must not move, and nor may its hardware, while there are networks of it. */
struct network_plan {
    struct arena arena;
    struct graph graph;
    const struct router_kind *router_kind;
    struct router_plan routers;
};

struct network {
    const struct network_plan *plan;
    struct router_array routers;
};

/* The rules of the network and of its chosen policies, for hardware_check_rules. */
void network_rules(const struct hardware *hardware, struct findings *findings);

/* Draws the graph of checked hardware, and finds its policies. With a GPU, the endpoints are its SMs and slices. The
 * plan must be freed even if this fails. */
bool network_plan(const struct hardware *hardware, bool has_gpu, struct network_plan *plan, struct error *error);

/* Frees a plan, once its networks are no longer used. */
void network_plan_free(struct network_plan *plan);

/* Builds a network, and adds its routers to a domain that is not yet sealed. */
struct network *network_create(const struct network_plan *plan, struct arena *arena, struct clock_domain *domain);

/* Makes a model the one that sends from an endpoint, and returns the port into which it puts its packets. */
struct port *network_connect_sender(struct network *network, uint32_t endpoint, struct clocked *sender);

/* Has an endpoint's packets delivered to a port. While that is full, they wait in the network. */
void network_connect_receiver(struct network *network, uint32_t endpoint, struct port *port);

/* Puts an empty network's arbiters and random choices back as they were at first, so that what came before cannot
 * change a kernel's cycles. */
void network_restart(struct network *network);

/* Counts the flits that a router has sent on one of its links. */
uint64_t network_flits_on_link(const struct network *network, uint32_t router, uint32_t link);

/* Counts the flits that the network has brought to an endpoint. */
uint64_t network_flits_to(const struct network *network, uint32_t endpoint);

/* Counts the flits that the network has taken from an endpoint. */
uint64_t network_flits_from(const struct network *network, uint32_t endpoint);

/* Whether a clocked model is a router with buffers, which an ideal router is not. */
bool router_has_buffers(const struct clocked *model);

/* Counts the flits in the input buffers of such a router, for a trace. */
uint64_t router_buffered_flits(const struct clocked *model);
