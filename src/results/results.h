/* What a run has measured: a record for each kernel launch. */
#pragma once

#include "base/geometry.h"
#include "base/text.h"
#include "results/profile.h"
#include "results/run_status.h"
#include "results/statistics.h"

typedef LIST(const struct kernel_record *) record_list;

/* The NVTX ranges of one name. */
struct named_range {
    const char *name;
    record_list kernels;
};

struct range_set {
    struct named_range **items; /* outermost first, and each once */
    size_t count;
    struct text names; /* as they were given */
    uint32_t handle;   /* the device's */
};

struct totals {
    uint64_t kernels, timed_kernels, native_kernels, stand_ins;
    uint64_t verified_kernels, differing_kernels; /* the first includes the second */
    uint64_t cycles;                              /* in which any timed kernel ran, and those of the projected ones */
    uint64_t projected_kernels, error_cycles;
    int64_t revised_cycles; /* what later samples have added to the projections by which the device's clock went */
    struct counters counters;
    /* The work of the timed and the projected launches alone, which is what a ratio with the cycles must use. */
    uint64_t timed_warp_instructions, timed_thread_instructions, timed_ctas;
};

/* Cycles in all of which a timed kernel ran. */
struct busy_span {
    uint64_t start, end;
};

/* Totals that grow with a list of kernels, at the cost of the new ones alone. A zeroed struct has counted none. */
struct kernel_tally {
    struct totals totals;
    uint64_t slots_per_cycle;
    LIST(struct busy_span) spans; /* on the heap; they lie apart, in order */
};

/* The kernels that ended between two times. */
struct period {
    uint64_t start_ps, end_ps;
    struct totals totals;
};

struct kernel_record {
    const struct range_set *ranges; /* or null */
    const char *name;
    const struct kernel_record *parent; /* the kernel that launched it, or null */
    struct sampled_launch *sampled;     /* null unless sampling chose its mode */
    uint64_t position;                  /* among all the records */
    uint64_t index;                     /* among the completed, once results_number has run */
    struct extent grid, block;
    uint32_t context, stream;
    uint32_t registers, shared_bytes, ctas_per_sm, slots_per_cycle;
    uint32_t l1_bytes; /* what its carve-out of shared memory leaves of the L1 */
    bool is_timed, is_native;
    const char *why_not_native; /* null unless it was meant for the host's GPU, and ran on the CPU alone */
    enum { NOT_VERIFIED, VERIFIED_SAME, VERIFIED_DIFFERENT } verdict;
    bool used_jit;  /* some of it ran as compiled host code */
    bool completed; /* the others are left out of all results */
    uint64_t launch_cycle, start_cycle, end_cycle;
    struct counters counters;
};

/* A zeroed struct is empty. Records never move. */
struct results {
    struct arena arena;
    LIST(struct kernel_record *) records; /* in launch order */
    struct text_map names, ranges_by_name, range_sets;
    LIST(struct named_range *) ranges; /* in the order of their first use */
    LIST(struct kernel_profile *) profiles;
    uint64_t code_lines;  /* that they take together */
    record_list finished; /* the completed records, in the order of their ends */
    /* The same in launch order, and their totals. Both are up to date once results_number has run. */
    LIST(struct kernel_record *) numbered;
    struct kernel_tally whole;
    size_t finished_at_reset;            /* how many had, at the last reset */
    struct kernel_tally since_reset;     /* of the later ones, as far as the last dump */
    uint64_t revised_kernels;            /* how many that held when its projections were last all worked out */
    uint64_t start_ps, reset_ps, end_ps; /* a restored run starts late */
    LIST(struct period) dumps;
    void (*on_dump)(void *listener); /* or null; it is called before the program hears that its dump is done */
    void *dump_listener;
    uint64_t matched_selectors; /* a bit for each that chose a launch */
    bool is_sampled;
    bool ran_unprompted;    /* so the host's speed may have changed the timing */
    struct run_state state; /* what has gone wrong on the device */
};

/* Notes a fault, a deadlock or a refusal, with a format and its arguments, for the run's status. */
#define results_note(results, status, ...) run_state_note(&(results)->state, status, __VA_ARGS__)

/* These give null, or false, when out of memory. */
struct kernel_record *results_add(struct results *results, struct text name);
struct kernel_profile *results_add_profile(struct results *results, const struct kernel *kernel);
/* That profile, or a twin of it, for one launch to count in until it calls profile_give_back. */
struct kernel_profile *results_lend_profile(struct results *results, struct kernel_profile *profile);
const char *results_keep_text(struct results *results, struct text text);
/* From names, each with its NUL. */
struct range_set *results_name_ranges(struct results *results, struct text names);
bool results_complete(struct results *results, const struct kernel_record *record);
bool results_dump(struct results *results);

/* Starts the statistics of the dumps afresh. */
void results_reset(struct results *results);
/* Gives the newly completed records their indices, and adds them to the totals. */
void results_number(struct results *results);
void results_free(struct results *results);

/* The completed kernel with that index, or null. */
const struct kernel_record *results_find(const struct results *results, uint64_t index);

/* The library whose kernel one of Heddle's own stands in for, or null. */
const char *record_stands_in_for(const struct kernel_record *record);

/* The totals of the whole run, once results_number has run. */
struct totals results_total(const struct results *results);
/* The totals of some completed records, which must be in the order of their ends. */
struct totals records_total(const record_list *records);
/* The totals that a tally has come to. */
struct totals tally_totals(const struct kernel_tally *tally);
/* The period from the last reset until now, once results_number has run. */
struct period results_since_reset(const struct results *results);
