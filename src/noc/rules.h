/* The combinations of the network's parameters that are impossible, or that leave a setting unused. */
#pragma once

#include "config/rules.h"

/* The rules of the network, for hardware_check_rules. */
void network_rules(const struct hardware *hardware, struct findings *findings);
