/* What a context offers its running kernels through exec/services.h, and the limits on that. Kernels call from any of
 * an engine's host threads, so each call takes the system's `services_lock`. */
#pragma once

#include "device/core/request.h"

struct archive;

/* Gives a new context its services, with their output and heap, and CUDA's default limits. Returns false when out of
 * memory. */
bool services_create(struct context *context);

/* Frees all that, with its context. */
void services_destroy(struct context *context);

/* Saves a context's limits, output and heap, or loads them into one that has its memory. */
void services_archive(struct archive *archive, struct context *context);

/* Handles cudaDeviceGetLimit and cudaDeviceSetLimit. */
command_handler handle_limit;
