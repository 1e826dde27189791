/* A router for limit studies: its buffers have no end and its switch no conflicts, so a packet waits only for a channel
 * that another is using. An unhindered one takes as long as in the input-queued router. Packets move whole, timed by
 * their heads. */
#include "base/clocked/delay_line.h"
#include "noc/network.h"
#include "noc/router/steps.h"

struct ideal_port {
    struct delayed arrival;
    struct packet *first, *last; /* each is due when it is as old as its `latency_cycles` */
    uint64_t free_cycle, flits_out;
    /* A terminal's. */
    struct port entrance, *exit;
    uint64_t entrance_free_cycle, flits_in;
    uint32_t packets_sent;
};

struct ideal {
    struct clocked clocked;
    const struct network *network;
    const struct node *node;
    uint32_t index;
    struct ideal_port *ports;
    struct delay_line heads_in;
    size_t words;
    uint64_t *has_arrival, *has_waiting, *sends;
};

static void send_head(struct ideal *to, uint32_t port, struct packet *packet, uint32_t vc, uint64_t cycle)
{
    clocked_wake_at(&to->clocked, delay_line_write(&to->heads_in, cycle, port, packet, vc));
}

/* Of several ways, it takes the one that is free soonest. */
static struct route choose_port(const struct ideal *router, struct delayed arrival)
{
    const struct network_plan *plan = router->network->plan;
    const struct packet *packet = arrival.item;
    struct place goal = plan->graph.exits[packet->destination];
    uint32_t terminals = router->node->terminals;
    struct route routes[MAX_ROUTES];
    struct routing_query query = {router->index, goal.router,
                                  arrival.slot < terminals ? FROM_TERMINAL : arrival.slot - terminals, arrival.tag,
                                  packet->random};
    size_t count = plan->routing->route(plan, query, routes), best = 0;
    for (size_t i = 1; i < count; i++)
        if (router->ports[terminals + routes[i].link].free_cycle <
            router->ports[terminals + routes[best].link].free_cycle)
            best = i;
    return count ? (struct route){terminals + routes[best].link, routes[best].vcs} : (struct route){goal.terminal, 1};
}

/* The cycle in which a head that arrives in this one has passed all the stages. */
static uint64_t end_of_stages(const struct noc_config *noc, uint64_t cycle)
{
    uint64_t step = stage_end(noc, first_step_of(noc, cycle), noc->router.routing_cycles);
    if (!noc->router.speculates)
        step = stage_end(noc, step, noc->router.vc_alloc_cycles);
    return cycle_from(noc, crossing_end(noc, step));
}

static void book_departure(struct ideal *router, struct delayed arrival, uint64_t cycle)
{
    struct packet *packet = arrival.item;
    struct route route = choose_port(router, arrival);
    struct ideal_port *port = &router->ports[route.link];
    uint64_t leaves = MAX(end_of_stages(router->network->plan->config, cycle), port->free_cycle);
    uint64_t terminals = router->node->terminals;
    uint64_t due = leaves + (route.link < terminals ? router->heads_in.delay_cycles + packet->flits - 1
                                                    : router->node->links.items[route.link - terminals].extra_cycles);
    packet->latency_cycles = (uint32_t)(due - packet->injected_cycle);
    packet->vc = (uint16_t)lowest_bit(route.vcs);
    packet->item.next = NULL;
    packet->hops++;
    port->free_cycle = leaves + packet->flits;
    port->flits_out += packet->flits;
    if (port->first)
        port->last->item.next = &packet->item;
    else
        port->first = packet;
    port->last = packet;
    bitset_add(router->has_waiting, route.link);
}

/* Returns when it next has something to do. */
static uint64_t depart(struct ideal *router, uint32_t index, uint64_t cycle)
{
    struct ideal_port *port = &router->ports[index];
    while (port->first) {
        struct packet *first = port->first, *next = (struct packet *)first->item.next;
        if (first->injected_cycle + first->latency_cycles > cycle)
            return first->injected_cycle + first->latency_cycles;
        if (index >= router->node->terminals) {
            const struct link *link = &router->node->links.items[index - router->node->terminals];
            struct ideal *peer = (struct ideal *)router->network->routers + link->peer;
            send_head(peer, peer->node->terminals + link->peer_link, first, first->vc, cycle);
        } else if (port_has_room(port->exit, &router->clocked)) {
            first->latency_cycles = (uint32_t)(cycle - first->injected_cycle);
            first->flits_in_order = (uint16_t)first->flits;
            port_put(port->exit, &router->clocked, &first->item);
        } else {
            return NEVER;
        }
        port->first = next;
    }
    bitset_remove(router->has_waiting, index);
    return NEVER;
}

