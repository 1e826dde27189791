/* The dispatcher gives waiting CTAs to SMs that have room: at most one to each SM in a cycle, from the most urgent grid
 * that fits. It is on the SMs' clock, and does all its work in its commit, after theirs; so it may call them directly.
 */
#pragma once

#include "gpu/dispatch/scheduler/scheduler.h"
#include "gpu/sm/sm.h"

struct dispatcher {
    struct clocked clocked;
    struct sm_listener listener;
    struct sm_array *sms;
    struct grid *const *grids; /* the engine's list */
    bool *grid_is_done;        /* set in a cycle in which one of them is */
    const struct cta_scheduler *scheduler;
    void *scheduler_state;
    uint64_t next_opening_cycle; /* of the grids that are still being set up */
    bool grids_changed;          /* one has joined the list, or has been stopped */
    size_t words;                /* in a set of SMs */
    uint64_t *may_have_room;     /* the set of SMs that have not refused a CTA since they last changed */
    uint64_t *unasked;           /* those of them that have had no offer in this cycle */
    /* Called before a grid's first CTA starts, if no other grid has a CTA or a store under way. */
    void (*on_lone_start)(struct dispatcher *dispatcher, uint64_t cycle);
};

/* Finishes making a dispatcher whose `sms`, `grids`, `grid_is_done`, `scheduler` and `on_lone_start` are set, and adds
 * it to the SMs' clock domain, after them. */
void dispatcher_init(struct dispatcher *dispatcher, struct arena *arena, struct clock_domain *domain);

/* Tells the dispatcher, between cycles, that a grid has joined the list or has been stopped. */
void dispatcher_notice_grids(struct dispatcher *dispatcher, uint64_t now_ps);

/* Whether the SMs together could take the grid's next cluster now. */
bool dispatcher_has_room_for(const struct dispatcher *dispatcher, const struct grid *grid);
