/* Which launches are timed, in a run that is. The others run functionally. */
#pragma once

#include "results/results.h"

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

/* A bit for each selector that matches. `number` counts the program's launches from 1. */
uint64_t selection_matches(const struct selection *selection, const struct kernel_record *record, uint64_t number,
                           bool is_profiled);