static uint64_t inject(struct ideal *router, uint32_t index, uint64_t cycle)
{
    struct ideal_port *port = &router->ports[index];
    struct packet *packet = cycle >= port->entrance_free_cycle ? port_take(&port->entrance) : NULL;
    if (packet) {
        packet_begin(packet, (struct place){router->index, index}, port->packets_sent++, cycle);
        port->entrance_free_cycle = cycle + packet->flits;
        port->flits_in += packet->flits;
        send_head(router, index, packet, 0, cycle);
    }
    if (!port->entrance.count)
        bitset_remove(router->sends, index);
    return port->entrance.count ? port->entrance_free_cycle : NEVER;
}

/* Heads are taken in the order of their ports, and not in that of the ticks which sent them. */
static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct ideal *router = (struct ideal *)clocked;
    for (struct delayed head; delay_line_read(&router->heads_in, cycle, &head);) {
        router->ports[head.slot].arrival = head;
        bitset_add(router->has_arrival, head.slot);
    }
    FOR_EACH_MEMBER(index, router->has_arrival, router->words) {
        book_departure(router, router->ports[index].arrival, cycle);
        bitset_remove(router->has_arrival, index);
    }
    FOR_EACH_MEMBER(index, router->has_waiting, router->words)
        clocked_wake_at(clocked, depart(router, (uint32_t)index, cycle));
    FOR_EACH_MEMBER(index, router->sends, router->words)
        clocked_wake_at(clocked, inject(router, (uint32_t)index, cycle));
    clocked_wake_at(clocked, delay_line_next_cycle(&router->heads_in));
}

static void build(struct network *network)
{
    const struct graph *graph = &network->plan->graph;
    const struct noc_config *noc = network->plan->config;
    struct arena *arena = network->arena;
    struct ideal *routers = network->routers = ARENA_NEW(arena, struct ideal, graph->layout.routers);
    for (uint32_t i = 0; i < graph->layout.routers; i++) {
        struct ideal *router = &routers[i];
        size_t ports = graph->nodes[i].terminals + graph->nodes[i].links.count, words = bitset_words(ports);
        *router = (struct ideal){{"router", tick},
                                 network,
                                 &graph->nodes[i],
                                 i,
                                 ARENA_NEW(arena, struct ideal_port, ports),
                                 .words = words,
                                 ARENA_NEW(arena, uint64_t, words),
                                 ARENA_NEW(arena, uint64_t, words),
                                 ARENA_NEW(arena, uint64_t, words)};
        delay_line_init(&router->heads_in, arena, ports, noc->link_cycles, 0);
        for (uint32_t terminal = 0; terminal < router->node->terminals; terminal++) {
            port_init(&router->ports[terminal].entrance, &router->clocked, noc->endpoint_queue, PORT_NEXT_EDGE);
            port_signal_to(&router->ports[terminal].entrance, router->sends, terminal);
        }
        clock_add(network->domain, arena, &router->clocked);
    }
    for (uint32_t i = 0; i < graph->endpoints; i++) {
        struct place entrance = graph->entrances[i], exit = graph->exits[i];
        network->attachments[i] =
            (struct attachment){.entrance = &routers[entrance.router].ports[entrance.terminal].entrance,
                                .exit = &routers[exit.router].ports[exit.terminal].exit,
                                .exit_router = &routers[exit.router].clocked};
    }
}

static void restart(struct network *network)
{
    struct ideal *routers = network->routers;
    for (struct ideal *router = routers; router < routers + network->plan->graph.layout.routers; router++) {
        for (uint32_t terminal = 0; terminal < router->node->terminals; terminal++)
            router->ports[terminal].packets_sent = 0;
        /* Adaptive routing prefers the port that has been free for longest. */
        for (size_t link = 0; link < router->node->links.count; link++)
            router->ports[router->node->terminals + link].free_cycle = 0;
    }
}

static uint64_t flits_through(const struct network *network, uint32_t index, uint32_t slot)
{
    const struct ideal *router = (const struct ideal *)network->routers + index;
    size_t ports = router->node->terminals + router->node->links.count;
    return slot < ports ? router->ports[slot].flits_out : router->ports[slot - ports].flits_in;
}

const struct router_kind ideal_router = {"ideal", build, restart, flits_through};
