/* Asynchronous copies: the memory that each reaches, and the list in which it waits to be completed (waits.h). */
#pragma once

#include "tools/check/state/step.h"

/* Before cp.async, a bulk or tensor copy, st.async or red.async. Checks its accesses, and records them as in flight. */
void check_async_copy(const struct checked_step *step);
