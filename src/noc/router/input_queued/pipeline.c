/* The input-queued router. Each stage is a delay line, so it is fully pipelined at any length, and a stage of no cycles
 * is passed within one tick. A head flit spends routing + vc-alloc + sw-alloc + st-prepare + st-final cycles here,
 * less vc-alloc if it speculates and wins. With an internal speedup, the stages' `cycle` is a step (steps.h). */
#include "noc/router/input_queued/input_queued.h"

#include <string.h>

static struct packet *packet_at_head(const struct input_vc *input)
{
    return flit_at(&input->buffer, input->buffer.head)->packet;
}

static void begin_packet(struct router *router, uint32_t channel, uint64_t cycle)
{
    router->inputs[channel].is_busy = true;
    host_prefetch(packet_at_head(&router->inputs[channel]));
    const struct noc_config *noc = router->plan->config;
    delay_line_write(&router->routing, stage_end(noc, cycle, noc->router.routing_cycles), channel, NULL, 0);
}

void router_take_credits(struct router *router, uint64_t cycle)
{
    for (struct delayed in; delay_line_read(&router->station.credits_in, cycle, &in);)
        credits_of(router, in.slot)[in.tag]++;
}

static void read_inputs(struct router *router, uint64_t cycle, uint64_t own_cycle)
{
    struct delayed in;
    router_take_credits(router, cycle);
    while (delay_line_read(&router->station.flits_in, cycle, &in)) {
        struct flit flit = {in.item, in.tag};
        if (in.slot >= router->port_count) {
            terminal_receive(router, in.slot - router->port_count, flit, cycle);
            continue;
        }
        uint32_t channel = in.slot * router->vcs + (flit.tag & FLIT_VC_MASK);
        struct input_vc *input = &router->inputs[channel];
        flit_push(&input->buffer, flit);
        if (!input->is_busy)
            begin_packet(router, channel, own_cycle);
        else if (input->has_output_vc)
            bitset_add(router->wants_switch, channel);
    }
}

/* An adaptive channel is taken only when it is empty, so that the packet in it is at its head, and can escape. */
static uint32_t empty_vcs(const struct router *router, struct route route)
{
    uint32_t port = router->terminal_count + route.link, empty = 0;
    FOR_EACH_BIT(vc, route.vcs & router->ports[port].free_vcs)
        empty |= (uint32_t)(credits_of(router, port)[vc] == router->plan->config->router.vc_depth) << vc;
    return empty;
}

static void choose_route(const struct router *router, struct input_vc *input)
{
    const struct network_plan *plan = router->plan;
    const struct packet *packet = packet_at_head(input);
    struct place goal = plan->graph.exits[packet->destination];
    struct routing_query query = {router->index, goal.router,
                                  input->port < router->terminal_count ? FROM_TERMINAL
                                                                       : input->port - router->terminal_count,
                                  input->vc, packet->random};
    struct route routes[MAX_ROUTES];
    size_t count = router->port_count > router->terminal_count ? plan->routing->route(plan, query, routes) : 0;
    struct route best = count ? routes[count - 1] : (struct route){0};
    for (size_t i = 0, most = 0; i + 1 < count; i++) {
        struct route route = routes[(i + packet->random) % (count - 1)];
        route.vcs = empty_vcs(router, route);
        best = count_bits(route.vcs) > most ? route : best;
        most = MAX(most, count_bits(route.vcs));
    }
    input->has_choice = count > 1;
    input->output_port = (uint16_t)(count ? router->terminal_count + best.link : goal.terminal);
    input->allowed_vcs = count ? best.vcs : plan->all_vcs;
}

static void compute_routes(struct router *router, uint64_t cycle)
{
    for (struct delayed routed; delay_line_read(&router->routing, cycle, &routed);) {
        struct input_vc *input = &router->inputs[routed.slot];
        packet_at_head(input)->hops++;
        choose_route(router, input);
        bitset_add(router->wants_vc, routed.slot);
    }
}

