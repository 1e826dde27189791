/* Streams, events and waits. Work is numbered in the order in which its context queued it, and every dependence is a
 * statement about those numbers. */
#include "base/host/host_clock.h"
#include "device/internal.h"
#include "tools/check/hooks.h"

#include <stdlib.h>

struct stream *context_stream(struct context *context, uint32_t handle)
{
    return handle == DEFAULT_STREAM ? &context->default_stream : handles_find(&context->streams, handle);
}

void stream_list_add(struct stream_list *list, struct stream *stream)
{
    *(list->first ? list->end : &list->first) = stream;
    stream->next_busy = NULL;
    list->end = &stream->next_busy;
}

struct stream *stream_list_remove(struct stream_list *list, struct stream **link)
{
    struct stream *stream = *link;
    if (!(*link = stream->next_busy))
        list->end = link;
    return stream;
}

static bool has_work_up_to(const struct stream *stream, uint64_t order)
{
    return stream->first && stream->first->order <= order;
}

static bool is_default(const struct stream *stream)
{
    return stream->handle == stream->default_handle;
}

/* A default stream waits for all others of its CUDA context that are not independent of it, and they wait for it. */
static bool is_held_by_others(const struct context *context, const struct stream *stream, uint64_t order)
{
    if (stream->is_independent)
        return false;
    if (!is_default(stream)) {
        const struct stream *default_stream = context_stream((struct context *)context, stream->default_handle);
        return default_stream && has_work_up_to(default_stream, order);
    }
    for (const struct stream *other = context->busy.first; other; other = other->next_busy)
        if (other != stream && other->default_handle == stream->handle && !other->is_independent &&
            has_work_up_to(other, order))
            return true;
    return backlog_has_work_up_to(context, order);
}

static bool may_start(const struct context *context, const struct stream *stream)
{
    return !is_held_by_others(context, stream, stream->first->order);
}

/* A long queue is taken to have some, so that each launch need not search it. */
static bool may_bring_kernels(const struct stream *stream)
{
    enum { MOST_SEARCHED = 64 };
    const struct work *work = stream->first;
    for (int i = 0; i < MOST_SEARCHED && work && work->kind != WORK_KERNEL && work->kind != WORK_GRAPH; i++)
        work = work->next;
    return work || stream->owner;
}

static bool descends_from(const struct stream *stream, const struct stream *ancestor)
{
    while (stream != ancestor && stream->owner)
        stream = stream->owner->home;
    return stream == ancestor;
}

bool stream_is_blocked(struct context *context, const struct stream *stream)
{
    const struct work *work = stream->first;
    return !may_start(context, stream) || (work->kind == WORK_AWAIT && !mark_is_reached(context, work->awaited.mark));
}

/* If all other streams are blocked, they are waiting for this one. */
bool kernel_may_have_company(struct context *context, const struct stream *stream)
{
    bool any_moves = false, any_kernels = false;
    for (struct context *each = context->device->contexts; each; each = each->next) {
        if (each->waiting_children.first || each->backlog.oldest)
            return true;
        for (const struct stream *other = each->busy.first; other; other = other->next_busy)
            if (other->first && !descends_from(stream, other)) {
                any_moves |= !stream_is_blocked(each, other);
                any_kernels |= may_bring_kernels(other);
            }
    }
    return any_moves && any_kernels;
}

static bool has_recorded(const struct work *graph, struct mark mark)
{
    return graph && graph->order == mark.order && graph->family &&
           belonging_find(graph->family, OWN_RECORDED_EVENT, mark.node_event);
}

bool mark_is_reached(struct context *context, struct mark mark)
{
    const struct stream *stream = context_stream(context, mark.stream);
    if (stream && mark.node_event && has_recorded(stream->first, mark))
        return true;
    return !stream || (!has_work_up_to(stream, mark.order) &&
                       (!is_default(stream) || !is_held_by_others(context, stream, mark.order)));
}

