/* All times here are the host's, and count from the last sign of progress. */
#include "device/waits/teardown.h"

#include "base/host/host_clock.h"
#include "device/queues/children.h"
#include "device/queues/host_callbacks.h"
#include "exec/explain.h"
#include "ir/analysis/reach.h"

#include <stdlib.h>

/* When the user is told what the run waits for, and work that is all but sure to be endless is dropped. */
#define SHORT_PATIENCE_SECONDS 3.0
/* When work that only may be endless is dropped. */
#define LONG_PATIENCE_SECONDS 30.0

/* A warp that has run this far with no end is not merely slow to simulate. */
enum { MANY_INSTRUCTIONS = 1 << 20 };

/* How sure it is that some work is endless, from the least to the most. */
enum outlook { WILL_END, RUNS_LONG, POLLS, CANNOT_END };

struct teardown {
    struct stream_set ending;
    bool has_told_user;
    uint64_t progress;        /* what `count_progress` last gave */
    double progress_seconds;  /* when that last changed */
    double next_look_seconds; /* the outlook is costly, so it is not worked out again before this */
};

bool teardown_create(struct context *context)
{
    context->teardown = calloc(1, sizeof *context->teardown);
    return context->teardown != NULL;
}

void teardown_destroy(struct context *context)
{
    free(context->teardown);
}

void teardown_begin(struct context *context, const struct stream *default_stream)
{
    /* A process's end covers its CUDA contexts'. */
    if (context->teardown->ending.kind == STREAMS_ALL)
        return;
    struct stream_set ending = {.kind = STREAMS_ALL};
    if (default_stream)
        ending = (struct stream_set){.kind = STREAMS_OF_CUDA_CONTEXT, .default_handle = default_stream->handle};
    *context->teardown = (struct teardown){.ending = ending, .progress_seconds = host_seconds()};
    context->streams->dropped = (struct stream_set){.kind = STREAMS_NONE};
    system_note_activity(context->system);
}

void teardown_end_cuda_context(struct context *context, uint32_t default_handle)
{
    struct stream_set ending = context->teardown->ending;
    if (ending.kind != STREAMS_OF_CUDA_CONTEXT || ending.default_handle != default_handle)
        return;
    *context->teardown = (struct teardown){0};
    context->streams->dropped = (struct stream_set){.kind = STREAMS_NONE};
}

struct stream_set teardown_streams(const struct context *context)
{
    return context->teardown->ending;
}

static bool process_is_exiting(const struct context *context)
{
    return context->teardown->ending.kind == STREAMS_ALL;
}

static bool has_dropped_work(const struct context *context)
{
    return context->streams->dropped.kind != STREAMS_NONE;
}

static bool is_ending(const struct context *context, const struct stream *stream)
{
    return stream_set_has(context->teardown->ending, stream);
}

/* The running grid of a busy stream that is ending; else null. */
static struct grid *ending_grid(const struct context *context, const struct stream *stream)
{
    return is_ending(context, stream) ? stream_running_grid(stream) : NULL;
}

/* Tells the user what is still running, and what happens to it. */
static void tell_user(const struct context *context, const char *what_happens)
{
    const char *ending = process_is_exiting(context) ? "a process exited" : "a context was destroyed or reset";
    FOR_EACH_BUSY_STREAM(stream, context) {
        const struct grid *grid = ending_grid(context, stream);
        if (!grid)
            continue;
        char name[256];
        kernel_display_name(grid->launch.kernel->function->name, name, sizeof name);
        system_report(context->system, "%s while kernel %s was still running; %s", ending, name, what_happens);
        return;
    }
    const char *running = host_callback_is_running(context) ? "one of its host functions" : "a graph's loop";
    system_report(context->system, "%s while %s was still running; %s", ending, running, what_happens);
}

void teardown_drop_work(struct context *context)
{
    tell_user(context, "no end is in sight, so its queued work is dropped, as on a real GPU. To keep it, call "
                       "cudaDeviceSynchronize() first");
    context->streams->dropped = context->teardown->ending;
    context->system->is_stalled = false;
    if (process_is_exiting(context)) {
        context_fail(context, STATUS_UNLOADING);
        return;
    }
    FOR_EACH_BUSY_STREAM(stream, context) {
        struct grid *grid = ending_grid(context, stream);
        if (grid)
            device_stop_grid(context->device, grid);
    }
}

