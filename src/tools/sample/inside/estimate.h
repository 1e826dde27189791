/* The account of a launch that is timed in part: its windows' cycles, the steady rates that they found, and the
 * segments that ran functionally. From those it projects the launch's cycles and counters, and their error.
 *
 * A segment runs at the rate of the samples whose demands are most like its own, corrected for the difference. */
#pragma once

#include "base/list.h"
#include "tools/sample/inside/drain.h"
#include "tools/sample/inside/window.h"

/* The steady rate that one window found. */
struct rate_sample {
    uint64_t place; /* the CTAs that had started when it ended */
    struct reading span;
    double instruction_cycles, unsteadiness; /* see struct steady_span */
    uint32_t ctas_per_sm;
    bool is_of_whole_ctas; /* else it saw only the start of long ones */
    /* The demands of its CTAs from start to end, once they are known. */
    struct launch_demands cta_demands;
};

/* CTAs, or the rest of some, that ran functionally. */
struct segment {
    uint64_t place; /* the CTAs that had started when it was half done */
    double instructions;
    double longest_warp_instructions;
    struct launch_demands demands;
    double timed_cycles_before; /* of all the windows that came before it */
};

/* A zeroed struct is empty. Its owner fills it in, and frees the lists, which are on the heap. */
struct launch_account {
    LIST(struct rate_sample) samples;
    LIST(struct segment) segments;
    double timed_cycles;
    uint64_t timed_instructions;
    double ramp_cycles;        /* what the first window lost before it came to its steady rate */
    bool has_timed_tail;       /* the launch's last CTAs were timed to their end */
    struct sm_sharing sharing; /* if not, the end is worked out from this */
};

struct segment_projection {
    const struct rate_sample *sample; /* the one that counts most */
    double cycles, uncertainty_cycles;
    double novelty; /* the share of its cycles that is uncertain because no sample's CTAs have its demands */
};

struct launch_estimate {
    double cycles, error_cycles; /* from its first CTA on */
    uint64_t measured_warp_instructions;
    uint64_t longest_warp_instructions; /* of the segments */
    struct counters untimed_counters;   /* what the timing model would have counted in the segments */
};

/* Projects one segment from the samples that an account has by now, of which there must be one. */
struct segment_projection account_project_segment(const struct launch_account *account, const struct segment *segment);

/* The share by which a sample may misjudge work that has other demands. */
double sample_mismatch(const struct rate_sample *sample, const struct launch_demands *demands);

/* Projects the whole launch of a grid that has run to its end. */
struct launch_estimate account_estimate(const struct launch_account *account, const struct grid *grid);
