/* The combinations of an SM's parameters that are impossible, or that leave a setting unused. */
#pragma once

#include "config/rules.h"

/* The rules of an SM and its L1. gpu_rules calls this. */
void sm_rules(const struct hardware *hardware, struct findings *findings);
