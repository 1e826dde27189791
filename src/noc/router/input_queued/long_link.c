/* A station that only delays flits and credits, both ways. Slot 0 takes what one end sends, and slot 1 the other. */
#include "noc/router/input_queued/input_queued.h"

struct long_link {
    struct station station;
    struct station *ends[2]; /* where what comes in each slot goes */
    uint32_t end_slots[2];
    uint64_t credits_owed;
};

/* Credits wake nobody, so it stays awake while any is to come. */
static void tick(struct clocked *clocked, uint64_t cycle)
{
    struct long_link *link = (struct long_link *)clocked;
    struct delayed in;
    for (; delay_line_read(&link->station.flits_in, cycle, &in); link->credits_owed++)
        send_flit(link->ends[in.slot], link->end_slots[in.slot], (struct flit){in.item, in.tag}, cycle);
    for (; delay_line_read(&link->station.credits_in, cycle, &in); link->credits_owed--)
        send_credit(link->ends[in.slot], link->end_slots[in.slot], in.tag, cycle);
    clocked_wake_at(clocked, link->credits_owed ? cycle + 1 : delay_line_next_cycle(&link->station.flits_in));
}

void lengthen_link(const struct network *network, struct router_port *a, struct router_port *b, uint32_t extra_cycles)
{
    const struct noc_config *noc = network->plan->config;
    struct long_link *link = ARENA_NEW(network->arena, struct long_link, 1);
    *link = (struct long_link){{{"link", tick}}, {a->peer, b->peer}, {a->peer_slot, b->peer_slot}};
    delay_line_init(&link->station.flits_in, network->arena, 2, extra_cycles, 0);
    delay_line_init(&link->station.credits_in, network->arena, 2, extra_cycles,
                    2 * noc->router.vcs * noc->router.vc_depth);
    clock_add(network->domain, network->arena, &link->station.clocked);
    a->peer = b->peer = &link->station;
    a->peer_slot = 0;
    b->peer_slot = 1;
}
