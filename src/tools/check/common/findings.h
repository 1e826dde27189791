/* The errors and warnings of a run. Each is reported once, however many threads and launches repeat it. A finding is
 * known by a digest of what makes it the same as another, such as its kind and its line of source. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct system;

/* How many findings a run has had. */
struct check_totals {
    uint64_t errors, warnings;
};

/* The kinds of finding that one place in the source can have, each once. */
enum finding_kind {
    FINDING_BOUNDS,
    FINDING_UNINITIALISED,
    FINDING_RACE,
    FINDING_BARRIER,
    FINDING_MASK,
    FINDING_TRANSFER_RACE,
    FINDING_LIFETIME,
    FINDING_EXIT,
};

/* The checker owns one of these. */
struct findings {
    const struct system *system; /* which shows messages to the user */
    LIST(uint64_t) digests;      /* of those that have been reported */
    struct check_totals totals;
};

/* Mixes a string, which may be null, into a digest. */
uint64_t digest_text(uint64_t digest, const char *text);

/* Whether the run has reported as many findings as it ever will. */
bool findings_are_full(const struct findings *findings);

/* Returns true once for each digest, and the caller then reports the finding. */
bool finding_is_new(struct findings *findings, uint64_t digest);

/* Shows the user an error, and counts it. */
void report_error(struct findings *findings, const char *message);

/* Shows the user a warning, and counts it. */
void report_warning(struct findings *findings, const char *message);
