/* stats.json: a run's status, its totals, its NVTX ranges and each of its kernels. src/system/saver.h decides when it
 * is written. */
#pragma once

#include "results/files/outcome.h"

#include <stdio.h>
#include <sys/types.h>

enum { RESULTS_FORMAT = 1 };

/* Gives the number that stats.json has under a key: a kernel's or, with no record, the total's. Returns false if there
 * is none. */
bool stats_json_number(const struct outcome *outcome, const struct kernel_record *record, const char *key,
                       double *value);

/* The kernels in a stats.json whose text will not change. The next such file copies them, which is much quicker than
 * spelling them out again. */
struct written_kernels {
    int file; /* a descriptor of that stats.json, or -1 */
    off_t start, bytes;
    size_t count;
    double new_seconds; /* that it took to spell out those that were new in it */
};

/* Writes stats.json. `written` describes the last one, and afterwards this one, but for its descriptor. */
void write_stats_json(FILE *stream, const struct outcome *outcome, struct written_kernels *written);

/* Writes a stats.json with as many of the ranges and kernels as fit in so many bytes. */
void write_stats_json_within(FILE *stream, const struct outcome *outcome, uint64_t most_bytes);
