/* Gathers what a simulator's run has come to, from its system and its tools, for the result files and for the
 * libraries' questions. */
#pragma once

#include "results/files/outcome.h"
#include "system/simulator.h"

/* The outcome of all that a simulator has run. It holds until the system next moves. */
struct outcome simulator_outcome(const struct simulator *simulator);

/* The outcome at the cost of the newly finished kernels alone. It does not revise a sampled run's projections. */
struct outcome simulator_outcome_so_far(const struct simulator *simulator);

/* Gives a number of stats.json by its key there: of the `kernel`-th launch that has ended, or of the total if `kernel`
 * is SIZE_MAX. */
bool simulator_statistic(const struct simulator *simulator, size_t kernel, const char *key, double *value,
                         struct error *error);
