/* The CTA schedulers that a hardware file can name. To add one, write its file in this folder, and give it a line here.
 */
#include "base/policy_list.h"
#include "gpu/dispatch/scheduler/scheduler.h"

// clang-format off
#define CTA_SCHEDULERS(X) \
    X(round_robin_cta_scheduler)
// clang-format on

POLICY_LIST(struct cta_scheduler, cta_schedulers, CTA_SCHEDULERS);
