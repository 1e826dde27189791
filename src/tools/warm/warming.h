/* Cache warming: a launch that is not timed leaves the timed engine's caches as it would have if it were, so that a
 * later timed launch does not find them cold. This hook client watches such a launch's steps. The system owns it. */
#pragma once

#include "engines/timed/timing.h"

/* Adds the client to a system. Launches of FIDELITY_CACHES go to `engine`, which the system's GPU must have adopted,
 * and which may be null if there will be none. With `warms_all`, every other launch that is not timed warms the caches
 * too. Any engine that warms must run on one host thread. Returns false when out of memory. */
bool warming_attach(struct system *system, const struct timing *timing, struct engine *engine, bool warms_all);
