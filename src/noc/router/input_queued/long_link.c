/* A link with extra latency. It is a model between two routers that only delays their flits and credits, both ways. */
#include "noc/router/input_queued/input_queued.h"

enum { LINK_ENDS = 2 };

struct long_link {
    struct channel_receiver receiver; /* with a slot for what each end sends */
    /* By that slot: where it goes next, which is the other end. */
    struct channel_receiver *destinations[LINK_ENDS];
    uint32_t destination_slots[LINK_ENDS];
    uint64_t credits_owed; /* flits that it has passed on, less the credits that have come back */
};

static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct long_link *link = (struct long_link *)clocked;
    for (struct delayed in; delay_line_read(&link->receiver.flits_in, cycle, &in);) {
        struct flit flit = {.packet = in.item, .tag = in.tag};
        send_flit(link->destinations[in.slot], link->destination_slots[in.slot], flit, cycle);
        link->credits_owed++;
    }
    for (struct delayed in; delay_line_read(&link->receiver.credits_in, cycle, &in);) {
        INVARIANT(link->credits_owed > 0);
        send_credit(link->destinations[in.slot], link->destination_slots[in.slot], in.tag, cycle);
        link->credits_owed--;
    }
    /* A credit wakes nobody, so the link stays awake while any is to come. */
    clocked_wake_at(clocked, link->credits_owed ? cycle + 1 : delay_line_next_cycle(&link->receiver.flits_in));
}

void lengthen_link(const struct router_array *array, struct router_port *a, struct router_port *b,
                   uint32_t extra_cycles)
{
    const struct noc_config *noc = array->plan->config;
    struct long_link *link = ARENA_NEW(array->arena, struct long_link, 1);
    *link = (struct long_link){.receiver.clocked = {.kind = "link", .tick = tick},
                               .destinations = {a->peer, b->peer},
                               .destination_slots = {a->peer_slot, b->peer_slot}};
    uint64_t most_credits = LINK_ENDS * noc->router.vcs * noc->router.vc_depth;
    delay_line_init(&link->receiver.flits_in, array->arena, LINK_ENDS, extra_cycles, 0);
    delay_line_init(&link->receiver.credits_in, array->arena, LINK_ENDS, extra_cycles, most_credits);
    clock_add(array->domain, array->arena, &link->receiver.clocked);
    a->peer = &link->receiver;
    a->peer_slot = 0;
    b->peer = &link->receiver;
    b->peer_slot = 1;
}
