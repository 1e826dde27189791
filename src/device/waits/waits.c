#include "device/waits/waits.h"

#include "base/host/host_clock.h"
#include "device/queues/event.h"
#include "device/queues/host_callbacks.h"
#include "device/waits/deadlock.h"
#include "device/waits/teardown.h"

#include <stdlib.h>

void waits_destroy(struct context *context)
{
    while (context->waiters) {
        struct waiter *waiter = context->waiters;
        context->waiters = waiter->next;
        free(waiter);
    }
}

/* Holds back a request's reply. */
static enum status add_waiter(struct request *request, enum wait_scope scope, struct stream_position position)
{
    struct context *context = request->context;
    const struct command *command = request->command;
    if (!command->reply_slot)
        return STATUS_INVALID_VALUE;
    struct waiter *waiter = malloc(sizeof *waiter);
    if (!waiter)
        return STATUS_OUT_OF_MEMORY;
    bool is_query = command->flags & COMMAND_POLLS;
    *waiter = (struct waiter){.scope = scope,
                              .position = position,
                              .reply_slot = command->reply_slot,
                              .deadline_ps = is_query ? context->clock_ps : NEVER,
                              .is_alone = command->flags & COMMAND_ALONE,
                              .orders_nothing = command->flags & COMMAND_ORDERS_NOTHING,
                              .since_seconds = deadlock_is_suspected(context->system) ? host_seconds() : 0,
                              .next = context->waiters};
    context->waiters = waiter;
    request->is_deferred = true;
    if (!is_query)
        deadlock_note_wait(context->system);
    return STATUS_OK;
}

/* The position after all that has been queued so far in the request's stream. */
static struct stream_position present_position(const struct request *request)
{
    return (struct stream_position){.stream = request->command->stream, .order = request->context->streams->last_order};
}

enum status handle_wait_for_context(struct request *request)
{
    bool is_for_one = request->command->flags & COMMAND_ONE_CUDA_CONTEXT;
    if (is_for_one && !request->stream)
        return STATUS_INVALID_HANDLE;
    if (request->command->flags & COMMAND_EXITS)
        teardown_begin(request->context, is_for_one ? request->stream : NULL);
    return add_waiter(request, is_for_one ? WAITS_FOR_CUDA_CONTEXT : WAITS_FOR_ALL, present_position(request));
}

enum status handle_wait_for_stream(struct request *request)
{
    if (!request->stream)
        return STATUS_INVALID_HANDLE;
    return add_waiter(request, WAITS_FOR_POSITION, present_position(request));
}

enum status handle_wait_for_event(struct request *request)
{
    const struct event *event = event_find(request->context, request->command->handle);
    if (!event)
        return STATUS_INVALID_HANDLE;
    return add_waiter(request, WAITS_FOR_POSITION, event->position);
}

/* Whether the work that a waiter waits for is done. */
static bool is_satisfied(const struct context *context, const struct waiter *waiter)
{
    /* A process that exits does not wait for a host callback that has been given up. */
    if (context->streams->dropped.kind == STREAMS_ALL && host_callback_is_running(context))
        return true;
    struct stream_position position = waiter->position;
    switch (waiter->scope) {
    case WAITS_FOR_ALL: return !context_has_work_up_to(context, position.order);
    case WAITS_FOR_CUDA_CONTEXT: return !cuda_context_has_work_up_to(context, position.stream, position.order);
    default: return position_is_reached(context, position);
    }
}

/* Tells the program that a waiter's work is done, or that it is not ready. */
static void answer(struct context *context, const struct waiter *waiter, bool is_done)
{
    if (!is_done)
        deadlock_note_failed_query(context);
    if (is_done && waiter->scope == WAITS_FOR_CUDA_CONTEXT)
        teardown_end_cuda_context(context, waiter->position.stream);
    if (is_done && !waiter->orders_nothing)
        CALL_HOOKS(context->system, wait_ended, context, waiter);
    context_set_clock(context, context->system->now_ps);
    context_answer(context, waiter->reply_slot, (struct reply){.status = is_done ? context->status : STATUS_NOT_READY},
                   NULL);
}

bool waits_answer(struct context *context, uint64_t *next_ps)
{
    bool has_answered = false;
    for (struct waiter **link = &context->waiters; *link;) {
        struct waiter *waiter = *link;
        bool is_done = is_satisfied(context, waiter);
        if (!is_done && context->system->now_ps < waiter->deadline_ps) {
            *next_ps = MIN(*next_ps, waiter->deadline_ps);
            link = &waiter->next;
            continue;
        }
        answer(context, waiter, is_done);
        *link = waiter->next;
        free(waiter);
        has_answered = true;
    }
    return has_answered;
}
