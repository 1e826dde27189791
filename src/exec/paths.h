/* Divergence. One path of a warp runs; the others are ready, or wait at a join, a collective instruction or a barrier.
 *
 * Paths meet again at the post-dominator of the branch that parted them. That is only a preference: when nothing else
 * can run, or the running path spins, lanes that wait at a join go on without the rest. So every thread makes
 * progress, as on Volta and later. The functions here only record; `paths_settle` acts on it after the operation. */
#pragma once

#include "exec/warp.h"

/* The lanes of one path all belong to the same joins, which are listed outermost first. */
static inline struct join *paths_innermost_join(struct warp *warp, uint32_t lanes)
{
    for (unsigned i = warp->join_count; i-- > 0;)
        if (warp->joins[i].members & lanes)
            return &warp->joins[i];
    return NULL;
}

/* The active lanes are about to part, and should meet at operation `join` of the current frame. */
void paths_expect_join(struct warp *warp, uint32_t join);

/* These take lanes off the running path. */
void paths_divert(struct warp *warp, uint32_t lanes, const struct op *target, uint32_t frame);
void paths_wait(struct warp *warp, const struct op *op, uint32_t lanes, enum wait wait, uint32_t barrier);
void paths_exit(struct warp *warp, uint32_t lanes);

/* The lanes will never reach a join in `frame` or a deeper one. */
void paths_leave_joins(struct warp *warp, uint32_t lanes, uint32_t frame);

/* Lets every path that waits at a barrier go on, after storing the barrier's reduction for those that asked. */
void paths_pass_barrier(struct warp *warp, uint32_t ayes, uint32_t voters);
/* The same, and settles the warp too, if it is one path and asked for no reduction. If not, does nothing. */
bool paths_pass_barrier_together(struct warp *warp);

/* barrier.c */
void barrier_arrive(struct warp *warp, unsigned barrier, bool waits);
void barrier_note_exit(struct warp *warp);

/* progress.c */
enum { LAP_LOOPS = 1024, SPIN_POLLS = 4 };

/* Returns whether the running path should give way. */
bool progress_end_lap(struct warp *warp);

/* The running path will try an operation again, once others have had a turn. The attempt counts for no instruction. */
void warp_retry(struct warp *warp, const struct op *op);

static inline void warp_note_loop(struct warp *warp)
{
    if (++warp->progress.loops < LAP_LOOPS && warp->progress.stale_polls < SPIN_POLLS)
        return;
    warp->progress.lap_due = true;
    warp->stop_at = warp->next;
}
