/* A packet is what an endpoint hands to the network. It is only a header: the network carries no data, and never looks
 * past it. The sender owns the packet's memory, and usually makes the packet the start of a larger struct. */
#pragma once

#include "base/clocked/port.h"
#include "noc/graph/graph.h"

struct packet {
    struct port_item item; /* the ideal router also links its queues through this */

    /* The sender sets these two. */
    uint32_t destination; /* an endpoint */
    uint32_t flits;

    /* The network sets the rest. */
    uint32_t hops;           /* routers that it has passed */
    uint32_t latency_cycles; /* from its injection to its delivery */
    uint64_t injected_cycle;
    uint32_t random;         /* for the routing's random choices */
    uint16_t flits_in_order; /* that have arrived in order; on delivery, all of them */
    uint16_t vc;             /* for the ideal router: the virtual channel that it takes next */
};

/* Readies a packet as it enters the network, as the `number`-th from its terminal. A router calls this. */
static inline void packet_begin(struct packet *packet, struct place place, uint32_t number, uint64_t cycle)
{
    INVARIANT(packet->flits > 0);
    packet->hops = 0;
    packet->flits_in_order = 0;
    packet->injected_cycle = cycle;
    packet->random = (uint32_t)scramble((uint64_t)place.router << 48 | (uint64_t)place.terminal << 32 | number);
}
