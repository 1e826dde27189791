/* A router, and the terminals through which its endpoints reach it. A virtual channel is numbered port × vcs + vc. */
#pragma once

#include "base/clocked/delay_line.h"
#include "base/host/cache_hints.h"
#include "noc/network.h"
#include "noc/router/steps.h"

/* A flit is its packet and a tag, which holds its virtual channel, this mark, and above that its number in the packet.
 */
enum { FLIT_IS_TAIL = 1 << 8, FLIT_VC_MASK = FLIT_IS_TAIL - 1, FLIT_NUMBER_SHIFT = 9 };

/* What channels end at: a router, or the far half of a long link. */
struct station {
    struct clocked clocked;
    struct delay_line flits_in, credits_in;
};

struct flit {
    struct packet *packet;
    uint32_t tag;
};

/* A port's queues are interleaved, so that their first places, which are the most used, lie together. */
struct flit_queue {
    struct flit *flits;
    uint16_t head, count, capacity, stride;
};

struct input_vc {
    struct flit_queue buffer;
    bool is_busy; /* with the packet at its head, from routing until the tail leaves */
    bool has_output_vc;
    bool has_choice; /* of routes, which it makes anew until it has an output channel */
    uint8_t vc, output_vc;
    uint8_t switch_lane; /* which of the port's switch inputs it feeds */
    uint16_t port, output_port;
    uint32_t allowed_vcs;
};

/* One end of a pair of channels: flits leave for the peer, and so do credits for the flits that came from it. */
struct router_port {
    struct station *peer;
    uint64_t flits_out;
    uint32_t peer_slot;
    uint32_t free_vcs; /* downstream channels that no packet holds */
    uint8_t last_granted_vc;
    uint8_t switch_lane;      /* which of an output's switch outputs this input reaches */
    struct flit_queue output; /* past the switch, which may be faster than the link */
};

struct terminal {
    struct port entrance, *exit;
    struct packet *sending;
    uint64_t flits_in;
    uint32_t flits_sent, vc, packets_sent;
    struct flit_queue arrived; /* tails whose packets wait for room in `exit` */
};

struct router {
    struct station station; /* slot p is port p, and the slots after the ports are the terminals */
    const struct network_plan *plan;
    uint32_t index, port_count, terminal_count, vcs;
    struct router_port *ports;
    struct input_vc *inputs;
    struct terminal *terminals;
    uint16_t *credits;  /* by slot, and then by downstream channel */
    bool outruns_links; /* its switch does, so its outputs have queues */

    /* The stages, whose entries are written with the step at which they end (steps.h). The first two have a slot for
     * each input channel, and the last for each switch output. */
    struct delay_line routing, vc_allocation, crossing;

    struct allocator vc_allocator, switch_allocator, speculative_allocator;
    struct allocation_request *requests, *guesses;
    size_t guess_count;
    /* Sets, so that a tick visits only what has work. */
    size_t vc_words, port_words;
    uint64_t *wants_vc, *wants_switch, *has_output, *terminal_sends, *terminal_delivers;
};

void router_take_credits(struct router *router, uint64_t cycle);
void router_tick(struct clocked *clocked, uint64_t cycle);

/* build.c: whether an idle network has every buffer empty, every channel free and every credit back. */
bool input_queued_is_at_rest(const struct network *network);

/* long_link.c: puts a delay between two ports. */
void lengthen_link(const struct network *network, struct router_port *a, struct router_port *b, uint32_t extra_cycles);

/* terminal.c */
void terminal_receive(struct router *router, uint32_t terminal, struct flit flit, uint64_t cycle);
/* Returns whether any has more to send. */
bool terminals_step(struct router *router, uint64_t cycle);

static inline uint16_t *credits_of(const struct router *router, uint32_t slot)
{
    return &router->credits[(size_t)slot * router->vcs];
}

static inline struct flit *flit_at(const struct flit_queue *queue, size_t place)
{
    return &queue->flits[place * queue->stride];
}

static inline void flit_push(struct flit_queue *queue, struct flit flit)
{
    unsigned tail = queue->head + queue->count++;
    *flit_at(queue, tail < queue->capacity ? tail : tail - queue->capacity) = flit;
}

static inline struct flit flit_pop(struct flit_queue *queue)
{
    struct flit flit = *flit_at(queue, queue->head);
    queue->count--;
    queue->head = (uint16_t)either((queue->count > 0) & (queue->head + 1 < queue->capacity), queue->head + 1, 0);
    return flit;
}

static inline void send_flit(struct station *to, uint32_t slot, struct flit flit, uint64_t cycle)
{
    clocked_wake_at(&to->clocked, delay_line_write(&to->flits_in, cycle, slot, flit.packet, flit.tag));
}

/* A credit wakes nobody: a router that waits for one is awake. */
static inline void send_credit(struct station *to, uint32_t slot, uint32_t vc, uint64_t cycle)
{
    delay_line_write(&to->credits_in, cycle, slot, NULL, vc);
}
