/* The sampler, a hook client. Of the launches that would be timed, it times some and projects the others' cycles. */
#pragma once

#include "device/core/system.h"

/* Adds a sampler to a system, after any other client that gives grids observers. With `warms_all`, every launch that it
 * does not time is to warm the caches. Returns false when out of memory. */
bool sampler_attach(struct system *system, bool warms_all);
