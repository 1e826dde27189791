/* The border between the SMs and the networks, while a team runs the SMs on other host threads. Each SM then has a
 * stand-in on the leader's thread, which uses the networks' ports in its place and is woken in its place. The networks
 * cannot tell the difference. Only the leader calls these functions. */
#pragma once

#include "gpu/team/partition.h"

struct stand_in {
    STARTS_HOST_LINE struct clocked clocked; /* with its SM's index, in the SMs' own domain */
    struct port *to_network;
    uint32_t endpoint;
    struct port replies;
};

struct border {
    struct sm_array *sms;
    struct network *replies;
    struct clock_domain *domain;
    struct stand_in *stand_ins; /* by SM */
    uint64_t *with_replies;     /* the set of stand-ins that hold some */
    uint64_t *maybe_blocked;    /* those whose ports into the network have been full */
};

/* Finishes making a border whose `sms`, `replies` and `domain` are set. The SMs must be joined to the networks. */
void border_init(struct border *border, struct arena *arena);

/* Puts an SM's stand-in in its place, and has the SM send into `outlet`. */
void border_detach(struct border *border, struct sm *sm, struct port *outlet);

/* Joins an SM to the networks again, and gives it the replies that its stand-in still holds. */
void border_attach(struct border *border, struct sm *sm);

/* Completes a partition's order, whose time is set, with its SMs' replies and with those SMs that are blocked. The
 * networks must have had all their edges before that time. */
void border_fill_order(struct border *border, struct partition *partition);

/* Hands the network what a partition has reported at the stage `sent`, before the network's first edge after that
 * cycle. The cycle must be the latest of the SMs' own domain. */
void border_send(struct border *border, const struct partition *partition);

/* Sees to the waking of the SMs that a partition has reported as awaiting room, before the edge that follows that
 * cycle.
 */
void border_await_room(struct border *border, const struct partition *partition, uint64_t next_edge_ps);
