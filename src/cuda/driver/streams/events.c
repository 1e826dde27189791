#include "cuda/driver/contexts/context.h"

enum { EVENT_NO_TIMING = 2, EVENT_INTERPROCESS = 4, EVENT_FLAGS = 7, EXTERNAL = 1 };

enum status event_find(const void *handle, struct event **event)
{
    return (*event = object_find(handle, OBJECT_EVENT)) ? STATUS_OK : STATUS_INVALID_HANDLE;
}

static enum status create(void **handle, unsigned flags)
{
    struct reply reply;
    return require(handle && flags <= EVENT_FLAGS && (!(flags & EVENT_INTERPROCESS) || flags & EVENT_NO_TIMING))
           ?: device_call((struct command){COMMAND_CREATE_EVENT}, NULL, &reply)
           ?: object_create(handle, OBJECT_EVENT, &(struct event){(uint32_t)reply.values[0], flags}, sizeof(struct event)) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

/* During capture an event only joins streams, unless the flag makes it a node of the graph. */
static enum status use_in_stream(bool waits, void *handle, const void *stream_name, unsigned flags)
{
    struct stream *stream = NULL;
    struct event *event = NULL;
    enum status status = require(flags <= EXTERNAL) ?: stream_for_work(stream_name, &stream) ?: event_find(handle, &event);
    if (status != STATUS_OK)
        return status;
    /* A stream may wait for another context's event, but not record it. */
    if (!waits && object_context(handle) != stream->context->id)
        return STATUS_INVALID_HANDLE;
    if (flags == EXTERNAL)
        return stream->capture
                   ? capture_request(stream, &(struct node_request){waits ? NODE_WAIT : NODE_RECORD, .object = handle})
                   : STATUS_ILLEGAL_STATE;
    if (stream->capture || (waits && event->capture))
        return waits ? capture_wait(stream, event) : capture_record(stream, handle);
    event->capture = NULL;
    event->was_recorded |= !waits;
    return device_post((struct command){waits ? COMMAND_AWAIT_EVENT : COMMAND_RECORD_EVENT, .stream = stream->handle,
                                        .handle = event->handle},
                       NULL);
}

static enum status wait_for_event(const void *handle, uint16_t flags)
{
    struct event *event = NULL;
    return event_find(handle, &event)
               ?: event->capture
                  ? STATUS_CAPTURED_EVENT
                  : device_call((struct command){COMMAND_WAIT_EVENT, flags, .handle = event->handle}, NULL, NULL);
}

/* Asking is a poll, so that a program that asks in a loop sees the event come. */
static enum status event_time(const void *handle, uint64_t *picoseconds)
{
    struct event *event = NULL;
    struct reply reply;
    return event_find(handle, &event) ?: (event->flags & EVENT_NO_TIMING ? STATUS_INVALID_HANDLE : wait_for_event(handle, COMMAND_POLLS))
           ?: device_call((struct command){COMMAND_EVENT_TIME, .handle = event->handle}, NULL, &reply) ?: GIVE(picoseconds, reply.values[0]);
}

static enum status elapsed(float *milliseconds, const void *start, const void *end)
{
    uint64_t start_ps = 0, end_ps = 0;
    return event_time(start, &start_ps) ?: event_time(end, &end_ps) ?: GIVE(milliseconds, (float)((double)(int64_t)(end_ps - start_ps) * 1e-9));
}

ENTRY(cuEventCreate, (void **event, unsigned flags), create(event, flags))
ENTRY_WITH_TWIN(cuEventRecord, _ptsz, (void *event, void *stream), use_in_stream(false, event, STREAM(stream), 0))
ENTRY_WITH_TWIN(cuEventRecordWithFlags, _ptsz, (void *event, void *stream, unsigned flags),
                use_in_stream(false, event, STREAM(stream), flags))
ENTRY_WITH_TWIN(cuStreamWaitEvent, _ptsz, (void *stream, void *event, unsigned flags),
                use_in_stream(true, event, STREAM(stream), flags))

/* An event knows its context, so the thread needs none. */
#undef ENTERED
#define ENTERED(body) (need_driver() ?: connection_open() ?: (body))

static enum status destroy(const void *handle)
{
    struct event *event = NULL;
    enum status status = event_find(handle, &event);
    if (status != STATUS_OK)
        return status;
    struct command command = {COMMAND_DESTROY_EVENT, .handle = event->handle};
    free(event->frontier.items);
    object_destroy(handle);
    return device_post(command, NULL);
}

ENTRY(cuEventSynchronize, (void *event), wait_for_event(event, 0))
ENTRY(cuEventQuery, (void *event), wait_for_event(event, COMMAND_POLLS))
ENTRY(cuEventElapsedTime, (float *milliseconds, void *start, void *end), elapsed(milliseconds, start, end))
ENTRY(cuEventDestroy, (void *event), destroy(event))

ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime)
ALIAS(cuEventDestroy_v2, cuEventDestroy)
