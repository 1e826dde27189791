#include "cuda/driver/streams/capture.h"

#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/streams/events.h"

static struct stream_capture *_Atomic captures; /* the list of those under way */
static uint64_t last_id;
static _Thread_local enum capture_mode thread_mode; /* as cuThreadExchangeStreamCaptureMode has set it */

enum status capture_invalidate(struct stream *stream, enum status reason)
{
    driver_lock();
    if (stream->capture)
        stream->capture->is_invalidated = true;
    return driver_unlock(reason);
}

enum status capture_check_legacy_stream(const struct stream *legacy, bool invalidates)
{
    enum status status = STATUS_OK;
    for (struct stream_capture *capture = captures; capture; capture = capture->next)
        FOR_EACH_ITEM(stream, &capture->streams)
            if ((*stream)->context == legacy->context && !((*stream)->flags & STREAM_NON_BLOCKING)) {
                capture->is_invalidated |= invalidates;
                status = STATUS_CAPTURE_IMPLICIT;
            }
    return status;
}

enum status capture_check_stream(const struct stream *stream)
{
    if (!captures)
        return STATUS_OK;
    if (stream->is_default)
        return LOCKED(capture_check_legacy_stream(stream, true));
    return LOCKED(stream->capture && stream->capture->is_invalidated ? STATUS_CAPTURE_INVALIDATED : STATUS_OK);
}

/* Whether a capture forbids the calling thread's unsafe calls, given that the thread's own mode is not relaxed. */
static bool restricts_this_thread(const struct stream_capture *capture)
{
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != MODE_RELAXED;
    return capture->mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL;
}

enum status capture_check_unsafe_call(void)
{
    enum status status = STATUS_OK;
    if (!captures || thread_mode == MODE_RELAXED)
        return STATUS_OK;
    driver_lock();
    for (struct stream_capture *capture = captures; capture; capture = capture->next)
        if (restricts_this_thread(capture)) {
            capture->is_invalidated = true;
            status = STATUS_CAPTURE_FORBIDS;
        }
    return driver_unlock(status);
}

/* Adds a node after what a stream has captured so far, and makes the stream's next node wait for it. */
static enum status add_node(struct stream *stream, struct node_request *request, const struct kernel_call *call)
{
    struct stream_capture *capture = stream->capture;
    if (!capture)
        return STATUS_ILLEGAL_STATE;
    void *node = NULL;
    enum status status = capture->ops->add_node(capture, request, call, &stream->dependencies, &node);
    if (status != STATUS_OK)
        return capture_invalidate(stream, status);
    stream->dependencies.count = 0;
    return require_memory(LIST_APPEND(&stream->dependencies, (struct edge){.node = node}));
}

enum status capture_request(struct stream *stream, struct node_request *request)
{
    return LOCKED(add_node(stream, request, NULL));
}

enum status capture_kernel(struct stream *stream, const struct kernel_call *call)
{
    return LOCKED(add_node(stream, NULL, call));
}

enum status edges_merge(edge_list *into, const edge_list *edges)
{
    size_t known = into->count;
    FOR_EACH_ITEM(edge, edges) {
        size_t at = 0;
        while (at < known && into->items[at].node != edge->node)
            at++;
        if (at == known && !LIST_APPEND(into, *edge))
            return STATUS_OUT_OF_MEMORY;
    }
    return STATUS_OK;
}

/* Does capture_record's work, with the lock held. */
static enum status record(struct stream *stream, void *handle)
{
    struct event *event = object_find(handle, OBJECT_EVENT);
    if (!stream->capture)
        return STATUS_ILLEGAL_STATE;
    if (event->capture != stream->capture)
        RETURN_IF_ERROR(require_memory(LIST_APPEND(&stream->capture->events, handle)));
    event->capture = stream->capture;
    event->dependencies.count = 0;
    return edges_merge(&event->dependencies, &stream->dependencies);
}

enum status capture_record(struct stream *stream, void *event)
{
    return LOCKED(record(stream, event));
}

/* Makes a stream part of a capture. */
static enum status join(struct stream_capture *capture, struct stream *stream)
{
    if (!LIST_APPEND(&capture->streams, stream))
        return STATUS_OUT_OF_MEMORY;
    stream->capture = capture;
    stream->dependencies.count = 0;
    return STATUS_OK;
}

/* Does capture_wait's work, with the lock held. */
static enum status await(struct stream *stream, const struct event *event)
{
    if (!event->capture)
        return event->was_recorded ? capture_invalidate(stream, STATUS_CAPTURE_ISOLATION) : STATUS_OK;
    if (stream->is_default || (stream->capture && stream->capture != event->capture)) {
        event->capture->is_invalidated = true;
        return capture_invalidate(stream, stream->capture ? STATUS_CAPTURE_MERGE : STATUS_CAPTURE_IMPLICIT);
    }
    if (!stream->capture)
        RETURN_IF_ERROR(join(event->capture, stream));
    return edges_merge(&stream->dependencies, &event->dependencies);
}

enum status capture_wait(struct stream *stream, const struct event *event)
{
    return LOCKED(await(stream, event));
}

enum status capture_start(struct stream_capture *capture, const struct capture_ops *ops, enum capture_mode mode,
                          struct stream *stream)
{
    last_id++;
    *capture =
        (struct stream_capture){.ops = ops, .id = last_id, .mode = mode, .thread = pthread_self(), .next = captures};
    captures = capture;
    return join(capture, stream);
}

void capture_stop(struct stream_capture *capture)
{
    FOR_EACH_ITEM(stream, &capture->streams)
        (*stream)->capture = NULL;
    FOR_EACH_ITEM(handle, &capture->events) {
        struct event *event = object_find(*handle, OBJECT_EVENT);
        if (event && event->capture == capture)
            event->capture = NULL;
    }
    if (captures == capture)
        captures = capture->next;
    for (struct stream_capture *other = captures; other; other = other->next)
        if (other->next == capture)
            other->next = capture->next;
    free(capture->streams.items);
    free(capture->events.items);
}

void capture_forget_stream(struct stream *stream)
{
    driver_lock();
    struct stream_capture *capture = stream->capture;
    for (size_t i = capture ? capture->streams.count : 0; i-- > 1;)
        if (capture->streams.items[i] == stream)
            LIST_REMOVE(&capture->streams, &capture->streams.items[i]);
    if (capture && capture->streams.items[0] == stream)
        capture->ops->abandon(capture);
    driver_unlock(STATUS_OK);
}

void captures_end(void)
{
    driver_lock();
    while (captures)
        captures->ops->abandon(captures);
    driver_unlock(STATUS_OK);
}

EXPORT enum status cuThreadExchangeStreamCaptureMode(enum capture_mode *mode)
{
    if (!mode || *mode > MODE_RELAXED)
        return STATUS_INVALID_VALUE;
    enum capture_mode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return STATUS_OK;
}
