/* Which launches are timed, in a run that is. The others run functionally. */
#pragma once

#include "device/core/system.h"

struct selector {
    enum { SELECT_KERNEL, SELECT_LAUNCHES, SELECT_RANGE, SELECT_PROFILED } kind;
    const char *text, *pattern; /* as it was typed, and after its colon */
    uint64_t first, last;
};

/* A zeroed struct times everything. */
struct selection {
    uint64_t fast_forward; /* launches to run functionally first */
    bool samples;          /* of the launches that it chooses, some are timed and the rest projected */
    size_t count;
    struct selector selectors[64]; /* if there are any, one must match */
};

/* The text must outlive the selection. */
bool selection_add(struct selection *selection, const char *text, struct error *error);

/* A bit for each selector that matches a launch of a program's or a graph's. */
uint64_t selection_matches(const struct selection *selection, const struct kernel_launch *launch);

/* Adds to a system the hook client that decides which launches are timed: in a run that `is_timed`, those that the
 * selection picks, until a program switches the mode itself. Returns false when out of memory. */
bool selection_attach(struct system *system, const struct selection *selection, bool is_timed);
