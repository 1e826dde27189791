/* First come, first served. */
#include "gpu/dram/scheduler/scheduler.h"

static bool goes_before(const struct dram_context *context, struct dram_candidate a, struct dram_candidate b)
{
    (void)context;
    return dram_is_older(a, b);
}

static bool is_unbeatable(struct dram_candidate candidate, bool bank_is_open)
{
    (void)candidate, (void)bank_is_open;
    return true;
}

const struct dram_scheduler fcfs_scheduler = {
    .name = "fcfs", .goes_before = goes_before, .is_unbeatable = is_unbeatable};
