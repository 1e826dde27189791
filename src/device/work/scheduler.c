/* The life of the work at the head of a stream: it waits for its turn and its time, is performed, and waits for any
 * children. */
#include "device/internal.h"
#include "device/transfers.h"
#include "tools/check/hooks.h"

#include <stdlib.h>

/* When work that starts now is to be performed. */
static uint64_t start(struct context *context, const struct work *work)
{
    const struct hardware *hardware = context->device->options.hardware;
    uint64_t now_ps = context->device->engine->now_ps;
    switch (work->kind) {
    case WORK_KERNEL:
        return now_ps + (work->launch.record->parent ? hardware->child_launch_latency_ps : hardware->launch_latency_ps);
    case WORK_COPY:
    case WORK_FILL: return transfer_begin(context, work);
    /* A choice takes time, or a loop of nothing would keep the device from all else. */
    case WORK_GRAPH:
        return now_ps + (work->graph.command.choice == GRAPH_ALWAYS ? 0 : MAX(hardware->launch_latency_ps, 1));
    default: return now_ps;
    }
}

static bool is_for_host(const struct context *context, uint64_t address)
{
    const struct range *range = memory_find(&context->memory, address);
    return range && range->kind & (MEMORY_PINNED | MEMORY_STAGING);
}

/* Returns whether the work's own part is over. */
static bool perform(struct context *context, struct stream *stream)
{
    struct work *work = stream->first;
    /* A launch that is being verified must find the same memory on both sides. */
    if (context->device->verification.work &&
        (work->kind == WORK_COPY || work->kind == WORK_FILL || work->kind == WORK_FREE))
        return false;
    switch (work->kind) {
    case WORK_KERNEL: launch_begin(context, stream); return context->status != STATUS_OK;
    case WORK_HOLD: return hold_pursue(context, stream);
    case WORK_GRAPH: graph_begin(context, stream); break;
    case WORK_RECORD: event_happen(context, stream); break;
    case WORK_COPY:
    case WORK_FILL:
        checker_transfer_is_due(context, stream);
        transfer_finish(context, work);
        if (!is_for_host(context, work->copy.to))
            deadlock_reset_watch(context->device);
        break;
    case WORK_FREE:
        if (context_free(context, work->address, ORDERED_MEMORY) != STATUS_OK) {
            device_report(context->device, "memory was freed twice, once in a stream");
            context_fail(context, STATUS_INVALID_VALUE);
        }
        break;
    case WORK_AWAIT:
    case WORK_NOTHING: break;
    }
    return true;
}

static bool is_due(const struct work *work, uint64_t now_ps, uint64_t *next_ps)
{
    if (work->due_ps > now_ps)
        *next_ps = MIN(*next_ps, work->due_ps);
    return work->due_ps <= now_ps;
}

/* Returns whether that is over; if not, and it waits only for time, lowers `next_ps` to when. */
static bool pursue_own_part(struct context *context, struct stream *stream, uint64_t *next_ps)
{
    struct work *work = stream->first;
    uint64_t now_ps = context->device->engine->now_ps;
    if (work->kind == WORK_KERNEL && work->launch.grid) {
        if (!grid_is_done(work->launch.grid))
            return false;
        if (!launch_finish(context, work) && !work->launch.has_ended)
            return true;
    }
    if (stream_is_dropped(context, stream))
        return work->kind != WORK_HOLD || hold_pursue(context, stream);
    if (work->kind == WORK_KERNEL && work->launch.has_ended)
        return is_due(work, now_ps, next_ps);
    if (stream_is_blocked(context, stream))
        return false;
    if (work->due_ps <= now_ps && !work->started) {
        work->started = true;
        checker_work_started(context, stream);
        work->due_ps = start(context, work);
    }
    return is_due(work, now_ps, next_ps) && perform(context, stream);
}

/* Returns whether the stream's first work has ended, or has begun anew. */
static bool pursue(struct context *context, struct stream *stream, uint64_t *next_ps)
{
    struct work *work = stream->first;
    work->is_performed = work->is_performed || pursue_own_part(context, stream, next_ps);
    if (!work->is_performed || (work->family && !family_is_over(context, work->family)))
        return false;
    if (work->kind == WORK_KERNEL)
        launch_conclude(context, stream);
    checker_work_ended(context, stream);
    /* Its nodes that never started have no records to show it. */
    if (work->kind == WORK_GRAPH && stream_is_dropped(context, stream))
        results_note(&context->device->results, RUN_ABANDONED, "a graph did not run to its end");
    family_destroy(context, work->family);
    if (work->repeats) {
        work->family = NULL;
        work->started = work->is_performed = work->repeats = false;
        return true;
    }
    if (work->kind == WORK_GRAPH)
        graph_forget_launch(context, work);
    while (work->kind == WORK_RECORD && work->record.sleepers.first)
        stream_list_add(&context->waiting_children,
                        stream_list_remove(&work->record.sleepers, &work->record.sleepers.first));
    stream->first = work->next;
    free(work);
    return true;
}

/* Whether a client's stream has come to work that is younger than some in the backlog. */
static bool must_give_way(const struct context *context, const struct stream *stream)
{
    return !stream->owner && backlog_has_work_up_to(context, stream->first->order);
}

/* Whether a busy stream has no more use for its place. A child's has none while it only waits. */
static bool leaves_busy_list(struct context *context, const struct stream *stream)
{
    const struct work *work = stream->first;
    if (!work)
        return true;
    if (!stream->owner)
        return must_give_way(context, stream);
    return work->is_performed || (work->kind == WORK_AWAIT && awaited_record(context, work));
}

/* Puts a stream that has left the busy list where it will be found again, or ends it. */
static void set_aside(struct context *context, struct stream *stream)
{
    struct work *work = stream->first;
    if (!stream->owner)
        backlog_give_up_place(context, stream);
    else if (!work)
        family_note_drained(context, stream);
    else if (work->is_performed)
        work->family->is_dormant = true;
    else
        stream_list_add(&awaited_record(context, work)->record.sleepers, stream);
    if (!work && stream->is_destroyed)
        stream_destroy(context, stream);
}

bool pursue_streams(struct context *context, uint64_t *next_ps)
{
    bool moved = false;
    settle_registered_memory(context);
    for (struct stream **link = &context->busy.first; *link;) {
        struct stream *stream = *link;
        while (stream->first && !must_give_way(context, stream) && pursue(context, stream, next_ps))
            moved = true;
        if (leaves_busy_list(context, stream))
            set_aside(context, stream_list_remove(&context->busy, link));
        else
            link = &stream->next_busy;
    }
    pursue_retirements(context, false);
    moved |= backlog_admit(context);
    moved |= admit_children(context);
    return moved;
}

/* Families go first, as they still name streams. */
void abandon_work(struct context *context)
{
    for (uint32_t handle = DEFAULT_STREAM; handle <= context->streams.count; handle++) {
        const struct stream *stream = context_stream(context, handle);
        if (stream && stream->first)
            family_destroy(context, stream->first->family);
    }
    for (uint32_t handle = DEFAULT_STREAM; handle <= context->streams.count; handle++) {
        const struct stream *stream = context_stream(context, handle);
        for (struct work *work = stream ? stream->first : NULL, *next = NULL; work; work = next) {
            next = work->next;
            if (work->kind == WORK_KERNEL)
                grid_destroy(work->launch.grid);
            if (work->kind == WORK_GRAPH)
                free(work->graph.awaited);
            free(work);
        }
    }
}
