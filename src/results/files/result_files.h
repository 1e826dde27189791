/* What a run has come to, and stats.json, which says it. saver.h decides when the files are written. */
#pragma once

#include "system/simulator.h"

#include <stdio.h>
#include <sys/types.h>

enum { RESULTS_FORMAT = 1 };

/* A run as it stands at one moment. It holds until the device next moves. */
struct outcome {
    const struct hardware *hardware;
    const struct results *results;
    struct totals totals;
    bool is_timed; /* the run was, or any of its kernels */
    double host_seconds;
    const struct gpu *models; /* of the timed engine, or null */
    const char *card;         /* the name of the host's GPU, if the run used that */
    bool is_verified;
    struct run_state state; /* what the device knows; the caller notes the rest */
};

/* The outcome of all that the device has run. */
struct outcome outcome_of(const struct simulator *simulator, const struct hardware *hardware, bool is_timed,
                          double host_seconds);

/* The same at the cost of the newly finished kernels alone, since it does not revise a sampled run's projections. */
struct outcome outcome_so_far(const struct simulator *simulator, const struct hardware *hardware, bool is_timed,
                              double host_seconds);

/* The "mode" of stats.json. */
const char *outcome_mode(const struct outcome *outcome);

/* Whether the run has something that is worth replacing earlier results with: a finished kernel, or a dump. */
bool outcome_has_results(const struct outcome *outcome);

/* A number of stats.json: a kernel's, or with no record the total's. False if there is none of that name. */
bool outcome_number(const struct outcome *outcome, const struct kernel_record *record, const char *key, double *value);

/* Writes all the result files at once, under the rules of results_folder.h. It is in saver.c. */
bool write_results(const struct outcome *outcome, const char *folder, struct error *error);

/* The simulated time that a period took. */
uint64_t period_ps(const struct outcome *outcome, const struct period *period);

static inline double seconds_in(uint64_t ps)
{
    return (double)ps / (double)PS_PER_SECOND;
}

enum { PLUGIN_KEY_BYTES = 3 * NAME_BYTES };

/* The name of a plug-in's statistic in the results. It is written in `key`. */
const char *plugin_key(const struct plugin *plugin, size_t statistic, char key[PLUGIN_KEY_BYTES]);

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
