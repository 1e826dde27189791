/* Carries uninitialised values through calls, which copy parameters and results between frames of local memory without
 * any load or store. */
#pragma once

#include "tools/check/uninitialised/origins.h"

/* Before a call: makes the callee's variables uninitialised, and passes the origins of its arguments. Those that go to
 * a system function, such as printf, are reported. */
void follow_call(const struct checked_step *step);

/* Before a return: passes the origins of the results to the caller. */
void follow_return(const struct checked_step *step);

/* Before a load or a store of a parameter. Gives the origins of what a load brings, and returns whether there are any.
 */
bool follow_parameter(const struct checked_step *step, struct result_origins *loaded);
