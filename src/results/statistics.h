/* The counters that each kernel launch collects.
 *
 * Each component declares its statistics in a .def file beside its code. A row there becomes a field of
 * `struct counters`, which the component adds to, and an entry of `counter_table`, from which the result files and the
 * manual are made: docs/internals/parameters-and-statistics.md. A launch's record owns its counters. */
#pragma once

#include "base/util.h"

struct hardware;

/* What became of a warp scheduler's slot, which is its chance to issue in one cycle. SLOT_idle is the last. */
enum __attribute__((packed)) slot_use {
#define SLOT_USE(name, ...) SLOT_##name,
#include "generated/declarations.def"
    SLOT_USES
};

struct counters {
#define STATISTIC(field, ...) uint64_t field;
#include "generated/declarations.def"
    uint64_t slots[SLOT_USES];
};

/* One STATISTIC or SLOT_USE row. */
struct counter_info {
    const char *name; /* its key in the results */
    size_t offset;    /* of its field in `struct counters` */
    const char *description;
    const char *nsight_metric; /* what Nsight Compute calls it; null if it has no such metric */
    bool is_functional;        /* launches that are not timed count it too */
    /* Set by ONLY_WITH(field): the offset in `struct hardware` of a policy without which it is not reported; or 0. */
    size_t policy_offset;
};

enum { COUNTER_COUNT = sizeof(struct counters) / sizeof(uint64_t) };

/* In the order of the results. The uses of slots come last. */
extern const struct counter_info counter_table[COUNTER_COUNT];

/* The entry of the table for a use of slots. */
static inline const struct counter_info *counter_of_slot_use(enum slot_use use)
{
    return &counter_table[COUNTER_COUNT - SLOT_USES + use];
}

/* Whether the results of a launch or a run, timed or not, on this hardware have the counter. */
bool counter_is_reported(const struct counter_info *info, const struct hardware *hardware, bool is_timed);

/* Reads the counter that an entry of the table stands for. */
uint64_t counter_value(const struct counters *counters, const struct counter_info *info);

/* Adds each of a part's counters to a total. */
void counters_add(struct counters *total, const struct counters *part);

/* What has been counted between two readings. */
struct counters counters_between(const struct counters *earlier, const struct counters *later);

/* Adds a timed sample's counters, scaled, for work that ran functionally: `work` times as much as the sample did, in
 * `time` times its cycles. It leaves alone the idle slots, and the counters that a functional run has too. */
void counters_add_scaled(struct counters *counters, const struct counters *sample, double work, double time);

/* Makes scaled counters add up again, as the manual says that those of adjoining levels do. Rounding upsets the sums,
 * and so do requests that were on their way at a reading. Each level is fitted to the one before it. */
void counters_balance(struct counters *counters);

/* The share of the slots that had a warp in which it waited for global memory, from 0 to 1. */
double counters_memory_share(const struct counters *counters);

/* Counts as idle what the other uses leave of so many slots. It is called once a launch's cycles are known. */
void counters_fill_slots(struct counters *counters, uint64_t slots);

/* Shrinks the waits among some scaled counters, if need be, so that they and the issues fit in so many slots. */
void counters_fit_slots(struct counters *counters, uint64_t slots);
