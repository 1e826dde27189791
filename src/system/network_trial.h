/* Runs a network alone, under synthetic traffic. */
#pragma once

#include "noc/traffic.h"

/* The options must have passed `traffic_check`. */
bool network_trial(const struct network_plan *plan, const struct traffic_options *options,
                   struct traffic_figures *figures, struct error *error);
