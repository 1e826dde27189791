/* Gives waiting CTAs to SMs that have room: at most one to each SM in a cycle, from the most urgent grid that fits. */
#pragma once

#include "gpu/sm/sm.h"

struct dispatcher {
    struct clocked clocked;
    struct sm_environment environment;
    struct sm *sms;
    struct grid *const *grids;
    uint64_t next_opening_cycle; /* of the grids that are still being set up */
    void *scheduler_state;
    size_t words;
    uint64_t *may_have_room, *unasked; /* sets of SMs */
    bool grids_changed;
    /* Called before a grid's first CTA starts, if no other grid has a CTA or a store under way. */
    void (*on_lone_start)(struct dispatcher *dispatcher, uint64_t cycle);
};

/* The environment's hardware and policies must be set. */
void dispatcher_init(struct dispatcher *dispatcher, struct arena *arena, struct sm *sms, struct grid *const *grids,
                     bool *grid_is_done);

/* Whether the SMs together could take the grid's next cluster now. */
bool dispatcher_has_room_for(const struct dispatcher *dispatcher, const struct grid *grid);
