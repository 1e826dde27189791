/* The scheduler moves the work at the head of each busy stream through its life: it waits for its turn, and then for
 * its time; it is performed; and it waits for any children. */
#pragma once

#include "device/core/context.h"

/* Does all that a context's streams can do at the present time, and lowers `*next_ps` to when they can do more. Returns
 * whether anything changed, in which case another call may do more. */
bool scheduler_advance(struct context *context, uint64_t *next_ps);

/* Frees all the work of a context that is being freed. No engine may hold its grids. */
void scheduler_abandon_work(struct context *context);
