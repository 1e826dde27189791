/* The sampler's policy: which launches of a group are timed, and when the others warm the L2.
 *
 * A group's first launch is timed, in case it is the only one. After that each launch earns the group some credit, and
 * a sample is due when the credit reaches 1. A sample should meet the L2 as a full run would. So while a group waits
 * for one, the launches that are not timed warm the L2, until one of the group's comes round to buffers that the L2 has
 * seen in use.
 *
 * The sampler owns the schedule. Functions that are given an arena take its escape when out of memory. */
#pragma once

#include "tools/sample/projection.h"

/* A group's outliers are the launches whose demands are like no sample's. One is known only once it has run, so the
 * schedule guesses when the next will come. */
struct outliers {
    const struct kernel_record *latest; /* null once a sample matches it */
    uint64_t latest_place, next_place;  /* among the group's launches, from 1 */
    uint64_t guesses;                   /* launches that were timed on such a guess */
    double uncertainty_cycles;          /* that they have added since a sample last matched one */
};

/* A group, with what the schedule knows of it. A zeroed struct has had no launch. */
struct scheduled_group {
    struct launch_group group;
    double credit;
    uint64_t launches;
    uint64_t latest;          /* the number of its latest launch */
    uint64_t longest_gap;     /* between the numbers of two of its launches */
    uint64_t warmed_launches; /* its launches since the L2 last missed one of any group */
    bool awaits_warming;      /* it is in the schedule's list of such groups */

    double all_cycles;                        /* of all its launches */
    double recent_cycles, recent_uncertainty; /* of its projections; the older ones count for less */
    struct outliers outliers;
};

/* What the schedule knows of the whole run. A zeroed struct has had no launch. */
struct sample_schedule {
    uint64_t launches;    /* which numbers them */
    uint64_t last_unseen; /* the latest launch that the L2 did not see, or 0 */
    uint64_t warm_until;  /* the launches before this number warm the L2, if they are not timed */
    bool has_projected;
    uint64_t instructions, timed_instructions, warmed_instructions;
    double cycles;
    LIST(struct scheduled_group *) awaiting_warming; /* some may have stopped wanting it */
};

/* Decides whether a launch that is about to start is timed. `group` is null for one that has to be. Sets the launch's
 * `group` and `caches`, and may set `is_warm`. */
bool schedule_decide_timing(struct sample_schedule *schedule, struct arena *arena, struct scheduled_group *group,
                            struct sampled_launch *launch);

/* Decides whether the latest launch, which is not timed, warms the L2. With `is_forced` it does. */
bool schedule_decide_warming(struct sample_schedule *schedule, bool is_forced);

/* Counts a launch that is over toward the run's totals. Call it before the next two functions. */
void schedule_count_launch(struct sample_schedule *schedule, const struct kernel_record *record, bool has_warmed);

/* Plans a group's next sample, when `sample` has just joined it. */
void schedule_note_sample(struct sample_schedule *schedule, struct arena *arena, struct scheduled_group *group,
                          const struct sampled_launch *sample);

/* Adds the cycles and the uncertainty of a launch that is over to those of its group. */
void schedule_note_result(const struct kernel_record *record);
