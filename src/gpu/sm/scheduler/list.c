/* The warp schedulers that a hardware file can name. To add one, write its file in this folder, and give it a line
 * here. */
#include "base/policy_list.h"
#include "gpu/sm/scheduler/scheduler.h"

// clang-format off
#define WARP_SCHEDULERS(X) \
    X(gto_scheduler) \
    X(lrr_scheduler)
// clang-format on

POLICY_LIST(struct warp_scheduler, warp_schedulers, WARP_SCHEDULERS);
