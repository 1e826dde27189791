/* The work that is still queued when a process exits, or when one of its CUDA contexts is destroyed or reset. Hardware
 * drops a process's. Here it runs on, since its statistics are what the run is for; but work that shows no sign of
 * ending is dropped, so that the run ends. */
#pragma once

#include "device/queues/stream.h"

/* Gives a new context this module's state. Returns false when out of memory. */
bool teardown_create(struct context *context);

/* Frees that state, with its context. */
void teardown_destroy(struct context *context);

/* Says that the CUDA context with that default stream or, given null, the whole process will queue nothing more. */
void teardown_begin(struct context *context, const struct stream *default_stream);

/* Says that the work of the CUDA context with that default stream is over. */
void teardown_end_cuda_context(struct context *context, uint32_t default_handle);

/* The streams of what is ending, if anything is. */
struct stream_set teardown_streams(const struct context *context);

/* Whether an exiting process waits for one of its host callbacks, which may never return. */
bool teardown_awaits_callback(const struct context *context);

/* Drops the work of what is ending if that seems endless. Call it whenever the system is advanced. */
void teardown_check(struct context *context);

/* Drops the work of what is ending, and tells the user. */
void teardown_drop_work(struct context *context);
