/* Steps, which are a router's own time, for all kinds of router. Its stages make `internal-speedup` steps in each cycle
 * of its channels, on average. With no speedup, a step is a cycle. */
#pragma once

#include "config/hardware.h"

/* The step with which a cycle begins. */
static inline uint64_t first_step_of(const struct noc_config *noc, uint64_t cycle)
{
    if (noc->router.internal_speedup == RATIO_ONE)
        return cycle;
    return cycle * noc->router.internal_speedup / RATIO_ONE;
}

/* The first cycle that begins at a step or after it. */
static inline uint64_t cycle_from(const struct noc_config *noc, uint64_t step)
{
    return ceil_div(step * RATIO_ONE, noc->router.internal_speedup);
}

/* The step at which a stage that begins at `step` has ended. As in BookSim, the speedup shortens only the last of a
 * stage's cycles, to one step. */
static inline uint64_t stage_end(const struct noc_config *noc, uint64_t step, uint64_t delay_cycles)
{
    if (delay_cycles <= 1 || noc->router.internal_speedup == RATIO_ONE)
        return step + delay_cycles;
    uint64_t cycle = cycle_from(noc, step + 1) - 1;
    return first_step_of(noc, cycle + delay_cycles - 1) + 1;
}

/* The step at which a flit that wins the switch at `step` has crossed it. */
static inline uint64_t crossing_end(const struct noc_config *noc, uint64_t step)
{
    uint64_t granted = stage_end(noc, step, noc->router.sw_alloc_cycles);
    return stage_end(noc, granted, noc->router.st_prepare_cycles + noc->router.st_final_cycles);
}
