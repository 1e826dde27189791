/* The timed engine: the GPU's models, driven by a SystemC platform of its own. */
#pragma once

#include "device/engine/observer.h"

struct gpu;

/* Makes one. `reverses_modules` shows that the order of SystemC's processes does not matter. Null on failure. */
struct engine *timed_engine_create(const struct hardware *hardware, struct observer *observers, bool reverses_modules,
                                   struct error *error);

/* The models that a timed engine drives. */
struct gpu *timed_engine_models(const struct engine *engine);