enum status enqueue(struct request *request, struct work work)
{
    struct context *context = request->context;
    struct stream *stream = request->stream;
    if (!stream)
        return STATUS_INVALID_HANDLE;
    work.order = ++context->last_order;
    work.circumstances = circumstances_of(request);
    work.due_ps = request->time_ps;
    work.payload_bytes = (uint32_t)request->payload.length;
    struct work *added = malloc(sizeof work + work.payload_bytes);
    if (!added)
        return STATUS_OUT_OF_MEMORY;
    *added = work;
    memcpy(added->payload, request->payload.start, work.payload_bytes);
    bool was_idle = !stream->first;
    *(was_idle ? &stream->first : &stream->last->next) = added;
    stream->last = added;
    if (was_idle && stream->owner) {
        family_note_busy(context, stream);
    } else if (was_idle) {
        backlog_add(context, stream);
        backlog_admit(context);
    }
    checker_work_queued(request);
    return STATUS_OK;
}

/* Gives the object's handle, or frees it. */
static uint32_t add_object(struct handles *handles, void *object)
{
    uint32_t handle = object ? handles_add(handles, object) : 0;
    if (!handle)
        free(object);
    return handle;
}

struct stream *stream_create(struct context *context, int priority, bool is_independent)
{
    uint32_t handle = add_object(&context->streams, calloc(1, sizeof(struct stream)));
    struct stream *stream = handles_find(&context->streams, handle);
    if (stream)
        *stream = (struct stream){handle, priority, is_independent};
    return stream;
}

void stream_destroy(struct context *context, struct stream *stream)
{
    stream->is_destroyed = true;
    if (stream->first)
        return;
    checker_stream_destroyed(context, stream->handle);
    handles_remove(&context->streams, stream->handle);
    free(stream);
}

enum status create_stream(struct request *request)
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

enum status destroy_stream(struct request *request)
{
    if (!request->stream || request->stream->handle == DEFAULT_STREAM)
        return STATUS_INVALID_HANDLE;
    stream_destroy(request->context, request->stream);
    return STATUS_OK;
}

static struct event *requested_event(const struct request *request)
{
    return handles_find(&request->context->events, request->command->handle);
}

uint32_t event_create(struct context *context)
{
    return add_object(&context->events, calloc(1, sizeof(struct event)));
}

void event_destroy(struct context *context, uint32_t handle)
{
    checker_event_destroyed(context, handle);
    free(handles_find(&context->events, handle));
    handles_remove(&context->events, handle);
}

