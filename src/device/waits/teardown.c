/* The work that is queued when a process, or one of its CUDA contexts, ends. A card drops a process's. Here it runs on,
 * since its statistics are what the run is for; but work that shows no sign of ending is dropped, so that the run ends.
 * All times are the host's, and count from the last sign of progress. */
#include "base/host/host_clock.h"
#include "device/internal.h"
#include "exec/explain.h"
#include "exec/reach.h"

/* When the user is told what the run waits for, and work that is all but sure to be endless is dropped. */
#define SHORT_PATIENCE_SECONDS 3.0
/* When work that only may be endless is dropped. */
#define LONG_PATIENCE_SECONDS 30.0

/* A warp that has run this far with no end is not merely slow to simulate. */
enum { MANY_INSTRUCTIONS = 1 << 20 };

/* From the least to the most sure. */
enum outlook { WILL_END, RUNS_LONG, POLLS, CANNOT_END };

void exit_begin(struct context *context, const struct stream *default_stream)
{
    /* A process's end covers its contexts'. */
    if (context->exit.has_begun && !context->exit.is_for_one)
        return;
    context->exit = (struct exit_watch){.has_begun = true,
                                        .is_for_one = default_stream != NULL,
                                        .default_handle = default_stream ? default_stream->handle : 0,
                                        .progress_seconds = host_seconds()};
    deadlock_reset_watch(context->device);
}

void exit_end_for_one(struct context *context, uint32_t default_handle)
{
    if (context->exit.is_for_one && context->exit.default_handle == default_handle)
        context->exit = (struct exit_watch){0};
}

bool exit_covers(const struct context *context, const struct stream *stream)
{
    const struct exit_watch *watch = &context->exit;
    return watch->has_begun && (!watch->is_for_one || stream->default_handle == watch->default_handle);
}

/* Null unless the stream's work is ending, and is a running kernel. */
static struct grid *ending_grid(const struct context *context, const struct stream *stream)
{
    return exit_covers(context, stream) && stream->first->kind == WORK_KERNEL ? stream->first->launch.grid : NULL;
}

static void tell_user(const struct context *context, const char *what_happens)
{
    char name[256] = "";
    for (const struct stream *stream = context->busy.first; stream && !name[0]; stream = stream->next_busy)
        if (ending_grid(context, stream))
            kernel_display_name(ending_grid(context, stream)->launch.kernel->function->name, name, sizeof name);
    const char *ending = context->exit.is_for_one ? "a context was destroyed or reset" : "a process exited";
    if (name[0])
        device_report(context->device, "%s while kernel %s was still running; %s", ending, name, what_happens);
    else
        device_report(context->device, "%s while %s was still running; %s", ending,
                      context->announced_hold ? "one of its host functions" : "a graph's loop", what_happens);
}

void exit_drop_work(struct context *context)
{
    tell_user(context, "no end is in sight, so its queued work is dropped, as on a card. To keep it, call "
                       "cudaDeviceSynchronize() first");
    context->exit.drops_work = true;
    context->device->is_stalled = false;
    if (!context->exit.is_for_one) {
        context_fail(context, STATUS_UNLOADING);
        return;
    }
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (ending_grid(context, stream))
            grid_stop(context->device, ending_grid(context, stream));
}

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

/* Whether the stream's work is a graph's loop, or lies within one. */
static bool is_in_loop(const struct stream *stream)
{
    while (!is_loop(stream->first) && stream->owner)
        stream = stream->owner->home;
    return is_loop(stream->first);
}

static enum outlook outlook_of_work(const struct context *context)
{
    enum outlook outlook = WILL_END;
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy) {
        const struct grid *grid = ending_grid(context, stream);
        enum outlook own = grid ? outlook_of_grid(grid) : WILL_END;
        if (exit_covers(context, stream) && is_in_loop(stream))
            own = MAX(own, RUNS_LONG);
        outlook = MAX(outlook, own);
    }
    return outlook;
}

/* Changes whenever a stream moves on or a CTA finishes, except within a graph's loop. */
static uint64_t count_progress(const struct context *context)
{
    uint64_t progress = 0;
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy) {
        if (!exit_covers(context, stream) || (stream->owner && is_in_loop(stream)))
            continue;
        const struct grid *grid = ending_grid(context, stream);
        progress += (stream->first->order << 32) + (grid ? grid->record->counters.ctas : 0);
    }
    return progress;
}

bool exit_awaits_host_function(const struct context *context)
{
    const struct exit_watch *watch = &context->exit;
    return watch->has_begun && !watch->is_for_one && !watch->drops_work && context->announced_hold;
}

/* A program that resets the GPU expects its kernels to finish, so there only a hopeless one is dropped. */
static bool is_given_up(const struct context *context, double idle_seconds)
{
    if (exit_awaits_host_function(context))
        return true;
    bool is_late = idle_seconds >= LONG_PATIENCE_SECONDS;
    switch (outlook_of_work(context)) {
    case CANNOT_END: return true;
    case POLLS: return !context->exit.is_for_one || is_late;
    case RUNS_LONG: return !context->exit.is_for_one && is_late;
    default: return false;
    }
}

void exit_watch(struct context *context)
{
    struct exit_watch *watch = &context->exit;
    if (!watch->has_begun || watch->drops_work || !context->busy.first)
        return;
    double now = host_seconds();
    uint64_t progress = count_progress(context);
    if (progress != watch->progress) {
        watch->progress = progress;
        watch->progress_seconds = now;
    }
    if (now - watch->progress_seconds < SHORT_PATIENCE_SECONDS || now < watch->next_look_seconds)
        return;
    watch->next_look_seconds = now + 1;
    if (is_given_up(context, now - watch->progress_seconds)) {
        exit_drop_work(context);
    } else if (!watch->has_told_user && outlook_of_work(context) != WILL_END) {
        tell_user(context, "Heddle waits for it, and Ctrl-C ends the run with the results so far");
        watch->has_told_user = true;
    }
}
