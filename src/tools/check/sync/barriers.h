/* Checks a CTA's barriers, such as __syncthreads(). A thread may leave for good before one. It is an error to go round
 * one, which is to part from the threads that reach it at a branch whose ways join again before the end. */
#pragma once

#include "tools/check/state/step.h"

/* Whether paths that join at an operation of a warp's kernel, or at NO_JOIN, have anything left to do there. */
bool joins_before_the_end(const struct warp *warp, uint32_t join);

/* Before a branch that encloses a barrier: notes it, in case a lane turns out to have gone round that. */
void note_branch_round_barrier(const struct checked_step *step);

/* Before a warp arrives at a barrier. Reports it if other threads wait at another. */
void check_barrier(const struct checked_step *step);

/* After a step that has opened barriers, by arriving or by exiting. Orders their warps, and reports threads that went
 * round them. */
void check_opened_barriers(const struct checked_step *step);
