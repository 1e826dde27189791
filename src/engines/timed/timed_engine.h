/* The timed engine: the GPU's models (gpu/gpu.h) behind the device's interface for engines.
 *
 * With a clock driver, the engine runs its own clocks whenever it is advanced. With none, the GPU is part of a larger
 * simulation, whose owner ticks the clocks and uses the last three functions here to keep the device in step. */
#pragma once

#include "base/clocked/driver.h"
#include "gpu/gpu.h"

/* Makes an engine that has run nothing. The observers and the driver may be null. It uses more than one thread only
 * with a driver, and a count of 0 leaves their number to OpenMP. Null, with an error, on failure. */
struct engine *timed_engine_create(const struct hardware *hardware, struct observer *observers,
                                   const struct clock_driver *driver, struct host_threads threads, struct error *error);

/* The models that a timed engine owns. */
struct gpu *timed_engine_models(const struct engine *engine);

/* Whether the device must look at the engine after this cycle: a grid is done, or a kernel has queued work. */
bool timed_engine_needs_device(const struct engine *engine);

/* Whether a grid has been submitted, or stopped, that the models have not heard of. */
bool timed_engine_has_new_grids(const struct engine *engine);

/* Between cycles, once the device has looked: tells the models of any such grids, and makes the last two false. */
void timed_engine_catch_up(struct engine *engine, uint64_t now_ps);
