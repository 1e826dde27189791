/* All that the checker knows about one process. check.c makes it when the process's context opens, and keeps it in the
 * context's `hook_data`. */
#pragma once

#include "device/core/context.h"
#include "tools/check/common/findings.h"

struct checked_process {
    struct context *context;
    struct findings *findings; /* the run's, which all processes share */

    /* Each of these is private to the module that is named. */
    struct shadow *shadow;            /* shadow/shadow.h */
    struct variable_index *variables; /* shadow/objects.h */
    struct task_table *tasks;         /* streams/tasks.h */
    struct timeline *timeline;        /* streams/timeline.h */
    void *lifetimes;                  /* streams/lifetimes.h */

    uint64_t frees; /* counts its frees, so that a running kernel knows when to look its allocations up again */
    uint32_t reported_refusals; /* launches that the device has refused, of which the program has yet to tell */
};
