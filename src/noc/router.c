/* The input-queued router. Each stage is a delay line, so it is fully pipelined at any length, and a stage of no cycles
 * is passed within one tick. A head flit spends routing + vc-alloc + sw-alloc + st-prepare + st-final cycles here. */
#include "noc/router.h"

static void begin_packet(struct router *router, uint32_t channel, uint64_t cycle)
{
    router->inputs[channel].is_busy = true;
    delay_line_write(&router->routing, cycle, channel, NULL, 0);
}

static void read_inputs(struct router *router, uint64_t cycle)
{
    struct delayed in;
    while (delay_line_read(&router->credits_in, cycle, &in))
        (in.slot < router->port_count ? router->ports[in.slot].credits
                                      : router->terminals[in.slot - router->port_count].credits)[in.tag]++;
    while (delay_line_read(&router->flits_in, cycle, &in)) {
        struct flit flit = {in.item, in.tag};
        if (in.slot >= router->port_count) {
            terminal_receive(router, in.slot - router->port_count, flit, cycle);
            continue;
        }
        uint32_t channel = in.slot * router->vcs + (flit.tag & FLIT_VC_MASK);
        struct input_vc *input = &router->inputs[channel];
        flit_push(&input->buffer, flit);
        if (!input->is_busy)
            begin_packet(router, channel, cycle);
        else if (input->has_output_vc)
            bitset_add(router->wants_switch, channel);
    }
}

static void compute_routes(struct router *router, uint64_t cycle)
{
    const struct network_plan *plan = &router->network->plan;
    for (struct delayed routed; delay_line_read(&router->routing, cycle, &routed);) {
        struct input_vc *input = &router->inputs[routed.slot];
        struct packet *packet = input->buffer.flits[input->buffer.head].packet;
        struct place goal = router->network->places[packet->destination];
        packet->hops++;
        input->output_port = (uint16_t)(goal.router == router->index
                                            ? goal.port
                                            : router->terminal_count +
                                                  plan->routing->next_link(&plan->layout, router->index, goal.router));
        bitset_add(router->wants_vc, routed.slot);
    }
}

/* Returns whether any input had to ask. */
static bool allocate_virtual_channels(struct router *router, uint64_t cycle)
{
    size_t count = 0;
    bool asked = false;
    FOR_EACH_MEMBER(channel, router->wants_vc, router->vc_words) {
        uint32_t port = router->inputs[channel].output_port;
        FOR_EACH_BIT(vc, router->ports[port].free_vcs)
            router->requests[count++] =
                (struct allocation_request){(uint32_t)channel, port * router->vcs + (uint32_t)vc, 0, (uint32_t)vc};
        asked = true;
    }
    count = count ? router->vc_allocator.policy->allocate(&router->vc_allocator, router->requests, count) : 0;
    for (const struct allocation_request *grant = router->requests; grant < router->requests + count; grant++) {
        struct input_vc *input = &router->inputs[grant->input];
        input->output_vc = (uint8_t)grant->subject;
        router->ports[input->output_port].free_vcs &= ~(1U << input->output_vc);
        bitset_remove(router->wants_vc, grant->input);
        delay_line_write(&router->vc_allocation, cycle, grant->input, NULL, 0);
    }
    for (struct delayed allocated; delay_line_read(&router->vc_allocation, cycle, &allocated);) {
        router->inputs[allocated.slot].has_output_vc = true;
        bitset_add(router->wants_switch, allocated.slot);
    }
    return asked;
}

static void enter_switch(struct router *router, uint32_t channel, uint32_t switch_output, uint64_t cycle)
{
    struct input_vc *input = &router->inputs[channel];
    struct port *from = &router->ports[input->port], *to = &router->ports[input->output_port];
    struct flit flit = flit_pop(&input->buffer);
    send_credit(from->peer, from->peer_slot, input->vc, cycle);
    from->last_granted_vc = input->vc;
    to->credits[input->output_vc]--;
    delay_line_write(&router->crossing, cycle, switch_output, flit.packet,
                     (flit.tag & FLIT_IS_TAIL) | input->output_vc);
    if (flit.tag & FLIT_IS_TAIL || !input->buffer.count)
        bitset_remove(router->wants_switch, channel);
    if (!(flit.tag & FLIT_IS_TAIL))
        return;
    to->free_vcs |= 1U << input->output_vc;
    input->is_busy = input->has_output_vc = false;
    if (input->buffer.count)
        begin_packet(router, channel, cycle + 1);
}

