/* Totals that keep up with a growing list of records, at the cost of the new records alone. */
#pragma once

#include "results/record.h"

/* Cycles in all of which a timed kernel ran. */
struct busy_span {
    uint64_t start, end;
};

/* A zeroed struct has counted no records. Its owner frees it with tally_clear. */
struct kernel_tally {
    struct totals totals; /* but for the idle slots, which tally_totals adds */
    uint64_t slots_per_cycle;
    LIST(struct busy_span) spans; /* on the heap; they lie apart, in order */
};

/* Counts the records at the end of a list that the tally has not counted yet. They must be completed, and in the order
 * of their ends. */
void tally_catch_up(struct kernel_tally *tally, const record_list *records);

/* The totals that a tally has come to. */
struct totals tally_totals(const struct kernel_tally *tally);

/* Frees a tally's memory, and leaves it having counted nothing. */
void tally_clear(struct kernel_tally *tally);

/* The totals of some completed records, which must be in the order of their ends. */
struct totals records_total(const record_list *records);

/* The rest of a list after its first records. The result shares the list's memory. */
record_list records_after(const record_list *records, size_t skipped);
