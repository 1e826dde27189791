/* What a driver's commands do. Those that only a bus has, such as DMA and opening a context, are performed here. The
 * rest are CUDA's, and go to their context as they are. */
#pragma once

#include "attach/bus/state.h"

/* Executes a command that has been copied out of the ring, with its payload in the device's `payload`. It takes effect
 * no earlier than `now_ps`. */
void bus_command_execute(struct bus_device *device, const struct heddle_command *command, uint64_t now_ps);

/* Completes each HEDDLE_CLOSE_CONTEXT whose context has gone. Call it before completions are written. */
void bus_commands_complete_closes(struct bus_device *device);
