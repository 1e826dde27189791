#include "device/queues/stream.h"

#include "base/formats/archive.h"
#include "base/invariant.h"
#include "device/queues/child_resources.h"
#include "device/queues/children.h"

#include <stdlib.h>

/* The table */

bool streams_create(struct context *context)
{
    context->streams = calloc(1, sizeof *context->streams);
    return context->streams != NULL;
}

void streams_destroy(struct context *context)
{
    if (context->streams)
        handles_free(&context->streams->by_handle, free);
    free(context->streams);
}

static void *archive_stream(struct archive *archive, void *owner, void *object)
{
    const struct context *context = owner;
    struct stream *stream = object ? object : calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    if (!object)
        stream->handle = context->streams->by_handle.count;
    ARCHIVE(archive, stream->priority);
    ARCHIVE(archive, stream->is_non_blocking);
    if (archive->format >= 2)
        ARCHIVE(archive, stream->default_handle);
    return stream;
}

void streams_archive(struct archive *archive, struct context *context)
{
    handles_archive(archive, &context->streams->by_handle, archive_stream, context);
}

struct stream *stream_find(const struct context *context, uint32_t handle)
{
    struct stream_table *table = context->streams;
    return handle == DEFAULT_STREAM ? &table->default_stream : handles_find(&table->by_handle, handle);
}

struct stream *stream_create(struct context *context, int priority, bool is_non_blocking)
{
    struct stream *stream = malloc(sizeof *stream);
    uint32_t handle = stream ? handles_add(&context->streams->by_handle, stream) : 0;
    if (!handle) {
        free(stream);
        return NULL;
    }
    *stream = (struct stream){.handle = handle, .priority = priority, .is_non_blocking = is_non_blocking};
    return stream;
}

void stream_destroy(struct context *context, struct stream *stream)
{
    stream->is_destroyed = true;
    if (stream->first)
        return;
    CALL_HOOKS(context->system, stream_destroyed, context, stream->handle);
    handles_remove(&context->streams->by_handle, stream->handle);
    free(stream);
}

enum status handle_create_stream(struct request *request)
{
    const struct command *command = request->command;
    if (!request->stream)
        return STATUS_INVALID_HANDLE;
    struct stream *stream =
        stream_create(request->context, command->new_stream.priority, command->new_stream.is_independent);
    if (!stream)
        return STATUS_OUT_OF_MEMORY;
    stream->default_handle = command->flags & COMMAND_NEW_DEFAULT ? stream->handle : request->stream->default_handle;
    request->reply.values[0] = stream->handle;
    return STATUS_OK;
}

enum status handle_destroy_stream(struct request *request)
{
    if (!request->stream || request->stream->handle == DEFAULT_STREAM)
        return STATUS_INVALID_HANDLE;
    stream_destroy(request->context, request->stream);
    return STATUS_OK;
}

/* Queueing */

void stream_list_add(struct stream_list *list, struct stream *stream)
{
    struct stream **end = list->first ? list->end : &list->first;
    *end = stream;
    stream->next_in_list = NULL;
    list->end = &stream->next_in_list;
}

struct stream *stream_list_remove(struct stream_list *list, struct stream **link)
{
    struct stream *stream = *link;
    *link = stream->next_in_list;
    if (!*link)
        list->end = link;
    return stream;
}

/* Puts a stream that has just been given its only work where the scheduler will come to it. */
static void wake(struct context *context, struct stream *stream)
{
    if (stream->group) {
        child_stream_wake(context, stream);
        return;
    }
    backlog_add(context, stream);
    backlog_admit(context);
}

enum status enqueue_work(struct request *request, struct work work)
{
    struct context *context = request->context;
    struct stream *stream = request->stream;
    if (!stream)
        return STATUS_INVALID_HANDLE;
    struct work *added = malloc(sizeof work + request->payload.length);
    if (!added)
        return STATUS_OUT_OF_MEMORY;
    context->streams->last_order++;
    *added = work;
    added->order = context->streams->last_order;
    added->annotations = request->annotations;
    added->due_ps = request->time_ps;
    added->payload_bytes = (uint32_t)request->payload.length;
    memcpy(added->payload, request->payload.start, added->payload_bytes);

