/* Deferred frees: allocations and modules that a program has done with, but that its queued work may still use. Each is
 * freed once all the work that was queued before, in any stream, is done. */
#pragma once

#include "device/core/request.h"

/* Gives a new context this module's state. Returns false when out of memory. */
bool deferred_frees_create(struct context *context);

/* Performs all the frees that are left, and frees that state. Call it once the context's work is gone. */
void deferred_frees_destroy(struct context *context);

/* Handles a free that must not wait for the GPU. */
command_handler handle_deferred_free;

/* Handles cuModuleUnload. */
command_handler handle_unload_module;

/* Performs the frees whose work is done. The scheduler calls it whenever streams have moved. */
void deferred_frees_perform(struct context *context);
