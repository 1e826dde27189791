/* The combinations of the L2's and DRAM's parameters that are impossible, or that leave a setting unused. */
#pragma once

#include "config/rules.h"

/* The rules of the L2. gpu_rules calls this. */
void l2_rules(const struct hardware *hardware, struct findings *findings);

/* The rules of DRAM, and of external memory in its place. gpu_rules calls this. */
void dram_rules(const struct hardware *hardware, struct findings *findings);
