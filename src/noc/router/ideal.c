/* The ideal router, for limit studies. Its buffers have no end and its switch has no conflicts, so a packet waits only
 * for a channel that another is using. A packet that meets no other takes as long as in the input-queued router.
 * Packets move whole, and are timed by their heads. */
#include "base/clocked/delay_line.h"
#include "noc/router/router.h"
#include "noc/router/steps.h"
#include "noc/topology/topology.h"

struct ideal_port {
    struct delayed arrival; /* the head that has come in by this port, in this cycle */
    /* The packets that are booked to leave by it. Each is due when it is as old as its `latency_cycles`. */
    struct packet *first, *last;
    uint64_t free_cycle; /* when the last of them will have left */
    uint64_t flits_out;

    /* The rest is for a port that is a terminal. */
    struct port entrance, *exit;
    uint64_t entrance_free_cycle;
    uint64_t flits_in;
    uint32_t packets_sent;
};

struct ideal_router {
    struct clocked clocked;
    const struct router_array *array;
    const struct node *node;
    uint32_t index;
    struct ideal_port *ports;
    struct delay_line heads_in; /* the channels that lead here, with a slot for each port; the tag is the VC */
    /* Sets of ports, of so many words each, so that a tick visits only those that have work. */
    size_t port_words;
    uint64_t *has_arrival, *has_departures, *has_injections;
};

static struct ideal_router *router_at(const struct router_array *array, uint32_t index)
{
    return (struct ideal_router *)array->routers + index;
}

static void send_head(struct ideal_router *to, uint32_t port, struct packet *packet, uint32_t vc, uint64_t cycle)
{
    uint64_t arrival_cycle = delay_line_write(&to->heads_in, cycle, port, packet, vc);
    clocked_wake_at(&to->clocked, arrival_cycle);
}

/* Routes a packet that has arrived: sets its next VC, and returns its output port. Of several ways, it takes the one
 * that is free soonest. */
static uint32_t choose_port(const struct ideal_router *router, struct delayed arrival)
{
    const struct routing_plan *routing = &router->array->plan->routing;
    struct packet *packet = arrival.item;
    struct place exit = routing->graph->exits[packet->destination];
    uint32_t terminals = router->node->terminals;
    struct routing_query query = routing_query_for(packet, exit, router->index, terminals, arrival.slot, arrival.tag);
    struct route routes[MAX_ROUTES];
    size_t count = routing->policy->route(routing, query, routes);
    if (!count) {
        INVARIANT(exit.router == router->index);
        packet->vc = 0;
        return exit.terminal;
    }
    const struct ideal_port *links = router->ports + terminals;
    struct route best = routes[0];
    for (size_t i = 1; i < count; i++)
        if (links[routes[i].link].free_cycle < links[best.link].free_cycle)
            best = routes[i];
    INVARIANT(best.vcs && best.link < router->node->links.count);
    packet->vc = (uint16_t)lowest_bit(best.vcs);
    return terminals + best.link;
}

/* The cycle in which a head that arrives in `cycle` has passed all the stages. */
static uint64_t end_of_stages(const struct noc_config *noc, uint64_t cycle)
{
    uint64_t step = stage_end(noc, first_step_of(noc, cycle), noc->router.routing_cycles);
    if (!noc->router.speculates)
        step = stage_end(noc, step, noc->router.vc_alloc_cycles);
    return cycle_from(noc, crossing_end(noc, step));
}

/* How long a packet stays in a port's queue after its head has left the router. For a terminal, that is until its tail
 * has crossed the channel. For a link it is the extra latency, since the next router's `heads_in` has the rest. */
static uint64_t cycles_after_leaving(const struct ideal_router *router, uint32_t port, const struct packet *packet)
{
    if (port < router->node->terminals)
        return router->heads_in.delay_cycles + packet->flits - 1;
    return router->node->links.items[port - router->node->terminals].extra_cycles;
}

