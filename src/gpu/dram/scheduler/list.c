/* The DRAM schedulers that a hardware file can name. To add one, write its file in this folder, and give it a line
 * here. */
#include "base/policy_list.h"
#include "gpu/dram/scheduler/scheduler.h"

// clang-format off
#define DRAM_SCHEDULERS(X) \
    X(fr_fcfs_scheduler) \
    X(fcfs_scheduler)
// clang-format on

POLICY_LIST(struct dram_scheduler, dram_schedulers, DRAM_SCHEDULERS);
