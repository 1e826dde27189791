#include "gpu/team/border.h"

/* A stand-in is not among its domain's models, so it never ticks; but it must not be taken for a relay. */
static void no_tick(struct clocked *clocked, uint64_t cycle)
{
    (void)clocked;
    (void)cycle;
}

void border_init(struct border *border, struct arena *arena)
{
    uint64_t count = border->sms->config->count;
    border->stand_ins = ARENA_NEW(arena, struct stand_in, count);
    border->with_replies = arena_lines(arena, border->domain->words * sizeof(uint64_t));
    border->maybe_blocked = arena_lines(arena, border->domain->words * sizeof(uint64_t));
    for (uint32_t index = 0; index < count; index++) {
        const struct network_interface *interface = &border->sms->all[index].l1.network;
        struct stand_in *stand_in = &border->stand_ins[index];
        *stand_in =
            (struct stand_in){.clocked = {.kind = "sm", .tick = no_tick, .domain = border->domain, .index = index},
                              .to_network = interface->to_network,
                              .endpoint = interface->endpoint};
        port_init(&stand_in->replies, &stand_in->clocked, PORT_UNBOUNDED, PORT_NEXT_EDGE);
        port_signal_to(&stand_in->replies, border->with_replies, index);
    }
}

void border_detach(struct border *border, struct sm *sm, struct port *outlet)
{
    struct stand_in *stand_in = &border->stand_ins[sm->index];
    sm->l1.network.to_network = outlet;
    stand_in->to_network->writer = &stand_in->clocked;
    sm->l1.replies.writer = NULL;
    network_connect_receiver(border->replies, stand_in->endpoint, &stand_in->replies);
    bitset_add(border->maybe_blocked, sm->index);
}

void border_attach(struct border *border, struct sm *sm)
{
    struct stand_in *stand_in = &border->stand_ins[sm->index];
    sm->l1.network.to_network = stand_in->to_network;
    stand_in->to_network->writer = &sm->clocked;
    stand_in->replies.writer = NULL;
    network_connect_receiver(border->replies, stand_in->endpoint, &sm->l1.replies);
    while (stand_in->replies.count)
        port_append(&sm->l1.replies, port_remove_first(&stand_in->replies));
}

/* Moves the replies that an SM can see in the order's cycle to the order. */
static void pass_replies(struct border *border, size_t sm, struct partition *partition, uint32_t *count)
{
    struct port *port = &border->stand_ins[sm].replies;
    while (port->count && port->first->ready_cycle <= partition->order->cycle) {
        partition->replies[*count] = (struct memory_request *)port_remove_first(port);
        ++*count;
    }
    if (!port->count)
        bitset_remove(border->with_replies, sm);
}

void border_fill_order(struct border *border, struct partition *partition)
{
    struct order *order = partition->order;
    uint32_t reply_count = 0;
    for (size_t word = 0; word < border->domain->words; word++) {
        uint64_t members = partition->members[word];
        FOR_EACH_BIT(bit, border->with_replies[word] & members)
            pass_replies(border, 64 * word + bit, partition, &reply_count);
        FOR_EACH_BIT(bit, border->maybe_blocked[word] & members)
            if (!port_looks_full(border->stand_ins[64 * word + bit].to_network, order->now_ps))
                border->maybe_blocked[word] &= ~bit_at(bit);
        order_set_word(&partition->order_words[word].blocked, border->maybe_blocked[word] & members);
    }
    order->reply_count = reply_count;
}

static void send_request(struct border *border, struct memory_request *request)
{
    size_t sm = request->access.origin.sm;
    struct stand_in *stand_in = &border->stand_ins[sm];
    port_put(stand_in->to_network, &stand_in->clocked, &request->item);
    if (stand_in->to_network->count == stand_in->to_network->capacity)
        bitset_add(border->maybe_blocked, sm);
}

void border_send(struct border *border, const struct partition *partition)
{
    const struct report *report = partition->report;
    for (uint32_t i = 0; i < report->request_count; i++)
        request_host_prefetch(partition->requests[i]);
    for (uint32_t i = 0; i < report->request_count; i++)
        send_request(border, partition->requests[i]);
}

/* Has a stand-in woken just when port_has_room would have had its SM, at the first edge that sees room. */
static void await_room(struct stand_in *stand_in, uint64_t next_edge_ps)
{
    struct port *port = stand_in->to_network;
    const struct clock_domain *domain = stand_in->clocked.domain;
    if (port->count == port->capacity) {
        port->writer_awaits_room = true;
        return;
    }
    bool is_seen_next = !port_looks_full(port, next_edge_ps);
    clocked_mark(&stand_in->clocked, domain->cycle + (is_seen_next ? 1 : 2));
}

void border_await_room(struct border *border, const struct partition *partition, uint64_t next_edge_ps)
{
    for (size_t word = 0; word < border->domain->words; word++)
        FOR_EACH_BIT(bit, partition->report->words[word].awaiting_room)
            await_room(&border->stand_ins[64 * word + bit], next_edge_ps);
}
