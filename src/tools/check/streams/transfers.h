/* Checks copies and fills: for races with kernels and with each other, for their allocations' lifetimes, and for a
 * source that nothing has written. A kernel's race with an earlier transfer is for accesses/places.c. */
#pragma once

#include "tools/check/shadow/transfer_log.h"
#include "tools/check/streams/timeline.h"

/* Whether a logged transfer does not come before some work. */
static inline bool logged_transfer_is_concurrent(const struct logged_transfer *entry, const struct checked_work *work)
{
    return entry->serial > work->clock.serials[entry->chain];
}

/* For a stream whose first work is a copy or a fill that is about to move its data. Saves what that will overwrite, if
 * it will matter whether anything has changed. */
void transfer_check_before(struct checked_process *process, const struct stream *stream);

/* For a stream whose first work is a copy or a fill that has moved its data. Checks it, and logs it in the shadow. */
void transfer_check_after(struct checked_process *process, const struct stream *stream);