/* The worst outlook of a grid's running warps. */
static enum outlook outlook_of_grid(const struct grid *grid)
{
    enum outlook outlook = WILL_END;
    const struct op *last_searched = NULL;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        FOR_EACH_BIT(index, cta->running_warps) {
            const struct warp *warp = &cta->warps[index];
            if (warp->next != last_searched && op_never_leads_out(grid->launch.kernel, warp->next))
                return CANNOT_END;
            last_searched = warp->next;
            if (warp->progress.spinning || warp->progress.saw_stale_poll)
                outlook = POLLS;
            else if (warp->warp_instructions >= MANY_INSTRUCTIONS)
                outlook = MAX(outlook, RUNS_LONG);
        }
    return outlook;
}

static bool is_loop(const struct work *work)
{
    return work->kind == WORK_GRAPH && work->graph.command.choice == GRAPH_WHILE;
}

/* Whether a stream's work is a graph's loop, or lies within one. */
static bool is_in_loop(const struct stream *stream)
{
    while (!is_loop(stream->first) && stream->group)
        stream = stream->group->parent_stream;
    return is_loop(stream->first);
}

/* The worst outlook of all the work that is ending. */
static enum outlook outlook_of_work(const struct context *context)
{
    enum outlook outlook = WILL_END;
    FOR_EACH_BUSY_STREAM(stream, context) {
        const struct grid *grid = ending_grid(context, stream);
        enum outlook own = grid ? outlook_of_grid(grid) : WILL_END;
        if (is_ending(context, stream) && is_in_loop(stream))
            own = MAX(own, RUNS_LONG);
        outlook = MAX(outlook, own);
    }
    return outlook;
}

/* A number that changes whenever an ending stream moves on or a CTA finishes, except within a graph's loop. */
static uint64_t count_progress(const struct context *context)
{
    uint64_t progress = 0;
    FOR_EACH_BUSY_STREAM(stream, context) {
        if (!is_ending(context, stream) || (stream->group && is_in_loop(stream)))
            continue;
        const struct grid *grid = stream_running_grid(stream);
        progress += (stream->first->order << 32) + (grid ? grid->record->counters.ctas : 0);
    }
    return progress;
}

bool teardown_awaits_callback(const struct context *context)
{
    return process_is_exiting(context) && !has_dropped_work(context) && host_callback_is_running(context);
}

/* Whether work that has made no progress for so long is to be dropped. A program that resets the GPU expects its
 * kernels to finish, so there only a hopeless one is. */
static bool is_given_up(const struct context *context, double idle_seconds)
{
    if (teardown_awaits_callback(context))
        return true;
    bool is_late = idle_seconds >= LONG_PATIENCE_SECONDS;
    switch (outlook_of_work(context)) {
    case CANNOT_END: return true;
    case POLLS: return process_is_exiting(context) || is_late;
    case RUNS_LONG: return process_is_exiting(context) && is_late;
    default: return false;
    }
}

void teardown_check(struct context *context)
{
    struct teardown *teardown = context->teardown;
    if (teardown->ending.kind == STREAMS_NONE || has_dropped_work(context) || !context_is_busy(context))
        return;
    double now = host_seconds();
    uint64_t progress = count_progress(context);
    if (progress != teardown->progress) {
        teardown->progress = progress;
        teardown->progress_seconds = now;
    }
    double idle_seconds = now - teardown->progress_seconds;
    if (idle_seconds < SHORT_PATIENCE_SECONDS || now < teardown->next_look_seconds)
        return;
    teardown->next_look_seconds = now + 1;
    if (is_given_up(context, idle_seconds)) {
        teardown_drop_work(context);
    } else if (!teardown->has_told_user && outlook_of_work(context) != WILL_END) {
        tell_user(context, "Heddle waits for it, and Ctrl-C ends the run with the results so far");
        teardown->has_told_user = true;
    }
}