enum status create_event(struct request *request)
{
    return (request->reply.values[0] = event_create(request->context)) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

enum status destroy_event(struct request *request)
{
    if (!requested_event(request))
        return STATUS_INVALID_HANDLE;
    event_destroy(request->context, request->command->handle);
    return STATUS_OK;
}

/* A graph may come to an event's time after the event has been destroyed. */
enum status record_event(struct request *request)
{
    struct event *event = requested_event(request);
    enum record_part part = request->command->record;
    if (!event && part != RECORD_TIME)
        return STATUS_INVALID_HANDLE;
    enum status status = enqueue(request, (struct work){WORK_RECORD, .record = {request->command->handle, part}});
    if (status != STATUS_OK || part == RECORD_TIME)
        return status;
    const struct stream *stream = request->stream;
    event->record = stream->last;
    event->mark = (struct mark){.stream = stream->handle, .order = request->context->last_order};
    if (part == RECORD_ORDER && stream->last_graph_order) {
        event->mark.order = stream->last_graph_order;
        event->mark.node_event = request->command->handle;
    }
    return STATUS_OK;
}

void event_happen(struct context *context, const struct stream *stream)
{
    const struct work *work = stream->first;
    struct event *event = handles_find(&context->events, work->record.event);
    bool is_node = work->record.part == RECORD_TIME && stream->owner;
    /* With no memory for this, the event is still reached at the graph's end. */
    if (is_node)
        belonging_need(stream_root(stream)->first->family, OWN_RECORDED_EVENT, work->record.event);
    if (!event)
        return;
    /* Only an event's latest record gives it its time. */
    bool is_latest = is_node ? event->mark.order <= stream_root(stream)->first->order
                             : work->record.part == RECORD_BOTH && event->mark.order == work->order;
    if (is_latest)
        event->time_ps = context->device->engine->now_ps;
}

enum status await_event(struct request *request)
{
    bool is_node = request->stream && request->stream->owner && request->stream->owner->graph;
    const struct event *event =
        is_node ? graph_awaited_event(request->stream, request->command->handle) : requested_event(request);
    return event ? enqueue(request, (struct work){WORK_AWAIT, .awaited = *event}) : STATUS_INVALID_HANDLE;
}

static enum status add_waiter(struct request *request, struct waiter waiter)
{
    struct context *context = request->context;
    waiter.slot = request->command->reply_slot;
    waiter.deadline_ps = request->command->flags & COMMAND_POLLS ? context->clock_ps : NEVER;
    waiter.is_alone = request->command->flags & COMMAND_ALONE;
    waiter.since_seconds = context->device->watch.stuck_since_seconds != 0 ? host_seconds() : 0;
    waiter.orders_nothing = request->command->flags & COMMAND_ORDERS_NOTHING;
    waiter.next = context->waiters;
    if (!waiter.slot)
        return STATUS_INVALID_VALUE;
    struct waiter *added = malloc(sizeof waiter);
    if (!added)
        return STATUS_OUT_OF_MEMORY;
    *added = waiter;
    context->waiters = added;
    request->deferred = true;
    if (!(request->command->flags & COMMAND_POLLS))
        deadlock_note_wait(context->device);
    return STATUS_OK;
}

enum status defer_until(struct request *request, struct mark mark)
{
    return add_waiter(request, (struct waiter){.mark = mark});
}

enum status wait_for_context(struct request *request)
{
    struct context *context = request->context;
    bool is_for_one = request->command->flags & COMMAND_ONE_CUDA_CONTEXT;
    if (is_for_one && !request->stream)
        return STATUS_INVALID_HANDLE;
    if (request->command->flags & COMMAND_EXITS)
        exit_begin(context, is_for_one ? request->stream : NULL);
    return add_waiter(request, (struct waiter){.scope = is_for_one ? WAITS_FOR_CUDA_CONTEXT : WAITS_FOR_ALL,
                                               .mark = {request->command->stream, context->last_order}});
}

enum status wait_for_stream(struct request *request)
{
    if (!request->stream)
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

struct work *awaited_record(struct context *context, const struct work *awaiting)
{
    if (awaiting->awaited.mark.node_event)
        return NULL;
    const struct stream *stream = context_stream(context, awaiting->awaited.mark.stream);
    return stream && has_work_up_to(stream, awaiting->awaited.mark.order) ? awaiting->awaited.record : NULL;
}

bool context_has_work_up_to(const struct context *context, uint64_t order)
{
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (has_work_up_to(stream, order))
            return true;
    return backlog_has_work_up_to(context, order);
}

static bool cuda_context_has_work_up_to(const struct context *context, struct mark mark)
{
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (stream->default_handle == mark.stream && has_work_up_to(stream, mark.order))
            return true;
    return backlog_has_work_up_to(context, mark.order);
}

static bool is_satisfied(struct context *context, const struct waiter *waiter)
{
    /* A process that exits does not wait for a host function that has been given up. */
    if (context->exit.drops_work && !context->exit.is_for_one && context->announced_hold)
        return true;
    switch (waiter->scope) {
    case WAITS_FOR_ALL: return !context_has_work_up_to(context, waiter->mark.order);
    case WAITS_FOR_CUDA_CONTEXT: return !cuda_context_has_work_up_to(context, waiter->mark);
    default: return mark_is_reached(context, waiter->mark);
    }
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
        if (!satisfied)
            deadlock_note_vain_poll(context);
        else if (waiter->scope == WAITS_FOR_CUDA_CONTEXT)
            exit_end_for_one(context, waiter->mark.stream);
        if (satisfied && !waiter->orders_nothing)
            checker_wait_ended(context, waiter);
        context->clock_ps = MAX(context->clock_ps, now_ps);
        context_answer(context, waiter->slot, (struct reply){satisfied ? context->status : STATUS_NOT_READY}, NULL);
        *link = waiter->next;
        free(waiter);
        answered = true;
    }
    return answered;
}
