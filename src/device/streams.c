/* Streams, events and waits. Work is numbered in the order in which its context queued it, and every dependence is a
 * statement about those numbers. */
#include "device/internal.h"

#include <stdlib.h>

struct stream *context_stream(struct context *context, uint32_t handle)
{
    return handle == DEFAULT_STREAM ? &context->default_stream : handles_find(&context->streams, handle);
}

static struct stream *requested_stream(const struct request *request)
{
    struct stream *stream = context_stream(request->context, request->command->stream);
    return stream && !stream->is_destroyed ? stream : NULL;
}

static bool has_work_up_to(const struct stream *stream, uint64_t order)
{
    return stream->first && stream->first->order <= order;
}

/* The default stream waits for all others that are not independent of it, and they wait for it. */
static bool is_held_by_others(const struct context *context, const struct stream *stream, uint64_t order)
{
    if (stream != &context->default_stream)
        return !stream->is_independent && has_work_up_to(&context->default_stream, order);
    for (const struct stream *other = context->busy_streams; other; other = other->next_busy)
        if (other != stream && !other->is_independent && has_work_up_to(other, order))
            return true;
    return false;
}

bool may_start(const struct context *context, const struct stream *stream)
{
    return !is_held_by_others(context, stream, stream->first->order);
}

bool mark_is_reached(struct context *context, struct mark mark)
{
    const struct stream *stream = context_stream(context, mark.stream);
    return !stream || (!has_work_up_to(stream, mark.order) &&
                       (mark.stream != DEFAULT_STREAM || !is_held_by_others(context, stream, mark.order)));
}

enum status enqueue(struct request *request, struct work work, struct work **added)
{
    struct context *context = request->context;
    struct stream *stream = requested_stream(request);
    if (!stream)
        return STATUS_INVALID_HANDLE;
    work.order = ++context->last_order;
    work.due_ps = context->clock_ps;
    work.payload_bytes = (uint32_t)request->payload.length;
    if (!(*added = malloc(sizeof work + work.payload_bytes)))
        return STATUS_OUT_OF_MEMORY;
    **added = work;
    memcpy((*added)->payload, request->payload.start, work.payload_bytes);
    if (stream->first) {
        stream->last->next = *added;
    } else {
        struct stream **last = &context->busy_streams;
        while (*last)
            last = &(*last)->next_busy;
        *last = stream;
        stream->next_busy = NULL;
        stream->first = *added;
    }
    stream->last = *added;
    return STATUS_OK;
}

static enum status add_object(struct request *request, struct handles *handles, void *object)
{
    if (object && (request->reply.values[0] = handles_add(handles, object)))
        return STATUS_OK;
    free(object);
    return STATUS_OUT_OF_MEMORY;
}

enum status create_stream(struct request *request)
{
    struct stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (struct stream){.handle = request->context->streams.count + 1,
                                  .priority = request->command->new_stream.priority,
                                  .is_independent = request->command->new_stream.is_independent};
    return add_object(request, &request->context->streams, stream);
}

enum status destroy_stream(struct request *request)
{
    struct stream *stream = requested_stream(request);
    if (!stream || stream->handle == DEFAULT_STREAM)
        return STATUS_INVALID_HANDLE;
    stream->is_destroyed = true;
    if (!stream->first) {
        handles_remove(&request->context->streams, stream->handle);
        free(stream);
    }
    return STATUS_OK;
}

static struct event *requested_event(const struct request *request)
{
    return handles_find(&request->context->events, request->command->handle);
}

enum status create_event(struct request *request)
{
    return add_object(request, &request->context->events, calloc(1, sizeof(struct event)));
}

enum status destroy_event(struct request *request)
{
    struct event *event = requested_event(request);
    if (!event)
        return STATUS_INVALID_HANDLE;
    handles_remove(&request->context->events, request->command->handle);
    free(event);
    return STATUS_OK;
}

enum status record_event(struct request *request)
{
    struct event *event = requested_event(request);
    struct work *work = NULL;
    enum status status = event ? enqueue(request, (struct work){WORK_RECORD, .event = request->command->handle}, &work)
                               : STATUS_INVALID_HANDLE;
    if (status == STATUS_OK)
        event->mark = (struct mark){request->command->stream, work->order};
    return status;
}

void event_happen(struct context *context, const struct work *record)
{
    struct event *event = handles_find(&context->events, record->event);
    if (event && event->mark.order == record->order)
        event->time_ps = context->device->engine->now_ps;
}

enum status await_event(struct request *request)
{
    const struct event *event = requested_event(request);
    struct work *work = NULL;
    return event ? enqueue(request, (struct work){WORK_AWAIT, .awaited = event->mark}, &work) : STATUS_INVALID_HANDLE;
}

static enum status add_waiter(struct request *request, struct waiter waiter)
{
    struct context *context = request->context;
    waiter.slot = request->command->reply_slot;
    waiter.deadline_ps = request->command->flags & COMMAND_POLLS ? context->clock_ps : NEVER;
    waiter.is_alone = request->command->flags & COMMAND_ALONE;
    waiter.next = context->waiters;
    if (!waiter.slot)
        return STATUS_INVALID_VALUE;
    struct waiter *added = malloc(sizeof waiter);
    if (!added)
        return STATUS_OUT_OF_MEMORY;
    *added = waiter;
    context->waiters = added;
    request->deferred = true;
    /* The program may just have written what a kernel is polling. */
    deadlock_reset_watch(context->device);
    return STATUS_OK;
}

enum status defer_until(struct request *request, struct mark mark)
{
    return add_waiter(request, (struct waiter){.mark = mark});
}

enum status wait_for_context(struct request *request)
{
    return add_waiter(request, (struct waiter){.covers_context = true, .mark.order = request->context->last_order});
}

enum status wait_for_stream(struct request *request)
{
    if (!requested_stream(request))
        return STATUS_INVALID_HANDLE;
    return defer_until(request, (struct mark){request->command->stream, request->context->last_order});
}

enum status wait_for_event(struct request *request)
{
    const struct event *event = requested_event(request);
    return event ? defer_until(request, event->mark) : STATUS_INVALID_HANDLE;
}

enum status event_time(struct request *request)
{
    const struct event *event = requested_event(request);
    if (!event || !event->mark.order)
        return STATUS_INVALID_HANDLE;
    request->reply.values[0] = event->time_ps;
    return mark_is_reached(request->context, event->mark) ? STATUS_OK : STATUS_NOT_READY;
}

static bool is_satisfied(struct context *context, const struct waiter *waiter)
{
    if (!waiter->covers_context)
        return mark_is_reached(context, waiter->mark);
    for (const struct stream *stream = context->busy_streams; stream; stream = stream->next_busy)
        if (has_work_up_to(stream, waiter->mark.order))
            return false;
    return true;
}

bool answer_waiters(struct context *context)
{
    uint64_t now_ps = context->device->engine->now_ps;
    bool answered = false;
    for (struct waiter **link = &context->waiters; *link;) {
        struct waiter *waiter = *link;
        bool satisfied = is_satisfied(context, waiter);
        if (!satisfied && now_ps < waiter->deadline_ps) {
            link = &waiter->next;
            continue;
        }
        context->clock_ps = MAX(context->clock_ps, now_ps);
        context_answer(context, waiter->slot, (struct reply){satisfied ? context->status : STATUS_NOT_READY}, NULL);
        *link = waiter->next;
        free(waiter);
        answered = true;
    }
    return answered;
}
