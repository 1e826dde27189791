/* Where the device tells the checker about its queues, so that it knows which work comes before which. Each function
 * does nothing in a run that is not checked. */
#pragma once

#include "base/list.h"
#include "device/engine/observer.h"
#include "device/modules/kernels.h"
#include "device/queues/children.h"
#include "device/services/heap.h"
#include "device/waits/waits.h"
#include "device/work/launch.h"

/* The request has just added work to the end of its stream. */
void checker_work_queued(const struct request *request);

/* All that the stream's first work waits for is done. A loop in a graph starts once for each lap. */
void checker_work_started(struct context *context, const struct stream *stream);

/* The stream's first work is a copy or a fill, and is about to move its data. */
void checker_transfer_is_due(struct context *context, const struct stream *stream);

/* The stream's first work is over, or its lap is, and so are its children. */
void checker_work_ended(struct context *context, const struct stream *stream);

/* The graph's node that has just been queued in `stream` has waited for the node `earlier`. */
void checker_node_follows(struct context *context, const struct stream *stream, uint32_t earlier);

/* The program is being told that the work which it waited for, or asked about, is done. */
void checker_wait_ended(struct context *context, const struct waiter *waiter);

/* The stream has no work, and is about to be freed. */
void checker_stream_destroyed(struct context *context, uint32_t handle);

/* The event is about to be freed. */
void checker_event_destroyed(struct context *context, uint32_t handle);

/* The request has made an allocation that the program may use only from this point of the request's stream on. */
void checker_allocated_in_stream(struct request *request, uint64_t address);

/* The program has freed an allocation at once, though the device keeps it until all that is queued is done. */
void checker_memory_retired(struct context *context, uint64_t address);

/* The device cannot perform a copy or a fill, since it does not lie within allocations. */
void checker_transfer_refused(struct context *context, const struct copy_command *copy, bool has_source);

/* Reports a launch that the device refuses, as an error. */
void report_refused_launch(struct context *context, const struct stream *stream, const char *message);

/* A client says that a launch of its program has failed, whether or not the device heard of that launch. */
void checker_launch_failed(struct context *context, enum status status);
