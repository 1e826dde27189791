/* The commands that a graph's node or a kernel may give. They are those that only put work in a stream. */
#pragma once

#include "device/queues/stream.h"

/* Executes a command for the graph or the kernel whose children `stream` holds. Its work starts no earlier than
 * `time_ps`. Any other kind of command gives STATUS_NOT_SUPPORTED. */
enum status queue_child_command(struct context *context, struct stream *stream, struct command command,
                                struct text payload, uint64_t time_ps);
