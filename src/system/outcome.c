#include "system/outcome.h"

#include "base/host/host_clock.h"
#include "engines/native/native.h"
#include "results/files/stats_json.h"

struct outcome simulator_outcome_so_far(const struct simulator *simulator)
{
    const struct results *results = system_results(simulator->system);
    struct totals totals = tally_totals(&results->whole);
    struct outcome outcome = {.hardware = simulator->hardware,
                              .results = results,
                              .totals = totals,
                              .is_timed = simulator->is_timed || totals.timed_kernels,
                              .host_seconds = host_seconds() - simulator->start_seconds,
                              .real_gpu_name = simulator->offload ? simulator->offload->gpu->name : NULL,
                              .is_verified = simulator->options.verifies,
                              .state = results->state};
    size_t unfinished = results->records.count - results->finished.count;
    if (unfinished)
        run_state_note(&outcome.state, RUN_ABANDONED, "%zu of the %zu launches did not run to their end", unfinished,
                       results->records.count);
    return outcome;
}

struct outcome simulator_outcome(const struct simulator *simulator)
{
    struct outcome outcome = simulator_outcome_so_far(simulator);
    outcome.totals = results_total(outcome.results);
    return outcome;
}

bool simulator_statistic(const struct simulator *simulator, size_t kernel, const char *key, double *value,
                         struct error *error)
{
    struct outcome outcome;
    const struct kernel_record *record = NULL;
    if (kernel == SIZE_MAX) {
        outcome = simulator_outcome(simulator);
    } else {
        /* A kernel's numbers need no totals, which would make asking for each of many kernels slow. */
        outcome = (struct outcome){.hardware = simulator->hardware, .results = system_results(simulator->system)};
        record = results_find(outcome.results, kernel);
        if (!record)
            return error_set(error, "kernel %zu has not ended; they count from 0", kernel);
    }
    if (!stats_json_number(&outcome, record, key, value))
        return error_set(error, "there is no statistic \"%s\" here", key);
    return true;
}
