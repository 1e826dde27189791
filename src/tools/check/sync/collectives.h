/* Checks the operations that have a member mask: shuffles, votes, matches, reductions and __syncwarp(). A member may
 * leave for good before one, but must not go round it, just as with a barrier (barriers.h). */
#pragma once

#include "tools/check/state/step.h"

/* Before such an operation. Reports masks that disagree, and notes the members that have yet to come. */
void check_collective(const struct checked_step *step);

/* Before the step's lanes exit. Reports any that was a member of such an operation, and went round it. */
void check_members_at_exit(const struct checked_step *step);
