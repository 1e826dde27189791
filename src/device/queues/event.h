/* CUDA events. Recording an event gives it a position in a stream, and waiting for it means waiting until that position
 * is reached. Events belong to a context, not to a GPU, and their times are the system's. */
#pragma once

#include "device/queues/stream.h"

/* Frees the events of a context that is being freed. */
void events_destroy(struct context *context);

/* Saves the events of an idle context, or loads them into a new one. */
void events_archive(struct archive *archive, struct context *context);

/* Makes an event, and returns its handle; 0 when out of memory. */
uint32_t event_create(struct context *context);

/* Frees an event that exists. Queued work that waits for it has a copy, and is not affected. */
void event_destroy(struct context *context, uint32_t handle);

/* The event that has a handle, or null. */
struct event *event_find(const struct context *context, uint32_t handle);

/* Handles cudaEventCreate. */
command_handler handle_create_event;

/* Handles cudaEventDestroy. */
command_handler handle_destroy_event;

/* Handles cudaEventRecord, by queueing a record. */
command_handler handle_record_event;

/* Handles cudaStreamWaitEvent, by queueing a wait for the event's latest record. */
command_handler handle_stream_wait_event;

/* Handles the query for an event's time, which cudaEventElapsedTime makes. */
command_handler handle_event_time;

/* Performs the record that is first in a stream, when its turn has come. */
void event_perform_record(struct context *context, const struct stream *stream);

/* The record that some WORK_WAIT_EVENT is still to wait for. Null if there is none, or if it is a graph's node. */
struct work *event_awaited_record(const struct context *context, const struct work *waiting);
