/* A network of input-queued virtual-channel routers. Endpoints hand it packets through mailboxes; inside, packets move
 * as flits, under credits. The network carries no data and never looks past a packet's header. */
#pragma once

#include "base/mailbox.h"
#include "noc/policy.h"

struct packet {
    uint32_t destination; /* an endpoint */
    uint32_t flits;
    /* Set by the network. */
    uint32_t hops;
    uint32_t latency_cycles;
    uint64_t injected_cycle;
};

struct network;

/* What a hardware file's <noc> means for a number of endpoints. */
struct network_plan {
    const struct noc_config *config;
    const struct topology *topology;
    const struct routing *routing;
    const struct allocator_policy *allocator;
    struct layout layout;
    uint32_t endpoints;
};

bool network_plan(const struct hardware *hardware, uint32_t endpoints, struct network_plan *plan, struct error *error);

/* Adds the routers to the domain. Endpoints are spread evenly over the routers, in order. */
struct network *network_create(const struct network_plan *plan, struct arena *arena, struct clock_domain *domain);

/* Where an endpoint puts the packets that it sends. */
struct mailbox *network_entrance(struct network *network, uint32_t endpoint);

/* Where the network puts the packets for an endpoint. While it is full, they wait in the network. */
void network_set_exit(struct network *network, uint32_t endpoint, struct mailbox *exit);
