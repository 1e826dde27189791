/* Spinning and deadlock, judged from the executor's own state and never from time.
 *
 * A warp's run is cut into laps. A lap ends after LAP_LOOPS backward branches, or after SPIN_POLLS polls that saw
 * nothing new. A lap that looks like waiting makes the running path, and then the CTA, give way to others.
 *
 * Deadlock takes proof, which the device gathers by watching every CTA for a while. The kernels are stuck if, during
 * one watch, nothing changed memory, and every warp either never moved or came back to a state that it had been in. */
#pragma once

#include "exec/warp.h"

enum { LAP_LOOPS = 1024, SPIN_POLLS = 4 };

/* Notes a read that another thread's write is meant to reach: a volatile load, or an atomic. */
void warp_note_poll(struct warp *warp, const struct op *op, const uint8_t *place, uint32_t value);

/* Notes a store that changed memory, after which the warp's polls may see something new. */
static inline void warp_note_store(struct warp *warp, enum space space)
{
    warp->progress.changed_something = true;
    warp->progress.idle_clock_reads = 0;
    if (space != SPACE_LOCAL && space != SPACE_PARAM)
        warp->progress.stale_polls = 0;
}

/* Whether the warp's next backward branch will end its lap. */
static inline bool warp_loop_ends_lap(const struct warp *warp)
{
    return warp->progress.loops + 1 >= LAP_LOOPS || warp->progress.stale_polls >= SPIN_POLLS;
}

/* Notes a backward branch, which may end the lap. */
static inline void warp_note_loop(struct warp *warp)
{
    bool ends_lap = warp_loop_ends_lap(warp);
    warp->progress.loops++;
    if (!ends_lap)
        return;
    warp->progress.lap_due = true;
    warp->stop_at = warp->next;
}

/* Makes the running path try an operation again, once others have had a turn. The attempt counts for no instruction. */
void warp_retry(struct warp *warp, const struct op *op);

/* Ends the lap, and with it the warp's turn. Returns whether the running path should give way to the warp's others. */
bool progress_end_lap(struct warp *warp);

/* What a watch has shown, from the most hopeful to the least. */
enum verdict {
    VERDICT_MOVING,
    VERDICT_UNSURE,         /* nothing has changed memory, but a warp has yet to repeat itself */
    VERDICT_WAITS_FOR_HOST, /* only the program's own write could release it */
    VERDICT_STUCK,
};

/* The verdict on two things together, which is the more hopeful of theirs. */
static inline enum verdict verdict_on_both(enum verdict a, enum verdict b)
{
    return MIN(a, b);
}

/* Begins a watch: forgets what the CTA's warps have done so far. */
void cta_begin_watch(struct cta *cta);

/* Judges what the CTA has done since its watch began. */
enum verdict cta_verdict(const struct cta *cta);
