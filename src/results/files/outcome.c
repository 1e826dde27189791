#include "results/files/outcome.h"

#include "base/clocked/clock.h"

#include <stdio.h>
#include <stdlib.h>

const char *mode_name(bool is_timed, bool is_native)
{
    if (is_timed)
        return "timing";
    return is_native ? "native" : "functional";
}

const char *outcome_mode(const struct outcome *outcome)
{
    return mode_name(outcome->is_timed, outcome->real_gpu_name && !outcome->is_verified);
}

bool outcome_has_results(const struct outcome *outcome)
{
    return outcome->results->finished.count || outcome->results->dumps.count;
}

/* In a sampled run the system's time went by projections, which later samples may have revised. */
uint64_t period_ps(const struct outcome *outcome, const struct period *period)
{
    int64_t revised = period->totals.revised_cycles;
    uint64_t ps = period->end_ps - period->start_ps;
    uint64_t change_ps = cycle_to_ps((uint64_t)llabs(revised), outcome->hardware->sm.hertz);
    return revised < 0 ? ps - MIN(ps, change_ps) : ps + change_ps;
}

const char *plugin_key(const struct plugin *plugin, size_t statistic, char key[PLUGIN_KEY_BYTES])
{
    snprintf(key, PLUGIN_KEY_BYTES, "plugin.%.63s.%.63s", plugin->name, plugin->code->statistics[statistic].name);
    return key;
}
