/* The way back to the driver. A completion is first queued in the device, and written to its ring when that has room.
 */
#pragma once

#include "attach/bus/state.h"

/* Queues a completion that happened at `time_ps`, for the command with that tag in the context with that number. The
 * device breaks if it has no memory for it. */
void completion_queue_at(struct bus_device *device, uint64_t time_ps, uint32_t context_number, uint32_t tag,
                         struct reply reply, const void *payload);

/* Queues a completion that happens now, by the driver's clock. */
void completion_queue(struct bus_device *device, uint32_t context_number, uint32_t tag, struct reply reply,
                      const void *payload);

/* Writes as many of the queued completions as the ring has room for. The device breaks if the bus refuses. Returns
 * whether any had room. */
bool completions_write(struct bus_device *device);
