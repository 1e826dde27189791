/* A SystemC simulation that drives clock domains: a module with a method for each clocked model, and a driver for each
 * domain. The domains must outlive it. No exception leaves it. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/clocked/clock.h"

struct platform;

/* `reversed` builds the modules, and wakes them, in the opposite order; no result may show it. Null on failure. */
struct platform *platform_create(struct clock_domain *domains, size_t domain_count, bool reversed, struct error *error);
void platform_destroy(struct platform *platform);

/* Runs until `limit_ps`, which may be NEVER; or until the end of a cycle in which `*stop` is set or the models have had
 * `most_ticks` ticks; or until all sleep, with no limit. Returns the time reached. */
uint64_t platform_run(struct platform *platform, uint64_t limit_ps, const bool *stop, uint64_t most_ticks);

#ifdef __cplusplus
}
#endif