/* Returns whether any input had to ask. */
static bool allocate_switch(struct router *router, uint64_t cycle)
{
    uint32_t input_speedup = (uint32_t)router->network->plan.config->router.input_speedup;
    uint32_t output_speedup = (uint32_t)router->network->plan.config->router.output_speedup;
    size_t count = 0;
    bool asked = false;
    FOR_EACH_MEMBER(channel, router->wants_switch, router->vc_words) {
        const struct input_vc *input = &router->inputs[channel];
        const struct port *from = &router->ports[input->port];
        if (router->ports[input->output_port].credits[input->output_vc])
            router->requests[count++] = (struct allocation_request){
                input->port * input_speedup + input->switch_lane,
                input->output_port * output_speedup + from->switch_lane,
                input->vc + (input->vc > from->last_granted_vc ? 0 : router->vcs), (uint32_t)channel};
        asked = true;
    }
    count = count ? router->switch_allocator.policy->allocate(&router->switch_allocator, router->requests, count) : 0;
    for (const struct allocation_request *grant = router->requests; grant < router->requests + count; grant++)
        enter_switch(router, grant->subject, grant->output, cycle);
    return asked;
}

static void traverse_switch(struct router *router, uint64_t cycle)
{
    uint32_t speedup = (uint32_t)router->network->plan.config->router.output_speedup;
    for (struct delayed crossed; delay_line_read(&router->crossing, cycle, &crossed);) {
        uint32_t port = speedup == 1 ? crossed.slot : crossed.slot / speedup;
        flit_push(&router->ports[port].output, (struct flit){crossed.item, crossed.tag});
        bitset_add(router->has_output, port);
    }
}

/* Returns whether flits are left. */
static bool write_outputs(struct router *router, uint64_t cycle)
{
    bool flits_left = false;
    FOR_EACH_MEMBER(index, router->has_output, router->port_words) {
        struct port *port = &router->ports[index];
        send_flit(port->peer, port->peer_slot, flit_pop(&port->output), cycle);
        if (!port->output.count)
            bitset_remove(router->has_output, index);
        flits_left |= port->output.count > 0;
    }
    return flits_left;
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct router *router = (struct router *)clocked;
    read_inputs(router, cycle);
    bool busy = terminals_step(router, cycle);
    compute_routes(router, cycle);
    busy |= allocate_virtual_channels(router, cycle);
    busy |= allocate_switch(router, cycle);
    traverse_switch(router, cycle);
    busy |= write_outputs(router, cycle);

    const struct delay_line *lines[] = {&router->flits_in, &router->routing, &router->vc_allocation, &router->crossing};
    uint64_t next = busy ? cycle + 1 : NEVER;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        next = MIN(next, delay_line_next_cycle(lines[i]));
    clocked_wake_at(clocked, next);
}

static void allocator_init(struct allocator *allocator, struct arena *arena, const struct allocator_policy *policy,
                           uint64_t inputs, uint64_t outputs)
{
    *allocator = (struct allocator){policy,
                                    (uint32_t)inputs,
                                    (uint32_t)outputs,
                                    ARENA_NEW(arena, uint32_t, inputs),
                                    ARENA_NEW(arena, uint32_t, outputs),
                                    ARENA_NEW(arena, uint32_t, inputs),
                                    ARENA_NEW(arena, uint32_t, outputs)};
}

static struct flit_queue new_queue(struct arena *arena, uint64_t capacity)
{
    return (struct flit_queue){ARENA_NEW(arena, struct flit, capacity), 0, 0, (uint16_t)capacity};
}

static uint16_t *full_credits(struct arena *arena, const struct noc_config *noc)
{
    uint16_t *credits = ARENA_NEW(arena, uint16_t, noc->router.vcs);
    for (size_t vc = 0; vc < noc->router.vcs; vc++)
        credits[vc] = (uint16_t)noc->router.vc_depth;
    return credits;
}

