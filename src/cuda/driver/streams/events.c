#include "cuda/driver/streams/events.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"

/* The flags of cuEventCreate, and the one flag of recording and waiting. */
enum { EVENT_NO_TIMING = 2, EVENT_INTERPROCESS = 4, EVENT_FLAGS = 7, EXTERNAL = 1 };

enum status event_find(const void *handle, struct event **event)
{
    *event = object_find(handle, OBJECT_EVENT);
    return *event ? STATUS_OK : STATUS_INVALID_HANDLE;
}

static enum status create(void **handle, unsigned flags)
{
    RETURN_IF_ERROR(require(handle && flags <= EVENT_FLAGS));
    if (flags & EVENT_INTERPROCESS)
        RETURN_IF_ERROR(require(flags & EVENT_NO_TIMING));
    struct reply reply;
    RETURN_IF_ERROR(device_call((struct command){.kind = COMMAND_CREATE_EVENT}, NULL, &reply));
    struct event event = {.handle = (uint32_t)reply.values[0], .flags = flags};
    return require_memory(object_create(handle, OBJECT_EVENT, &event, sizeof event));
}

/* Records an event in a stream, or makes the stream wait for it. During a capture an event only joins streams, unless
 * the flag EXTERNAL makes it a node of the graph. */
static enum status use_in_stream(bool waits, void *handle, const void *stream_handle, unsigned flags)
{
    struct stream *stream = NULL;
    struct event *event = NULL;
    RETURN_IF_ERROR(require(flags <= EXTERNAL));
    RETURN_IF_ERROR(stream_for_work(stream_handle, &stream));
    RETURN_IF_ERROR(event_find(handle, &event));
    /* A stream may wait for another context's event, but not record it. */
    if (!waits && object_context(handle) != stream->context->id)
        return STATUS_INVALID_HANDLE;
    if (flags == EXTERNAL && !stream->capture)
        return STATUS_ILLEGAL_STATE;
    if (flags == EXTERNAL)
        return capture_request(stream,
                               &(struct node_request){.type = waits ? NODE_WAIT : NODE_RECORD, .object = handle});
    if (stream->capture || (waits && event->capture))
        return waits ? capture_wait(stream, event) : capture_record(stream, handle);
    event->capture = NULL;
    event->was_recorded |= !waits;
    return device_post((struct command){.kind = waits ? COMMAND_AWAIT_EVENT : COMMAND_RECORD_EVENT,
                                        .stream = stream->handle,
                                        .handle = event->handle},
                       NULL);
}

/* Waits until an event has happened or, with COMMAND_POLLS, asks whether it has. */
static enum status wait_for_event(const void *handle, uint16_t flags)
{
    struct event *event = NULL;
    RETURN_IF_ERROR(event_find(handle, &event));
    if (event->capture)
        return STATUS_CAPTURED_EVENT;
    return device_call((struct command){.kind = COMMAND_WAIT_EVENT, .flags = flags, .handle = event->handle}, NULL,
                       NULL);
}

/* Gives the time at which an event happened. It polls first, so that a program that asks in a loop sees the event
 * come. */
static enum status event_time(const void *handle, uint64_t *picoseconds)
{
    struct event *event = NULL;
    struct reply reply;
    RETURN_IF_ERROR(event_find(handle, &event));
    if (event->flags & EVENT_NO_TIMING)
        return STATUS_INVALID_HANDLE;
    RETURN_IF_ERROR(wait_for_event(handle, COMMAND_POLLS));
    RETURN_IF_ERROR(device_call((struct command){.kind = COMMAND_EVENT_TIME, .handle = event->handle}, NULL, &reply));
    return SET_OUTPUT(picoseconds, reply.values[0]);
}

static enum status elapsed(float *milliseconds, const void *start, const void *end)
{
    uint64_t start_ps = 0, end_ps = 0;
    RETURN_IF_ERROR(event_time(start, &start_ps));
    RETURN_IF_ERROR(event_time(end, &end_ps));
    return SET_OUTPUT(milliseconds, (float)((double)(int64_t)(end_ps - start_ps) * 1e-9));
}

ENTRY(cuEventCreate, (void **event, unsigned flags), create(event, flags))
ENTRY_WITH_PER_THREAD(cuEventRecord, _ptsz, (void *event, void *stream), use_in_stream(false, event, STREAM(stream), 0))
ENTRY_WITH_PER_THREAD(cuEventRecordWithFlags, _ptsz, (void *event, void *stream, unsigned flags),
                      use_in_stream(false, event, STREAM(stream), flags))
ENTRY_WITH_PER_THREAD(cuStreamWaitEvent, _ptsz, (void *stream, void *event, unsigned flags),
                      use_in_stream(true, event, STREAM(stream), flags))

/* An event knows its context, so the thread needs none. */
#undef ENTERED
#define ENTERED(body) (need_driver() ?: connection_open() ?: (body))

static enum status destroy(const void *handle)
{
    struct event *event = NULL;
    RETURN_IF_ERROR(event_find(handle, &event));
    struct command command = {.kind = COMMAND_DESTROY_EVENT, .handle = event->handle};
    free(event->dependencies.items);
    object_destroy(handle);
    return device_post(command, NULL);
}

ENTRY(cuEventSynchronize, (void *event), wait_for_event(event, 0))
ENTRY(cuEventQuery, (void *event), wait_for_event(event, COMMAND_POLLS))
ENTRY(cuEventElapsedTime, (float *milliseconds, void *start, void *end), elapsed(milliseconds, start, end))
ENTRY(cuEventDestroy, (void *event), destroy(event))

ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime)
ALIAS(cuEventDestroy_v2, cuEventDestroy)
