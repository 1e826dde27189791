/* What the device asks of an engine, which is whatever runs grids. An engine is never told to run a kernel to its end:
 * it is given grids, and is advanced through time in slices. The time is the system's, so each call that needs it is
 * given it. An engine embeds this struct in its own, and the device that adopts it destroys it. */
#pragma once

#include "device/engine/grid.h"

struct engine {
    /* Called when the engine, which has no grids, becomes the one that runs. It brings any clocks of its own up to
     * `now_ps`. May be null. */
    void (*activate)(struct engine *engine, uint64_t now_ps);

    /* Called when a grid has joined `grids`, and again if that grid is stopped, or is given more CTAs. An engine of
     * nominal time resumes the grid's preempted CTAs. May be null. */
    void (*submit)(struct engine *engine, struct grid *grid, uint64_t now_ps);

    /* Runs from `now_ps` until `limit_ps`, until a grid is done, or for some tens of the host's milliseconds. Returns
     * the time that it has reached. */
    uint64_t (*advance)(struct engine *engine, uint64_t now_ps, uint64_t limit_ps);

    /* Called during `advance` when a kernel has queued work, so that `advance` returns soon. May be null. */
    void (*interrupt)(struct engine *engine);

    /* Whether one of the grid's waiting CTAs could start now. The search for deadlocks asks. */
    bool (*has_room_for)(const struct engine *engine, const struct grid *grid);

    /* Frees the engine. Grids that it still has are freed later, by the device. */
    void (*destroy)(struct engine *engine);

    size_t grid_state_bytes; /* how much each grid's `engine_state` points to */
    bool counts_cycles;      /* its time is the hardware's, cycle by cycle; that of other engines is nominal */
    bool is_external;        /* it runs one grid at a time, and not with Heddle's executor */
    const char *failure;     /* set by the engine when it cannot go on, which ends the run; else null */

    /* Only the device changes these. */
    struct grid *grids;  /* those that are running: most urgent first, then oldest first */
    struct engine *next; /* among the device's engines */
};

/* Whether an engine has no grids, so that the device may exchange it for another. */
static inline bool engine_is_drained(const struct engine *engine)
{
    return !engine->grids;
}
