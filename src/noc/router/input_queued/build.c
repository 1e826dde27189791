/* Builds a network of input-queued routers. */
#include "noc/router/input_queued/input_queued.h"

#include <string.h>

static void allocator_init(struct allocator *allocator, struct arena *arena, const struct allocator_policy *policy,
                           uint64_t inputs, uint64_t outputs)
{
    *allocator = (struct allocator){policy,
                                    (uint32_t)inputs,
                                    (uint32_t)outputs,
                                    ARENA_NEW(arena, uint32_t, inputs),
                                    ARENA_NEW(arena, uint32_t, outputs),
                                    ARENA_NEW(arena, uint64_t, inputs),
                                    ARENA_NEW(arena, uint64_t, outputs)};
}

static struct flit_queue new_queue(struct arena *arena, uint64_t capacity)
{
    return (struct flit_queue){ARENA_NEW(arena, struct flit, capacity), 0, 0, (uint16_t)capacity, 1};
}

static void init_credits(struct router *router, struct arena *arena, const struct noc_config *noc)
{
    size_t count = (size_t)(router->port_count + router->terminal_count) * router->vcs;
    router->credits = ARENA_NEW(arena, uint16_t, count);
    for (size_t i = 0; i < count; i++)
        router->credits[i] = (uint16_t)noc->router.vc_depth;
}

static void init_ports(struct router *router, struct arena *arena, const struct noc_config *noc)
{
    uint64_t vcs = router->vcs, port_flits = vcs * noc->router.vc_depth;
    router->ports = ARENA_NEW(arena, struct router_port, router->port_count);
    router->inputs = ARENA_NEW(arena, struct input_vc, router->port_count * vcs);
    router->terminals = ARENA_NEW(arena, struct terminal, router->terminal_count);
    for (uint32_t port = 0; port < router->port_count; port++) {
        router->ports[port] = (struct router_port){.free_vcs = (uint32_t)low_bits(vcs),
                                                   .switch_lane = (uint8_t)(port % noc->router.output_speedup),
                                                   .output = new_queue(arena, router->outruns_links ? port_flits : 0)};
        struct flit *flits = ARENA_NEW(arena, struct flit, port_flits);
        for (uint32_t vc = 0; vc < vcs; vc++)
            router->inputs[port * vcs + vc] =
                (struct input_vc){.buffer = {flits + vc, 0, 0, (uint16_t)noc->router.vc_depth, (uint16_t)vcs},
                                  .vc = (uint8_t)vc,
                                  .switch_lane = (uint8_t)(vc % noc->router.input_speedup),
                                  .port = (uint16_t)port};
    }
    for (uint32_t i = 0; i < router->terminal_count; i++) {
        struct terminal *terminal = &router->terminals[i];
        *terminal = (struct terminal){.arrived = new_queue(arena, port_flits)};
        port_init(&terminal->entrance, &router->station.clocked, noc->endpoint_queue, PORT_NEXT_EDGE);
        port_signal_to(&terminal->entrance, router->terminal_sends, i);
        router->ports[i].peer = &router->station;
        router->ports[i].peer_slot = router->port_count + i;
    }
}

static void router_init(struct router *router, struct arena *arena, const struct network_plan *plan, uint32_t index)
{
    const struct node *node = &plan->graph.nodes[index];
    const struct noc_config *noc = plan->config;
    uint64_t ports = node->terminals + node->links.count, channels = ports * noc->router.vcs;
    *router = (struct router){.station.clocked = {.kind = "router", .tick = router_tick},
                              .plan = plan,
                              .index = index,
                              .port_count = (uint32_t)ports,
                              .terminal_count = node->terminals,
                              .vcs = (uint32_t)noc->router.vcs,
                              .requests = ARENA_NEW(arena, struct allocation_request, channels * (noc->router.vcs + 1)),
                              .vc_words = bitset_words(channels),
                              .port_words = bitset_words(ports)};
    router->wants_vc = ARENA_NEW(arena, uint64_t, router->vc_words);
    router->wants_switch = ARENA_NEW(arena, uint64_t, router->vc_words);
    router->has_output = ARENA_NEW(arena, uint64_t, router->port_words);
    router->terminal_sends = ARENA_NEW(arena, uint64_t, router->port_words);
    router->terminal_delivers = ARENA_NEW(arena, uint64_t, router->port_words);
    router->outruns_links = noc->router.output_speedup > 1 || noc->router.internal_speedup != RATIO_ONE;
    init_ports(router, arena, noc);
    init_credits(router, arena, noc);

    /* Credits bound what can be on its way to or from the buffers. */
    uint64_t ends = ports + router->terminal_count, buffered = ends * noc->router.vcs * noc->router.vc_depth;
    uint64_t crossing_cycles =
        noc->router.sw_alloc_cycles + noc->router.st_prepare_cycles + noc->router.st_final_cycles;
    delay_line_init(&router->station.flits_in, arena, ends, noc->link_cycles,
                    MIN(buffered, ends * (noc->link_cycles + 1)));
    /* A credit is written at the grant, but its flit leaves the buffer only when switch allocation ends. */
    delay_line_init(&router->station.credits_in, arena, ends,
                    noc->router.sw_alloc_cycles + noc->link_cycles + noc->router.credit_cycles, buffered);
    uint64_t crossing_steps = ceil_div(crossing_cycles * noc->router.internal_speedup, RATIO_ONE);
    delay_line_init(&router->routing, arena, channels, 0, channels);
    delay_line_init(&router->vc_allocation, arena, channels, 0, channels);
    delay_line_init(&router->crossing, arena, ports * noc->router.output_speedup, 0,
                    MIN(buffered, ports * noc->router.output_speedup * (crossing_steps + 2)));
    allocator_init(&router->vc_allocator, arena, plan->allocator, channels, channels);
    allocator_init(&router->switch_allocator, arena, plan->allocator, ports * noc->router.input_speedup,
                   ports * noc->router.output_speedup);
    if (!noc->router.speculates || !noc->router.vc_alloc_cycles)
        return;
    router->guesses = ARENA_NEW(arena, struct allocation_request, channels);
    allocator_init(&router->speculative_allocator, arena, plan->allocator, router->switch_allocator.inputs,
                   router->switch_allocator.outputs);
}

