/* First ready, first come, first served (Rixner et al., ISCA 2000): a request for an open row goes before all others.
 */
#include "gpu/dram/scheduler/scheduler.h"

static bool goes_before(const struct dram_context *context, struct dram_candidate a, struct dram_candidate b)
{
    (void)context;
    if (a.row_is_open != b.row_is_open)
        return a.row_is_open;
    return dram_is_older(a, b);
}

static bool is_unbeatable(struct dram_candidate candidate, bool bank_is_open)
{
    return candidate.row_is_open || !bank_is_open;
}

const struct dram_scheduler fr_fcfs_scheduler = {
    .name = "fr-fcfs", .goes_before = goes_before, .is_unbeatable = is_unbeatable};
