/* Settings that cannot take effect, such as the radix of a crossbar.
 *
 * Hardware always has every parameter, so some are always unused. Such a one is a mistake only if it is the user's
 * choice: a file that extends another, or the command line, changed it, and no later layer changed the parameters that
 * leave it unused. So a mesh with a radix can still be turned into a crossbar, and a run's config.xml always opens. */
#pragma once

#include "config/parameter.h"

/* Whether something that was set in `layer` was meant for the values that the space-separated `paths` have. */
bool hardware_was_chosen_for(const struct hardware *hardware, unsigned layer, const char *paths);

/* Whether the parameter is a choice that cannot take effect. If so, `why` says what stands in its way. */
bool hardware_ignores(const struct hardware *hardware, const struct parameter *parameter, struct error *why);

/* Refuses the first parameter that the hardware ignores. */
bool hardware_check_effects(const struct hardware *hardware, struct error *error);

/* Makes the hardware as it stands the base layer, as if it had been written out and read again. */
void hardware_flatten(struct hardware *hardware);

/* Whether the command line gave the parameter another value than its hardware file has. */
bool hardware_is_overridden(const struct hardware *hardware, const struct parameter *parameter);

/* Whether the parameter is one of the space-separated `paths`, where one that ends in a dot stands for all below it. */
bool parameter_is_among(const struct parameter *parameter, const char *paths);
