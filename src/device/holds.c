/* Holds, which are how host functions take their place in a stream. When one reaches the head of its stream, the client
 * is told, and the stream stays blocked until the client releases it. */
#include "device/internal.h"

enum status queue_hold(struct request *request)
{
    struct work *work = NULL;
    enum status status = enqueue(request, (struct work){WORK_HOLD, .hold.token = request->command->token}, &work);
    request->context->holds_queued += status == STATUS_OK;
    return status;
}

enum status await_hold(struct request *request)
{
    struct context *context = request->context;
    if (!request->command->reply_slot || context->hold_slot)
        return STATUS_INVALID_VALUE;
    context->hold_slot = request->command->reply_slot;
    context->is_held = false;
    request->deferred = true;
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

bool hold_pursue(struct context *context, struct work *work)
{
    if (work->hold.is_released || !context->client) {
        context->holds_queued--;
        if (context->announced_hold == work)
            context->announced_hold = NULL;
        return true;
    }
    if (context->hold_slot && !context->announced_hold) {
        context_answer(context, context->hold_slot, (struct reply){.values = {work->hold.token}}, NULL);
        context->hold_slot = 0;
        context->announced_hold = work;
    }
    context->is_held = true;
    return false;
}
