/* Plans loads, stores and atomics: which are compiled inline, and which share one check of their addresses. */
#pragma once

#include "jit/plan/plan.h"

/* Gives the method of the access at an index, and for METHOD_ACCESS fills in its plan. */
enum method plan_access(struct plan *plan, const struct uniformity *uniformity, uint32_t index);

/* Lets one check serve the accesses of a block that have the same register for their base. */
void share_checks(struct plan *plan, const struct plan_block *block);

/* Whether an access can ask the device for registered memory from compiled code. */
bool can_route_to_registered(const struct op *op, const struct op_plan *op_plan);
