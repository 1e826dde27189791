/* The backlog holds a program's streams that have work, but no place among the busy ones.
 *
 * A program may have work in any number of streams, and the scheduler looks at every busy one each time that something
 * happens. So only a few hundred are busy at once, which is more than a GPU has hardware queues. The others wait here,
 * oldest work first. Work is queued behind older work only, so the busy streams can go on, unless a kernel or a host
 * callback waits for something by its own means. The system then widens the backlog, which adds places. */
#pragma once

#include "device/core/context.h"

/* Only backlog.c touches these fields. A zeroed struct is empty. */
struct backlog {
    struct stream *oldest; /* the root of a skew heap, ordered by each stream's first work */
    uint64_t taken_places; /* the program's streams that are busy */
    uint64_t added_places; /* by widening */
};

/* Takes one of the program's streams that has just been given work. */
void backlog_add(struct context *context, struct stream *stream);

/* Makes waiting streams busy while there are places. Returns whether it admitted any. */
bool backlog_admit(struct context *context);

/* Frees the place of one of the program's streams that has left the busy list. If it still has work, it waits here. */
void backlog_give_up_place(struct context *context, struct stream *stream);

/* Doubles the places if any stream waits, since the busy ones may be waiting for it. Returns whether it admitted any.
 */
bool backlog_widen(struct context *context);

/* Whether no stream waits in a backlog. */
static inline bool backlog_is_empty(const struct backlog *backlog)
{
    return !backlog->oldest;
}

/* Whether a stream that waits here has any work up to the `order`-th. */
bool backlog_has_work_up_to(const struct context *context, uint64_t order);
