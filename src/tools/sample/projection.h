/* Projects the cycles of a launch that ran functionally from those of like launches that were timed, which are called
 * samples, and says how far off the projection may be. The sampler's arena owns all that is here.
 * docs/guides/sampling.md has the method.
 *
 * The error of a projection has two parts. Its uncertainty comes from the ways in which a launch is known to differ
 * from its sample; uncertainties may all err one way, so they add up. Scatter is the variation among launches that look
 * the same; it is random, so it averages out. */
#pragma once

#include "results/results.h"
#include "tools/sample/demands/demands.h"

/* Launches that are expected to be alike, as far as can be told before they run. */
struct launch_group {
    LIST(struct sampled_launch *) samples; /* those that were timed with the GPU to themselves, in order */
    size_t warm_samples;                   /* how many of them have `is_warm` */
    double squared_residuals;              /* of those, against what the earlier samples predicted for them */
    bool has_mixed_arguments;
    bool is_long;    /* its latest sample was timed only in part, so earlier launches matter little to its caches */
    bool is_erratic; /* launches that look the same may take very different times */
};

struct projection {
    struct sampled_launch *sample;
    double cycles;
    double uncertainty_cycles;
    double demand_uncertainty_cycles; /* the part of the uncertainty that comes from different demands */
    double dissimilarity;             /* the uncertainty as a share, without what is the same for all samples */
};

/* How the caches that a launch finds compare with those that it would find in a full run. */
enum cache_state {
    CACHES_EXACT,  /* every earlier launch was timed */
    CACHES_WARMED, /* the launches that matter to it were timed, or warmed the L2 */
    CACHES_STALE,
};

/* What sampling adds to a kernel's record. */
struct sampled_launch {
    /* Known when it starts. */
    const struct kernel_record *record;
    struct launch_group *group;          /* null if it had to be timed */
    struct repeated_launch *repetitions; /* see kernel_history.h; null if its kernel depends on its data */
    uint64_t number;                     /* among the sampled launches, in the order of their starts, from 1 */
    uint32_t gpu_schedulers;             /* all of the GPU's warp schedulers */
    uint32_t used_schedulers;            /* those that get one of its warps */
    double code_residence;               /* the share of its SMs that would hold its code in a full run */
    bool code_fits;                      /* the instruction cache holds its code, with that of all other kernels */
    bool is_warm;                        /* its buffers have been used before, and the L2 has seen every launch since */
    enum cache_state caches;
    bool is_metered; /* the demand meter watches it */

    /* Known when it has run. */
    uint64_t longest_warp_instructions;
    uint64_t set_up_cycles;
    struct launch_demands demands;
    double own_cycles, own_error_cycles;     /* as projected from its own timed parts, if it has only those */
    const struct counters *untimed_counters; /* projected for its other parts, and in the end added to its record's */
    bool was_overlapped;                     /* in a full run, it might have shared the GPU with the next launch */

    /* Private to projection.c. */
    struct projection projection; /* as it was last worked out */
    size_t projection_samples;    /* the samples that its group had then */
    double stands_for_cycles;     /* of a sample, while a total is made: the cycles that are projected from it */
};

/* How the results read a record that has a `struct sampled_launch`. */
extern const struct projector sampling_projector;

/* Whether two samples did the same work, on as many sectors and banks, in about the same time. */
bool samples_agree(const struct sampled_launch *a, const struct sampled_launch *b);

/* Adds a timed launch that is over to a group's samples. Takes the arena's escape when out of memory. */
void group_add_sample(struct launch_group *group, struct arena *arena, struct sampled_launch *sample);

/* The error, as a share, that scatter among a group's samples leaves in the sum of many of its launches. */
double group_scatter(const struct launch_group *group);

/* The projection of a record for which `record_is_projected`, from all the samples that its group has by now. */
struct projection record_projection(const struct kernel_record *record);
