/* The functional engine, which computes what kernels compute, as fast as it can and in nominal time. */
#pragma once

#include "device/engine/engine.h"
#include "jit/jit.h"

/* Makes one. `threads` is 0 for OpenMP's choice, and an unset `jit_mode` is HEDDLE_JIT's. Null on failure. */
struct engine *functional_engine_create(const struct hardware *hardware, unsigned threads, enum jit_mode jit_mode,
                                        struct error *error);
