/* Host callbacks (cudaLaunchHostFunc, cudaStreamAddCallback). The function runs in the program, on a thread of its CUDA
 * library that keeps asking the device for the next one. When a callback comes first in its stream, that thread is
 * given its token, and the stream stays blocked until the thread says that the function has returned. */
#pragma once

#include "device/queues/stream.h"

/* Gives a new context this module's state. Returns false when out of memory. */
bool host_callbacks_create(struct context *context);

/* Frees that state, with its context. */
void host_callbacks_destroy(struct context *context);

/* Saves that state of an idle context, or loads it into a new one. */
void host_callbacks_archive(struct archive *archive, struct context *context);

/* Handles cudaLaunchHostFunc, by queueing a callback. */
command_handler handle_queue_callback;

/* Handles the thread's request for the next callback. The reply comes when a stream has reached one. */
command_handler handle_await_callback;

/* Handles the thread's word that the function has returned. */
command_handler handle_finish_callback;

/* Handles the word that the program will queue no more callbacks. The thread is dismissed once none is left. */
command_handler handle_end_callbacks;

/* Moves on the callback that is first in a stream, and whose turn has come. Returns whether it is over. */
bool host_callback_advance(struct context *context, const struct stream *stream);

/* Counts a launch of a graph that holds callbacks as one queued callback, since its nodes are queued only later. */
void host_callbacks_add_graph(struct context *context);

/* Stops counting such a launch, which is over. */
void host_callbacks_remove_graph(struct context *context);

/* Whether a context has any callback that is not over. */
bool host_callbacks_are_queued(const struct context *context);

/* Whether the program has been told to run a function, and has not said that it has returned. */
bool host_callback_is_running(const struct context *context);

/* Whether a stream had reached a callback when the scheduler last looked, and the program has not moved since. */
bool host_callback_blocks_stream(const struct context *context);

/* Whether the program's thread is waiting for the next callback. */
bool host_callback_is_awaited(const struct context *context);
