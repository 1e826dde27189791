/* The sampler, a hook client. Of the launches that would be timed, it times some and projects the others' cycles. The
 * system owns it. docs/guides/sampling.md has the method, whose parts are in this folder:
 *
 *   grouping.h        sorts launches into groups that are expected to be alike
 *   schedule.h        decides which launches of a group are timed, and which others warm the L2
 *   demands/          measures what each launch asks of the GPU's resources, timed or not
 *   projection.h      gives an untimed launch the scaled cycles of the timed one that is most like it
 *   inside/         times only parts of a long launch, and projects the rest */
#pragma once

#include "device/core/system.h"

/* Adds a sampler to a system, after any other client that gives grids observers. With `warms_all`, every launch that it
 * does not time is to warm the caches. `serial_engine` is a functional engine of the GPU's that runs CTAs in the same
 * order every time. Returns false when out of memory. */
bool sampler_attach(struct system *system, bool warms_all, struct engine *serial_engine);
