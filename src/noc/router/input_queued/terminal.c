/* A terminal cuts an endpoint's packets into flits, one a cycle, and hands it those that arrive whole. Terminal t is at
 * the other end of its router's port t. */
#include "noc/router/input_queued/input_queued.h"

void terminal_receive(struct router *router, uint32_t index, struct flit flit, uint64_t cycle)
{
    flit.packet->flits_in_order += flit.tag >> FLIT_NUMBER_SHIFT == flit.packet->flits_in_order;
    if (!(flit.tag & FLIT_IS_TAIL)) {
        send_credit(&router->station, index, flit.tag & FLIT_VC_MASK, cycle);
        return;
    }
    flit_push(&router->terminals[index].arrived, flit);
    port_host_prefetch(router->terminals[index].exit);
    bitset_add(router->terminal_delivers, index);
}

/* A tail's credit is held until its packet is taken, which is how a slow endpoint holds the network back. */
static void deliver(struct router *router, uint32_t index, uint64_t cycle)
{
    struct terminal *terminal = &router->terminals[index];
    while (terminal->arrived.count && port_has_room(terminal->exit, &router->station.clocked)) {
        struct flit tail = flit_pop(&terminal->arrived);
        tail.packet->latency_cycles = (uint32_t)(cycle - tail.packet->injected_cycle);
        port_put(terminal->exit, &router->station.clocked, &tail.packet->item);
        send_credit(&router->station, index, tail.tag & FLIT_VC_MASK, cycle);
    }
    if (!terminal->arrived.count)
        bitset_remove(router->terminal_delivers, index);
}

static void begin_sending(struct router *router, uint32_t index, uint64_t cycle)
{
    struct terminal *terminal = &router->terminals[index];
    for (uint32_t tried = 0, vc = terminal->vc; tried < router->vcs && port_peek(&terminal->entrance); tried++) {
        vc = vc + 1 < router->vcs ? vc + 1 : 0;
        if (!credits_of(router, router->port_count + index)[vc])
            continue;
        terminal->vc = vc;
        terminal->flits_sent = 0;
        terminal->sending = port_take(&terminal->entrance);
        terminal->flits_in += terminal->sending->flits;
        packet_begin(terminal->sending, (struct place){router->index, index}, terminal->packets_sent++, cycle);
        return;
    }
}

/* Returns whether it has more to send. */
static bool inject(struct router *router, uint32_t index, uint64_t cycle)
{
    struct terminal *terminal = &router->terminals[index];
    if (!terminal->sending)
        begin_sending(router, index, cycle);
    uint16_t *credits = &credits_of(router, router->port_count + index)[terminal->vc];
    if (terminal->sending && *credits) {
        uint32_t tag = terminal->flits_sent << FLIT_NUMBER_SHIFT | terminal->vc;
        bool is_tail = ++terminal->flits_sent == terminal->sending->flits;
        --*credits;
        send_flit(&router->station, index, (struct flit){terminal->sending, tag | (is_tail ? FLIT_IS_TAIL : 0)}, cycle);
        terminal->sending = is_tail ? NULL : terminal->sending;
    }
    if (terminal->sending || terminal->entrance.count)
        return true;
    bitset_remove(router->terminal_sends, index);
    return false;
}

bool terminals_step(struct router *router, uint64_t cycle)
{
    bool busy = false;
    FOR_EACH_MEMBER(index, router->terminal_delivers, router->port_words)
        deliver(router, (uint32_t)index, cycle);
    FOR_EACH_MEMBER(index, router->terminal_sends, router->port_words)
        busy |= inject(router, (uint32_t)index, cycle);
    return busy;
}