static void connect(const struct network *network, struct router *router)
{
    struct router *routers = network->routers;
    const struct node *node = &network->plan->graph.nodes[router->index];
    for (uint32_t i = 0; i < node->links.count; i++) {
        const struct link *link = &node->links.items[i];
        if (!link->exists || link->peer > router->index)
            continue;
        struct router *peer = &routers[link->peer];
        struct router_port *near = &router->ports[router->terminal_count + i],
                           *far = &peer->ports[peer->terminal_count + link->peer_link];
        near->peer = &peer->station;
        near->peer_slot = peer->terminal_count + link->peer_link;
        far->peer = &router->station;
        far->peer_slot = router->terminal_count + i;
        if (link->extra_cycles)
            lengthen_link(network, near, far, link->extra_cycles);
    }
}

static void build(struct network *network)
{
    const struct graph *graph = &network->plan->graph;
    struct router *routers = network->routers = ARENA_NEW(network->arena, struct router, graph->layout.routers);
    for (uint32_t i = 0; i < graph->layout.routers; i++) {
        router_init(&routers[i], network->arena, network->plan, i);
        connect(network, &routers[i]);
        clock_add(network->domain, network->arena, &routers[i].station.clocked);
    }
    for (uint32_t i = 0; i < graph->endpoints; i++) {
        struct place entrance = graph->entrances[i], exit = graph->exits[i];
        network->attachments[i] =
            (struct attachment){.entrance = &routers[entrance.router].terminals[entrance.terminal].entrance,
                                .exit = &routers[exit.router].terminals[exit.terminal].exit,
                                .exit_router = &routers[exit.router].station.clocked};
    }
}

static void allocator_restart(struct allocator *allocator)
{
    if (!allocator->policy)
        return;
    memset(allocator->input_turn, 0, allocator->inputs * sizeof *allocator->input_turn);
    memset(allocator->output_turn, 0, allocator->outputs * sizeof *allocator->output_turn);
}

static void restart(struct network *network)
{
    struct router *routers = network->routers;
    for (struct router *router = routers; router < routers + network->plan->graph.layout.routers; router++) {
        allocator_restart(&router->vc_allocator);
        allocator_restart(&router->switch_allocator);
        allocator_restart(&router->speculative_allocator);
        for (uint32_t port = 0; port < router->port_count; port++)
            router->ports[port].last_granted_vc = 0;
        for (uint32_t terminal = 0; terminal < router->terminal_count; terminal++) {
            router->terminals[terminal].vc = 0;
            router->terminals[terminal].packets_sent = 0;
        }
    }
}

static uint64_t flits_through(const struct network *network, uint32_t index, uint32_t slot)
{
    const struct router *router = (const struct router *)network->routers + index;
    return slot < router->port_count ? router->ports[slot].flits_out
                                     : router->terminals[slot - router->port_count].flits_in;
}

const struct router_kind input_queued_router = {"input-queued", build, restart, flits_through};

static bool router_is_at_rest(struct router *router)
{
    uint64_t depth = router->plan->config->router.vc_depth;
    bool is_at_rest = true;
    router_take_credits(router, NEVER - 1);
    for (uint32_t port = 0; port < router->port_count; port++) {
        is_at_rest &= router->ports[port].free_vcs == router->plan->all_vcs && !router->ports[port].output.count;
        for (uint32_t vc = 0; vc < router->vcs; vc++)
            is_at_rest &=
                credits_of(router, port)[vc] == depth && !router->inputs[port * router->vcs + vc].buffer.count &&
                (port >= router->terminal_count || credits_of(router, router->port_count + port)[vc] == depth);
    }
    return is_at_rest;
}

bool input_queued_is_at_rest(const struct network *network)
{
    bool is_at_rest = true;
    for (uint32_t i = 0; i < network->plan->graph.layout.routers; i++)
        is_at_rest &= router_is_at_rest((struct router *)network->routers + i);
    return is_at_rest;
}
