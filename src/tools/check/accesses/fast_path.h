/* The usual access: aligned, within one object, to initialised words whose latest users plainly came before. Its place
 * is found once for the whole warp, and each lane then costs a few comparisons. Most of a checked run's time goes here.
 */
#pragma once

#include "tools/check/accesses/lane_access.h"

/* Checks and records the usual lanes of a warp's access to global and shared memory, and takes them out of its masks.
 * The lanes that are left need the full check. */
void check_usual_lanes(const struct checked_step *step, struct access *warp_access);
