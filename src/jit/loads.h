/* Loads that follow one another from one register with no pattern, as when each thread reads a row of its own. Compiled
 * code defers all but the last, and has them done together. Going lane by lane checks each address once, and stays on
 * its line of the host's cache. */
#pragma once

#include "jit/code.h"

enum { LONGEST_LOAD_GROUP = 16 };

/* Whether a load can wait for the operation after it. */
bool can_defer_load(const struct op *op);

/* Does what the handlers of a load, and of those that were deferred to it, would. */
code_helper run_loads;