static void init_ports(struct router *router, struct arena *arena, const struct noc_config *noc)
{
    uint64_t vcs = router->vcs, port_flits = vcs * noc->router.vc_depth;
    router->ports = ARENA_NEW(arena, struct port, router->port_count);
    router->inputs = ARENA_NEW(arena, struct input_vc, router->port_count * vcs);
    router->terminals = ARENA_NEW(arena, struct terminal, router->terminal_count);
    for (uint32_t port = 0; port < router->port_count; port++) {
        router->ports[port] =
            (struct port){.free_vcs = (uint32_t)low_bits(vcs),
                          .credits = full_credits(arena, noc),
                          .switch_lane = (uint8_t)(port % noc->router.output_speedup),
                          .output = new_queue(arena, noc->router.output_speedup > 1 ? port_flits : 1)};
        for (uint32_t vc = 0; vc < vcs; vc++)
            router->inputs[port * vcs + vc] =
                (struct input_vc){.buffer = new_queue(arena, noc->router.vc_depth),
                                  .vc = (uint8_t)vc,
                                  .switch_lane = (uint8_t)(vc % noc->router.input_speedup),
                                  .port = (uint16_t)port};
    }
    for (uint32_t i = 0; i < router->terminal_count; i++) {
        struct terminal *terminal = &router->terminals[i];
        *terminal = (struct terminal){.credits = full_credits(arena, noc), .arrived = new_queue(arena, port_flits)};
        mailbox_init(&terminal->entrance, arena, noc->endpoint_queue, &router->clocked);
        mailbox_signal_to(&terminal->entrance, router->terminal_sends, i);
        router->ports[i].peer = router;
        router->ports[i].peer_slot = router->port_count + i;
    }
}

void router_init(struct router *router, struct arena *arena, const struct network *network, uint32_t index)
{
    const struct network_plan *plan = &network->plan;
    const struct noc_config *noc = plan->config;
    uint64_t ports = plan->layout.concentration + plan->layout.links, channels = ports * noc->router.vcs;
    *router = (struct router){.clocked = {.kind = "router", .tick = tick},
                              .network = network,
                              .index = index,
                              .port_count = (uint32_t)ports,
                              .terminal_count = plan->layout.concentration,
                              .vcs = (uint32_t)noc->router.vcs,
                              .requests = ARENA_NEW(arena, struct allocation_request, channels * noc->router.vcs),
                              .vc_words = bitset_words(channels),
                              .port_words = bitset_words(ports)};
    router->wants_vc = ARENA_NEW(arena, uint64_t, router->vc_words);
    router->wants_switch = ARENA_NEW(arena, uint64_t, router->vc_words);
    router->has_output = ARENA_NEW(arena, uint64_t, router->port_words);
    router->terminal_sends = ARENA_NEW(arena, uint64_t, router->port_words);
    router->terminal_delivers = ARENA_NEW(arena, uint64_t, router->port_words);
    init_ports(router, arena, noc);

    /* Credits bound what can be on its way to or from the buffers. */
    uint64_t ends = ports + router->terminal_count, buffered = ends * noc->router.vcs * noc->router.vc_depth;
    uint64_t crossing_cycles =
        noc->router.sw_alloc_cycles + noc->router.st_prepare_cycles + noc->router.st_final_cycles;
    delay_line_init(&router->flits_in, arena, ends, noc->link_cycles, MIN(buffered, ends * (noc->link_cycles + 1)));
    /* A credit is written at the grant, but its flit leaves the buffer only when switch allocation ends. */
    delay_line_init(&router->credits_in, arena, ends,
                    noc->router.sw_alloc_cycles + noc->link_cycles + noc->router.credit_cycles, buffered);
    delay_line_init(&router->routing, arena, channels, noc->router.routing_cycles, channels);
    delay_line_init(&router->vc_allocation, arena, channels, noc->router.vc_alloc_cycles, channels);
    delay_line_init(&router->crossing, arena, ports * noc->router.output_speedup, crossing_cycles,
                    MIN(buffered, ports * noc->router.output_speedup * (crossing_cycles + 1)));
    allocator_init(&router->vc_allocator, arena, plan->allocator, channels, channels);
    allocator_init(&router->switch_allocator, arena, plan->allocator, ports * noc->router.input_speedup,
                   ports * noc->router.output_speedup);
}