    bool was_idle = !stream->first;
    INVARIANT(was_idle || stream->last->order < added->order);
    if (was_idle)
        stream->first = added;
    else
        stream->last->next = added;
    stream->last = added;
    if (was_idle)
        wake(context, stream);
    CALL_HOOKS(context->system, work_queued, request);
    return STATUS_OK;
}

/* The order of work */

bool context_has_work_up_to(const struct context *context, uint64_t order)
{
    FOR_EACH_BUSY_STREAM(stream, context)
        if (stream_has_work_up_to(stream, order))
            return true;
    return backlog_has_work_up_to(context, order);
}

bool cuda_context_has_work_up_to(const struct context *context, uint32_t default_handle, uint64_t order)
{
    FOR_EACH_BUSY_STREAM(stream, context)
        if (stream->default_handle == default_handle && stream_has_work_up_to(stream, order))
            return true;
    return backlog_has_work_up_to(context, order);
}

static bool is_default(const struct stream *stream)
{
    return stream->handle == stream->default_handle;
}

/* Whether CUDA's implicit synchronisation keeps a stream from passing `order`. A default stream waits for the blocking
 * streams of its CUDA context, and they wait for it. */
static bool waits_implicitly(const struct context *context, const struct stream *stream, uint64_t order)
{
    if (stream->is_non_blocking)
        return false;
    if (!is_default(stream)) {
        const struct stream *default_stream = stream_find(context, stream->default_handle);
        return default_stream && stream_has_work_up_to(default_stream, order);
    }
    FOR_EACH_BUSY_STREAM(other, context) {
        bool is_blocking = other != stream && other->default_handle == stream->handle && !other->is_non_blocking;
        if (is_blocking && stream_has_work_up_to(other, order))
            return true;
    }
    return backlog_has_work_up_to(context, order);
}

/* Whether a position is a node of the graph that is first in the stream, and that node has recorded its event. */
static bool node_has_recorded(const struct stream *stream, struct stream_position position)
{
    const struct work *graph = stream->first;
    return position.node_event && graph && graph->order == position.order && graph->children &&
           child_resource_find(graph->children, RESOURCE_RECORDED_EVENT, position.node_event);
}

bool position_is_reached(const struct context *context, struct stream_position position)
{
    const struct stream *stream = stream_find(context, position.stream);
    if (!stream || node_has_recorded(stream, position))
        return true;
    if (stream_has_work_up_to(stream, position.order))
        return false;
    return !is_default(stream) || !waits_implicitly(context, stream, position.order);
}

bool stream_is_blocked(const struct context *context, const struct stream *stream)
{
    const struct work *work = stream->first;
    if (waits_implicitly(context, stream, work->order))
        return true;
    return work->kind == WORK_WAIT_EVENT && !position_is_reached(context, work->awaited.position);
}

/* Whether a stream may come to a kernel. A long queue is taken to, so that each launch need not search it. */
static bool may_bring_kernels(const struct stream *stream)
{
    enum { MOST_SEARCHED = 64 };
    const struct work *work = stream->first;
    for (int i = 0; i < MOST_SEARCHED && work && work->kind != WORK_KERNEL && work->kind != WORK_GRAPH; i++)
        work = work->next;
    return work || stream->group;
}

/* Whether a stream is `ancestor`, or runs a descendant of its first work. */
static bool descends_from(const struct stream *stream, const struct stream *ancestor)
{
    while (stream != ancestor && stream->group)
        stream = stream->group->parent_stream;
    return stream == ancestor;
}

/* If all other streams are blocked, they are waiting for this one. */
bool stream_may_overlap_others(const struct context *context, const struct stream *stream)
{
    bool any_moves = false;
    bool any_kernels = false;
    FOR_EACH_CONTEXT(each, context->system) {
        if (each->streams->waiting_children.first || !backlog_is_empty(&each->streams->backlog))
            return true;
        FOR_EACH_BUSY_STREAM(other, each) {
            if (!other->first || descends_from(stream, other))
                continue;
            any_moves |= !stream_is_blocked(each, other);
            any_kernels |= may_bring_kernels(other);
        }
    }
    return any_moves && any_kernels;
}
