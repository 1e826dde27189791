/* A SystemC simulation that drives clock domains: a module with a method for each clocked model, and a driver for each
 * domain. The domains must outlive it. No exception leaves it. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/clocked/driver.h"

struct platform;

/* The clock driver whose simulations are platforms. */
extern const struct clock_driver systemc_driver;

/* The same, but it builds the modules, and wakes them, in the opposite order. No result may show the difference. */
extern const struct clock_driver reversed_systemc_driver;

/* Builds a platform for some sealed domains, in the opposite order if `reversed`. Null, with an error, on failure. */
struct platform *platform_create(struct clock_domain *domains, size_t domain_count, bool reversed, struct error *error);

/* Frees a platform, which may be null. */
void platform_destroy(struct platform *platform);

/* Runs a platform, as a clock driver's `run` does. */
uint64_t platform_run(struct platform *platform, uint64_t limit_ps, const bool *stop, uint64_t most_ticks);

#ifdef __cplusplus
}
#endif
