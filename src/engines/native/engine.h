/* The native engine. It has one grid at a time, which the offload has already started on the real GPU, and it only
 * waits for that to end. */
#pragma once

#include "device/engine/engine.h"
#include "engines/native/native.h"

/* Makes the engine of an offload, which it need not yet be able to read. Null when out of memory. */
struct engine *native_engine_create(const struct offload *offload);
