/* The cycles of a launch that ran functionally, from those of like launches that were timed, and how far off they may
 * be. sampling.c chooses the launches, and owns what is here; docs/guides/sampling.md has the method. */
#pragma once

#include "results/results.h"
#include "tools/sample/signature.h"

/* Launches that are expected to be alike, as far as can be told before they run. */
struct launch_group {
    LIST(struct sampled_launch *) samples; /* those that were timed alone, in order */
    size_t typical_samples;
    double squared_surprises; /* of those, against what the earlier ones foretold */
    bool has_mixed_arguments;
    bool is_irregular; /* the same work may take other times */
};

struct projection {
    struct sampled_launch *sample;
    double cycles;
    double doubt_cycles;           /* for how the launch differs from its sample */
    double signature_doubt_cycles; /* the part of that which is for their signatures */
    double unlikeness;             /* that as a share, without what is the same for all samples */
};

/* What sampling adds to a kernel's record. */
struct sampled_launch {
    const struct kernel_record *record;
    struct launch_group *group; /* null if it had to be timed */
    uint64_t number;            /* in the order of their starts */
    uint64_t longest_warp_instructions;
    uint64_t set_up_cycles;
    struct probe *probe;            /* the sampler's */
    struct regular_launch *regular; /* null if its kernel depends on its data */
    struct launch_signature signature;
    uint32_t gpu_schedulers, own_schedulers; /* the second are those that it gives a warp */
    double code_residence;                   /* the share of its SMs that hold its code, in a full run */
    bool code_fits;                          /* the instruction cache, with that of all other kernels */
    bool is_typical;                         /* its buffers had been used before, and the L2 had seen all since */
    enum { CACHES_TRUE, CACHES_WARMED, CACHES_STALE } caches; /* as it found them */
    bool was_overlapped;
    bool is_watched; /* by the probe */

    struct projection projection; /* as it was worked out */
    size_t projection_samples;    /* from so many */
    double stands_for_cycles;     /* scratch, for a total */
};

/* Whether two timed launches did the same work, on as many sectors and banks, in about the same time. */
bool samples_agree(const struct sampled_launch *a, const struct sampled_launch *b);
/* Takes the arena's escape when out of memory. */
void group_add_sample(struct launch_group *group, struct arena *arena, struct sampled_launch *sample);
/* The error, as a share, that scatter among its samples leaves in the sum of many launches. */
double group_scatter(const struct launch_group *group);

/* With all the samples that its group has by now. */
struct projection record_projection(const struct kernel_record *record);

/* What the results ask about projected launches. The sampler attaches it to each record that it decides on. */
extern const struct projector sampling_projector;