static struct allocation_request switch_request(const struct router *router, uint32_t channel)
{
    const struct input_vc *input = &router->inputs[channel];
    const struct router_port *from = &router->ports[input->port];
    return (struct allocation_request){
        input->port * (uint32_t)router->plan->config->router.input_speedup + input->switch_lane,
        input->output_port * (uint32_t)router->plan->config->router.output_speedup + from->switch_lane,
        input->vc + (input->vc > from->last_granted_vc ? 0 : router->vcs), channel};
}

/* An input has won its output channel, and can use that once the stage has ended. */
static void await_allocation(struct router *router, uint32_t channel, uint64_t cycle)
{
    const struct noc_config *noc = router->plan->config;
    delay_line_write(&router->vc_allocation, stage_end(noc, cycle, noc->router.vc_alloc_cycles), channel, NULL, 0);
}

/* Returns whether any input had to ask. */
static bool allocate_virtual_channels(struct router *router, uint64_t cycle)
{
    size_t count = 0;
    bool asked = false;
    FOR_EACH_MEMBER(channel, router->wants_vc, router->vc_words) {
        struct input_vc *input = &router->inputs[channel];
        if (input->has_choice)
            choose_route(router, input);
        FOR_EACH_BIT(vc, router->ports[input->output_port].free_vcs & input->allowed_vcs)
            router->requests[count++] = (struct allocation_request){
                (uint32_t)channel, input->output_port * router->vcs + (uint32_t)vc, 0, (uint32_t)vc};
        if (router->guesses)
            router->guesses[router->guess_count++] = switch_request(router, (uint32_t)channel);
        asked = true;
    }
    count = count ? router->vc_allocator.policy->allocate(&router->vc_allocator, router->requests, count) : 0;
    for (const struct allocation_request *grant = router->requests; grant < router->requests + count; grant++) {
        struct input_vc *input = &router->inputs[grant->input];
        input->output_vc = (uint8_t)grant->subject;
        router->ports[input->output_port].free_vcs &= ~(1U << input->output_vc);
        bitset_remove(router->wants_vc, grant->input);
        if (!router->guesses)
            await_allocation(router, grant->input, cycle);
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
    struct router_port *from = &router->ports[input->port], *to = &router->ports[input->output_port];
    struct flit flit = flit_pop(&input->buffer);
    send_credit(from->peer, from->peer_slot, input->vc, router->station.clocked.domain->cycle);
    from->last_granted_vc = input->vc;
    credits_of(router, input->output_port)[input->output_vc]--;
    host_prefetch(flit.packet);
    delay_line_write(&router->crossing, crossing_end(router->plan->config, cycle), switch_output, flit.packet,
                     (flit.tag & ~(uint32_t)FLIT_VC_MASK) | input->output_vc);
    if (flit.tag & FLIT_IS_TAIL || !input->buffer.count)
        bitset_remove(router->wants_switch, channel);
    if (!(flit.tag & FLIT_IS_TAIL))
        return;
    to->free_vcs |= 1U << input->output_vc;
    input->is_busy = input->has_output_vc = false;
    if (input->buffer.count)
        begin_packet(router, channel, cycle + 1);
}

static bool has_credit(const struct router *router, const struct input_vc *input)
{
    return credits_of(router, input->output_port)[input->output_vc];
}

static bool is_beside(struct allocation_request guess, const struct allocation_request *grants, size_t count)
{
    for (const struct allocation_request *grant = grants; grant < grants + count; grant++)
        if (grant->input == guess.input || grant->output == guess.output)
            return false;
    return true;
}

/* Heads ask for the switch while they ask for a channel (Peh and Dally, 2001). A grant stands if no flit that was sure
 * of its channel has that input or output, and the head has won a channel with room. */
static void speculate(struct router *router, size_t sure_grants, uint64_t cycle)
{
    struct allocation_request *winners = router->requests + sure_grants;
    memcpy(winners, router->guesses, router->guess_count * sizeof *winners);
    size_t count =
        router->speculative_allocator.policy->allocate(&router->speculative_allocator, winners, router->guess_count);
    for (const struct allocation_request *winner = winners; winner < winners + count; winner++) {
        struct input_vc *input = &router->inputs[winner->subject];
        input->has_output_vc = !bitset_has(router->wants_vc, winner->subject) && has_credit(router, input) &&
                               is_beside(*winner, router->requests, sure_grants);
    }
    for (const struct allocation_request *guess = router->guesses; guess < router->guesses + router->guess_count;
         guess++)
        if (router->inputs[guess->subject].has_output_vc) {
            bitset_add(router->wants_switch, guess->subject);
            enter_switch(router, guess->subject, guess->output, cycle);
        } else if (!bitset_has(router->wants_vc, guess->subject)) {
            await_allocation(router, guess->subject, cycle);
        }
    router->guess_count = 0;
}

/* Returns whether any input had to ask. */
static bool allocate_switch(struct router *router, uint64_t cycle)
{
    size_t count = 0;
    bool asked = false;
    FOR_EACH_MEMBER(channel, router->wants_switch, router->vc_words) {
        if (has_credit(router, &router->inputs[channel]))
            router->requests[count++] = switch_request(router, (uint32_t)channel);
        asked = true;
    }
    count = count ? router->switch_allocator.policy->allocate(&router->switch_allocator, router->requests, count) : 0;
    for (const struct allocation_request *grant = router->requests; grant < router->requests + count; grant++)
        enter_switch(router, grant->subject, grant->output, cycle);
    if (router->guess_count)
        speculate(router, count, cycle);
    return asked;
}

static void traverse_switch(struct router *router, uint64_t cycle)
{
    uint32_t speedup = (uint32_t)router->plan->config->router.output_speedup;
    for (struct delayed crossed; delay_line_read(&router->crossing, cycle, &crossed);) {
        uint32_t port = speedup == 1 ? crossed.slot : crossed.slot / speedup;
        struct flit flit = {crossed.item, crossed.tag};
        router->ports[port].flits_out++;
        if (port < router->terminal_count)
            host_prefetch(router->terminals[port].exit);
        if (router->outruns_links) {
            flit_push(&router->ports[port].output, flit);
            bitset_add(router->has_output, port);
        } else {
            send_flit(router->ports[port].peer, router->ports[port].peer_slot, flit, cycle);
        }
    }
}

static void write_outputs(struct router *router, uint64_t cycle)
{
    FOR_EACH_MEMBER(index, router->has_output, router->port_words) {
        struct router_port *port = &router->ports[index];
        send_flit(port->peer, port->peer_slot, flit_pop(&port->output), cycle);
        if (!port->output.count)
            bitset_remove(router->has_output, index);
    }
}

/* Returns whether any input had to ask. */
static bool step_stages(struct router *router, uint64_t step)
{
    compute_routes(router, step);
    bool asked = allocate_virtual_channels(router, step);
    asked |= allocate_switch(router, step);
    traverse_switch(router, step);
    return asked;
}

/* The channels take their flits at the cycle's edge, so what crosses the switch in a later step waits for the next. */
void router_tick(struct clocked *clocked, uint64_t cycle)
{
    struct router *router = (struct router *)clocked;
    const struct noc_config *noc = router->plan->config;
    uint64_t speedup = noc->router.internal_speedup;
    uint64_t first_step = first_step_of(noc, cycle), end_step = first_step_of(noc, cycle + 1);
    read_inputs(router, cycle, first_step);
    bool busy = terminals_step(router, cycle);
    for (uint64_t step = first_step; step < end_step; step++) {
        busy |= step_stages(router, step);
        if (step == first_step)
            write_outputs(router, cycle);
    }
    for (size_t word = 0; word < router->port_words && router->outruns_links; word++)
        busy |= router->has_output[word] != 0;

    const struct delay_line *stages[] = {&router->routing, &router->vc_allocation, &router->crossing};
    uint64_t next = NEVER;
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        next = MIN(next, delay_line_next_cycle(stages[i]));
    busy |= next != NEVER && speedup != RATIO_ONE;
    clocked_wake_at(clocked, busy ? cycle + 1 : MIN(next, delay_line_next_cycle(&router->station.flits_in)));
}
