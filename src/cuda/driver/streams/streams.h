/* Streams. The device orders their work; the driver keeps their flags and attributes (contexts/stream_state.h). Code
 * that queues work finds its stream with stream_for_work, and then either sends a command or, if the stream is being
 * captured, adds a node (streams/capture.h). */
#pragma once

#include "cuda/driver/contexts/stream_state.h"

/* Finds the stream that a handle names, which may be one of the current context's default streams. */
enum status stream_find(const void *handle, struct stream **stream);

/* Finds a stream that is to be given work, and fails if a stream capture forbids that. */
enum status stream_for_work(const void *handle, struct stream **stream);

/* Gives the device's handle of a stream, for work that cannot be captured. A capture of the stream is invalidated. */
enum status stream_for_uncapturable_work(const void *handle, uint32_t *on_device);

/* Applies launch attributes to a launch. Streams and graphs' nodes check their own attributes with it too. */
enum status apply_launch_attributes(struct launch_command *shape, const struct launch_attribute *attributes,
                                    unsigned count);
