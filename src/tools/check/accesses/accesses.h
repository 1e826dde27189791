/* Checks loads, stores and atomics: their bounds, their races, and whether what they read is initialised. */
#pragma once

#include "tools/check/accesses/lane_access.h"

/* Before a step whose role is ROLE_ACCESS. Checks and records all its accesses, and follows what it orders. */
void check_accesses(const struct checked_step *step);

/* Checks and records one access, which may span pages. `stored` is the origin of what it writes. Returns the origin of
 * what it reads (uninitialised/origins.h). */
uint32_t check_lane_access(const struct checked_step *step, struct lane_access access, uint32_t stored);