/* Reserves an output port for a packet that has arrived, and puts the packet in that port's queue. */
static void book_departure(struct ideal_router *router, struct delayed arrival, uint64_t cycle)
{
    struct packet *packet = arrival.item;
    uint32_t index = choose_port(router, arrival);
    struct ideal_port *port = &router->ports[index];
    uint64_t leaving_cycle = MAX(end_of_stages(router->array->plan->config, cycle), port->free_cycle);
    uint64_t due_cycle = leaving_cycle + cycles_after_leaving(router, index, packet);
    packet->latency_cycles = (uint32_t)(due_cycle - packet->injected_cycle);
    packet->hops++;
    port->free_cycle = leaving_cycle + packet->flits;
    port->flits_out += packet->flits;

    packet->item.next = NULL;
    if (port->first)
        port->last->item.next = &packet->item;
    else
        port->first = packet;
    port->last = packet;
    bitset_add(router->has_departures, index);
}

/* Sends on the packets of a port that are due. Returns the cycle in which the next one is. */
static uint64_t depart(struct ideal_router *router, uint32_t index, uint64_t cycle)
{
    struct ideal_port *port = &router->ports[index];
    while (port->first) {
        struct packet *packet = port->first;
        struct packet *next = (struct packet *)packet->item.next;
        uint64_t due_cycle = packet->injected_cycle + packet->latency_cycles;
        if (due_cycle > cycle)
            return due_cycle;
        if (index >= router->node->terminals) {
            const struct link *link = &router->node->links.items[index - router->node->terminals];
            struct ideal_router *peer = router_at(router->array, link->peer);
            send_head(peer, peer->node->terminals + link->peer_link, packet, packet->vc, cycle);
        } else if (port_has_room(port->exit, &router->clocked)) {
            packet->latency_cycles = (uint32_t)(cycle - packet->injected_cycle);
            packet->flits_in_order = (uint16_t)packet->flits;
            port_put(port->exit, &router->clocked, &packet->item);
        } else {
            /* The endpoint's port wakes this router when it has room. */
            return NEVER;
        }
        port->first = next;
    }
    bitset_remove(router->has_departures, index);
    return NEVER;
}

/* Takes a packet from a terminal's endpoint, if its channel is free. Returns the cycle in which to try again. */
static uint64_t inject(struct ideal_router *router, uint32_t terminal, uint64_t cycle)
{
    struct ideal_port *port = &router->ports[terminal];
    struct packet *packet = cycle >= port->entrance_free_cycle ? port_take(&port->entrance) : NULL;
    if (packet) {
        packet_begin(packet, (struct place){.router = router->index, .terminal = terminal}, port->packets_sent, cycle);
        port->packets_sent++;
        port->entrance_free_cycle = cycle + packet->flits;
        port->flits_in += packet->flits;
        send_head(router, terminal, packet, 0, cycle);
    }
    if (port->entrance.count)
        return port->entrance_free_cycle;
    bitset_remove(router->has_injections, terminal);
    return NEVER;
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct ideal_router *router = (struct ideal_router *)clocked;
    /* Heads are booked in the order of their ports, and not in that of the ticks which sent them. */
    for (struct delayed head; delay_line_read(&router->heads_in, cycle, &head);) {
        router->ports[head.slot].arrival = head;
        bitset_add(router->has_arrival, head.slot);
    }
    FOR_EACH_MEMBER(port, router->has_arrival, router->port_words) {
        book_departure(router, router->ports[port].arrival, cycle);
        bitset_remove(router->has_arrival, port);
    }
    FOR_EACH_MEMBER(port, router->has_departures, router->port_words)
        clocked_wake_at(clocked, depart(router, (uint32_t)port, cycle));
    FOR_EACH_MEMBER(terminal, router->has_injections, router->port_words)
        clocked_wake_at(clocked, inject(router, (uint32_t)terminal, cycle));
    clocked_wake_at(clocked, delay_line_next_cycle(&router->heads_in));
}

