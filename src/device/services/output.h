/* What a context's kernels have printed, with printf or a failed assert, and its program has yet to take. */
#pragma once

#include "device/core/request.h"

struct archive;

/* Gives a new context its empty buffers. Returns false when out of memory. */
bool output_create(struct context *context);

/* Frees those buffers, with their context. */
void output_destroy(struct context *context);

/* Saves what is in those buffers, or loads it into a new context. */
void output_archive(struct archive *archive, struct context *context);

/* Adds a kernel's text, for standard output or for standard error. The caller holds the system's `services_lock`. */
void output_append(struct context *context, bool is_error, struct text text);

/* Handles the program's request for the next piece of output. */
command_handler handle_take_output;

/* Throws away all that is waiting. */
void output_discard(struct context *context);

/* Shows the user what kernels printed for a process that has gone without it. */
void output_report(const struct context *context);
