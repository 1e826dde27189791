/* The rules by which the GPU's components refuse impossible hardware, and settings that cannot take effect.
 * config/rules.h says how they are applied. */
#pragma once

#include "config/rules.h"

/* The rules of all components together, for hardware_check_rules. */
void gpu_rules(const struct hardware *hardware, struct findings *findings);