static void init_router(const struct router_array *array, uint32_t index)
{
    struct ideal_router *router = router_at(array, index);
    struct arena *arena = array->arena;
    const struct noc_config *noc = array->plan->config;
    const struct node *node = &array->plan->graph->nodes[index];
    size_t ports = node->terminals + node->links.count;
    size_t words = bitset_words(ports);
    *router = (struct ideal_router){.clocked = {.kind = "router", .tick = tick},
                                    .array = array,
                                    .node = node,
                                    .index = index,
                                    .ports = ARENA_NEW(arena, struct ideal_port, ports),
                                    .port_words = words,
                                    .has_arrival = ARENA_NEW(arena, uint64_t, words),
                                    .has_departures = ARENA_NEW(arena, uint64_t, words),
                                    .has_injections = ARENA_NEW(arena, uint64_t, words)};
    delay_line_init(&router->heads_in, arena, ports, noc->link_cycles, 0);
    for (uint32_t terminal = 0; terminal < node->terminals; terminal++) {
        port_init(&router->ports[terminal].entrance, &router->clocked, noc->endpoint_queue, PORT_NEXT_EDGE);
        port_signal_to(&router->ports[terminal].entrance, router->has_injections, terminal);
    }
    clock_add(array->domain, arena, &router->clocked);
}

static void build(struct router_array *array)
{
    const struct graph *graph = array->plan->graph;
    array->routers = ARENA_NEW(array->arena, struct ideal_router, graph->layout.routers);
    for (uint32_t i = 0; i < graph->layout.routers; i++)
        init_router(array, i);
    for (uint32_t i = 0; i < graph->endpoints; i++) {
        struct ideal_router *first = router_at(array, graph->entrances[i].router);
        struct ideal_router *last = router_at(array, graph->exits[i].router);
        array->attachments[i] = (struct attachment){.entrance = &first->ports[graph->entrances[i].terminal].entrance,
                                                    .exit = &last->ports[graph->exits[i].terminal].exit,
                                                    .exit_router = &last->clocked};
    }
}

static void restart(struct router_array *array)
{
    for (uint32_t i = 0; i < array->plan->graph->layout.routers; i++) {
        struct ideal_router *router = router_at(array, i);
        for (uint32_t terminal = 0; terminal < router->node->terminals; terminal++)
            router->ports[terminal].packets_sent = 0;
        /* Adaptive routing prefers the port that has been free for longest. */
        for (size_t link = 0; link < router->node->links.count; link++)
            router->ports[router->node->terminals + link].free_cycle = 0;
    }
}

static uint64_t flits_out(const struct router_array *array, uint32_t router, uint32_t port)
{
    return router_at(array, router)->ports[port].flits_out;
}

static uint64_t flits_in(const struct router_array *array, uint32_t router, uint32_t terminal)
{
    return router_at(array, router)->ports[terminal].flits_in;
}

static void rules(const struct hardware *hardware, struct findings *findings)
{
    static const char reason[] = "such a router has endless buffers, and no allocation";
    rule_no_effect(findings,
                   "noc.router.vc-depth noc.router.allocator noc.router.input-speedup noc.router.output-speedup "
                   "noc.router.credit-delay",
                   "noc.router.kind", reason);

    /* Even ideal routers need enough virtual channels for a routing that tells packets apart by them. */
    const struct topology *topology = policy_named(topologies, hardware->noc.topology);
    bool has_rings = topology && topology->has_rings;
    if (!has_rings && strcmp(hardware->noc.routing, dimension_order_routing.name) == 0)
        rule_no_effect(findings, "noc.router.vcs", "noc.router.kind noc.topology noc.routing", reason);
}

const struct router_kind ideal_router = {
    .name = "ideal", .build = build, .restart = restart, .flits_out = flits_out, .flits_in = flits_in, .rules = rules};
