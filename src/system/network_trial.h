/* Runs a network alone, with no GPU round it, under synthetic traffic. `heddle noc` does so. */
#pragma once

#include "base/clocked/driver.h"
#include "noc/traffic.h"

/* Builds the planned network, has `driver` run it until the traffic is over, and gives what was measured. The options
 * must have passed `traffic_check`. */
bool network_trial(const struct network_plan *plan, const struct traffic_options *options,
                   const struct clock_driver *driver, struct traffic_figures *figures, struct error *error);
