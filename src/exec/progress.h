/* Spinning and deadlock, judged from the executor's own state and never from time.
 *
 * A warp's run is cut into laps: 1024 backward branches, or a few polls that saw nothing new. A lap that looks like
 * waiting makes the running path, and then the CTA, give way. Deadlock takes proof: during one watch, nothing changed
 * memory, and every warp either never moved or came back to a state that it had been in. */
#pragma once

#include "exec/warp.h"

void warp_note_poll(struct warp *warp, const struct op *op, const uint8_t *place, uint32_t value);

static inline void warp_note_store(struct warp *warp, enum space space)
{
    warp->progress.changed_something = true;
    warp->progress.idle_clock_reads = 0;
    if (space != SPACE_LOCAL && space != SPACE_PARAM)
        warp->progress.stale_polls = 0;
}

/* From the most hopeful to the least; several CTAs have the verdict of the most hopeful. */
enum verdict { VERDICT_MOVING, VERDICT_UNSURE, VERDICT_WAITS_FOR_HOST, VERDICT_STUCK };

void cta_begin_watch(struct cta *cta);
enum verdict cta_verdict(const struct cta *cta);
