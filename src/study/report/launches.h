/* Reads stats.json's launches one at a time. A page cannot hold every key of every launch, so it gets sums for each
 * kernel, and a short row for each launch on the timeline. */
#pragma once

#include "base/list.h"
#include "study/report/gather.h"

/* The cycles in which one timed launch ran. */
struct span {
    json_t *sums; /* of its kernel */
    json_int_t start, end;
};

/* The caller sets the first four members, and zeroes the rest. */
struct launch_reader {
    const struct sm_config *sm;
    json_t *total;  /* as in the file; it gains the sums that ratios need */
    json_t *ranges; /* the file's NVTX ranges by name, which gain the same */
    bool keeps_timeline;
    json_t *kernels; /* the sums of each, by its name */
    struct packed_rows timeline;
    LIST(struct span) spans;
    bool is_out_of_memory;
};

/* Adds one launch to a struct launch_reader. It is the `take` of a streamed_array. */
void take_launch(void *launch_reader, json_t *launch);

/* Gives `run` its "kernels" and "timeline" after the last launch, and frees the rest. False if memory ran out. */
bool finish_launches(struct launch_reader *reader, json_t *run);
