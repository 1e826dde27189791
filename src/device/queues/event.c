#include "device/queues/event.h"

#include "base/formats/archive.h"
#include "device/queues/child_resources.h"
#include "device/queues/children.h"

#include <stdlib.h>

void events_destroy(struct context *context)
{
    handles_free(&context->events, free);
}

static void *archive_event(struct archive *archive, void *owner, void *object)
{
    const struct context *context = owner;
    struct event *event = object ? object : calloc(1, sizeof *event);
    if (!event)
        return NULL;
    ARCHIVE(archive, event->position.stream);
    ARCHIVE(archive, event->position.order);
    ARCHIVE(archive, event->time_ps);
    archive_require(archive, event->position.order <= context->streams->last_order);
    return event;
}

void events_archive(struct archive *archive, struct context *context)
{
    handles_archive(archive, &context->events, archive_event, context);
}

uint32_t event_create(struct context *context)
{
    struct event *event = calloc(1, sizeof *event);
    uint32_t handle = event ? handles_add(&context->events, event) : 0;
    if (!handle)
        free(event);
    return handle;
}

void event_destroy(struct context *context, uint32_t handle)
{
    CALL_HOOKS(context->system, event_destroyed, context, handle);
    struct event *event = event_find(context, handle);
    handles_remove(&context->events, handle);
    free(event);
}

struct event *event_find(const struct context *context, uint32_t handle)
{
    return handles_find(&context->events, handle);
}

static struct event *requested_event(const struct request *request)
{
    return event_find(request->context, request->command->handle);
}

enum status handle_create_event(struct request *request)
{
    uint32_t handle = event_create(request->context);
    request->reply.values[0] = handle;
    return handle ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

enum status handle_destroy_event(struct request *request)
{
    if (!requested_event(request))
        return STATUS_INVALID_HANDLE;
    event_destroy(request->context, request->command->handle);
    return STATUS_OK;
}

enum status handle_record_event(struct request *request)
{
    struct event *event = requested_event(request);
    uint32_t handle = request->command->handle;
    enum record_part part = request->command->record;
    /* A graph may come to an event's time after the event has been destroyed. */
    if (!event && part != RECORD_TIME)
        return STATUS_INVALID_HANDLE;
    enum status status =
        enqueue_work(request, (struct work){.kind = WORK_RECORD_EVENT, .record = {.event = handle, .part = part}});
    if (status != STATUS_OK || part == RECORD_TIME)
        return status;
    const struct stream *stream = request->stream;
    event->record = stream->last;
    event->position = (struct stream_position){.stream = stream->handle, .order = stream->last->order};
    if (part == RECORD_ORDER && stream->last_graph_order) {
        event->position.order = stream->last_graph_order;
        event->position.node_event = handle;
    }
    return STATUS_OK;
}

/* Compares a handle with an awaited event's. */
static int compare_handles(const void *key, const void *element)
{
    uint32_t handle = *(const uint32_t *)key;
    const struct awaited_event *awaited = element;
    return (handle > awaited->handle) - (handle < awaited->handle);
}

/* An event as it was when the program launched the graph of which `stream` runs a node; or null. */
static const struct event *event_at_graph_launch(const struct stream *stream, uint32_t handle)
{
    const struct work *launch = stream_root(stream)->first;
    if (launch->kind != WORK_GRAPH || !launch->graph.awaited)
        return NULL;
    const struct awaited_event *found =
        bsearch(&handle, launch->graph.awaited, launch->graph.awaited_count, sizeof *found, compare_handles);
    return found ? &found->state : NULL;
}

enum status handle_stream_wait_event(struct request *request)
{
    const struct stream *stream = request->stream;
    bool is_node = stream && stream->group && stream->group->graph;
    const struct event *event =
        is_node ? event_at_graph_launch(stream, request->command->handle) : requested_event(request);
    if (!event)
        return STATUS_INVALID_HANDLE;
    return enqueue_work(request, (struct work){.kind = WORK_WAIT_EVENT, .awaited = *event});
}

enum status handle_event_time(struct request *request)
{
    const struct event *event = requested_event(request);
    if (!event || !event->position.order)
        return STATUS_INVALID_HANDLE;
    request->reply.values[0] = event->time_ps;
    return position_is_reached(request->context, event->position) ? STATUS_OK : STATUS_NOT_READY;
}

void event_perform_record(struct context *context, const struct stream *stream)
{
    const struct work *work = stream->first;
    const struct work *root = stream_root(stream)->first;
    bool is_node = work->record.part == RECORD_TIME && stream->group;
    /* With no memory for this, the event is still reached at the graph's end. */
    if (is_node)
        child_resource_need(root->children, RESOURCE_RECORDED_EVENT, work->record.event);
    struct event *event = event_find(context, work->record.event);
    if (!event)
        return;
    /* Only an event's latest record gives it its time. */
    bool is_latest = is_node ? event->position.order <= root->order
                             : work->record.part == RECORD_BOTH && event->position.order == work->order;
    if (is_latest)
        event->time_ps = context->system->now_ps;
}

struct work *event_awaited_record(const struct context *context, const struct work *waiting)
{
    struct stream_position position = waiting->awaited.position;
    if (position.node_event)
        return NULL;
    const struct stream *stream = stream_find(context, position.stream);
    return stream && stream_has_work_up_to(stream, position.order) ? waiting->awaited.record : NULL;
}
