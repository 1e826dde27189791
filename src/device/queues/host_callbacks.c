#include "device/queues/host_callbacks.h"

#include "base/formats/archive.h"
#include "base/invariant.h"

#include <stdlib.h>

struct host_callbacks {
    size_t queued;        /* callbacks that are not over, and launches of graphs that hold some */
    uint32_t reply_slot;  /* of the thread's request for the next one; 0 if it has none open */
    struct work *running; /* the one that the thread was last given, until it returns */
    bool are_ending;      /* the program will queue no more */
    bool blocks_stream;
};

bool host_callbacks_create(struct context *context)
{
    context->host_callbacks = calloc(1, sizeof *context->host_callbacks);
    return context->host_callbacks != NULL;
}

void host_callbacks_destroy(struct context *context)
{
    free(context->host_callbacks);
}

void host_callbacks_archive(struct archive *archive, struct context *context)
{
    ARCHIVE(archive, context->host_callbacks->reply_slot);
    ARCHIVE(archive, context->host_callbacks->are_ending);
}

/* Answers the thread's open request. */
static void answer_thread(struct context *context, struct reply reply)
{
    context_answer(context, context->host_callbacks->reply_slot, reply, NULL);
    context->host_callbacks->reply_slot = 0;
}

static void dismiss_thread_if_done(struct context *context)
{
    const struct host_callbacks *callbacks = context->host_callbacks;
    if (callbacks->are_ending && !callbacks->queued && callbacks->reply_slot)
        answer_thread(context, (struct reply){.status = STATUS_NOT_FOUND});
}

static void count_one_less(struct context *context)
{
    INVARIANT(context->host_callbacks->queued > 0);
    context->host_callbacks->queued--;
    dismiss_thread_if_done(context);
}

enum status handle_queue_callback(struct request *request)
{
    struct work work = {.kind = WORK_HOST_CALLBACK};
    memcpy(work.callback.token, request->command->token, sizeof work.callback.token);
    enum status status = enqueue_work(request, work);
    if (status == STATUS_OK)
        request->context->host_callbacks->queued++;
    return status;
}

enum status handle_await_callback(struct request *request)
{
    struct host_callbacks *callbacks = request->context->host_callbacks;
    if (!request->command->reply_slot || callbacks->reply_slot)
        return STATUS_INVALID_VALUE;
    callbacks->reply_slot = request->command->reply_slot;
    callbacks->blocks_stream = false;
    request->is_deferred = true;
    dismiss_thread_if_done(request->context);
    return STATUS_OK;
}

enum status handle_finish_callback(struct request *request)
{
    struct host_callbacks *callbacks = request->context->host_callbacks;
    if (!callbacks->running)
        return STATUS_INVALID_VALUE;
    callbacks->running->callback.has_returned = true;
    callbacks->running = NULL;
    callbacks->blocks_stream = false;
    return STATUS_OK;
}

enum status handle_end_callbacks(struct request *request)
{
    request->context->host_callbacks->are_ending = true;
    dismiss_thread_if_done(request->context);
    return STATUS_OK;
}

bool host_callback_advance(struct context *context, const struct stream *stream)
{
    struct host_callbacks *callbacks = context->host_callbacks;
    struct work *work = stream->first;
    bool is_skipped = stream_set_has(context->streams->dropped, stream) && callbacks->running != work;
    /* Later work may need what the function would have done. */
    if (!work->callback.has_returned && !context->client)
        context_fail(context, STATUS_UNLOADING);
    if (work->callback.has_returned || is_skipped || !context->client) {
        count_one_less(context);
        if (callbacks->running == work)
            callbacks->running = NULL;
        return true;
    }
    if (callbacks->reply_slot && !callbacks->running) {
        struct reply reply = {.status = STATUS_OK};
        memcpy(reply.values, work->callback.token, sizeof reply.values);
        answer_thread(context, reply);
        callbacks->running = work;
    }
    callbacks->blocks_stream = true;
    return false;
}

void host_callbacks_add_graph(struct context *context)
{
    context->host_callbacks->queued++;
}

void host_callbacks_remove_graph(struct context *context)
{
    count_one_less(context);
}

bool host_callbacks_are_queued(const struct context *context)
{
    return context->host_callbacks->queued != 0;
}

bool host_callback_is_running(const struct context *context)
{
    return context->host_callbacks->running != NULL;
}

bool host_callback_blocks_stream(const struct context *context)
{
    return context->host_callbacks->blocks_stream;
}

bool host_callback_is_awaited(const struct context *context)
{
    return context->host_callbacks->reply_slot != 0;
}
