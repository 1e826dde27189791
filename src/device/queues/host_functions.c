/* Holds, which are how host functions take their place in a stream. When one reaches the head of its stream, the client
 * is told, and the stream stays blocked until the client releases it. */
#include "device/internal.h"

enum status queue_hold(struct request *request)
{
    struct work work = {WORK_HOLD};
    memcpy(work.hold.token, request->command->token, sizeof work.hold.token);
    enum status status = enqueue(request, work);
    request->context->holds_queued += status == STATUS_OK;
    return status;
}

static void announce(struct context *context, struct reply reply)
{
    context_answer(context, context->hold_slot, reply, NULL);
    context->hold_slot = 0;
}

static void announce_any_end(struct context *context)
{
    if (context->holds_end && !context->holds_queued && context->hold_slot)
        announce(context, (struct reply){STATUS_NOT_FOUND});
}

void holds_note_one_less(struct context *context)
{
    context->holds_queued--;
    announce_any_end(context);
}

enum status end_holds(struct request *request)
{
    request->context->holds_end = true;
    announce_any_end(request->context);
    return STATUS_OK;
}

enum status await_hold(struct request *request)
{
    struct context *context = request->context;
    if (!request->command->reply_slot || context->hold_slot)
        return STATUS_INVALID_VALUE;
    context->hold_slot = request->command->reply_slot;
    context->is_held = false;
    request->deferred = true;
    announce_any_end(context);
    return STATUS_OK;
}

enum status release_hold(struct request *request)
{
    struct context *context = request->context;
    if (!context->announced_hold)
        return STATUS_INVALID_VALUE;
    context->announced_hold->hold.is_released = true;
    context->announced_hold = NULL;
    context->is_held = false;
    return STATUS_OK;
}

bool hold_pursue(struct context *context, const struct stream *stream)
{
    struct work *work = stream->first;
    bool is_skipped = context->exit.drops_work && exit_covers(context, stream) && context->announced_hold != work;
    /* Later work may need what the host function would have done. */
    if (!work->hold.is_released && !context->client)
        context_fail(context, STATUS_UNLOADING);
    if (work->hold.is_released || is_skipped || !context->client) {
        holds_note_one_less(context);
        if (context->announced_hold == work)
            context->announced_hold = NULL;
        return true;
    }
    if (context->hold_slot && !context->announced_hold) {
        struct reply reply = {STATUS_OK};
        memcpy(reply.values, work->hold.token, sizeof reply.values);
        announce(context, reply);
        context->announced_hold = work;
    }
    context->is_held = true;
    return false;
}
