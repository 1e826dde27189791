/* The work that a process leaves queued when it ends. A card drops it. Here it runs on, since its statistics are what
 * the run is for; but a kernel that shows no sign of ending is dropped too, so that the run ends. */
#include "base/host_clock.h"
#include "device/internal.h"
#include "ptx/exec/explain.h"

/* How long the host's clock may go with no CTA finishing, before a kernel is taken to be endless. */
#define PATIENCE_SECONDS 3.0

/* A warp that has run this far with no end is not merely slow to simulate. */
enum { MANY_INSTRUCTIONS = 1 << 20 };

static const struct grid *grid_running_in(const struct stream *stream)
{
    return stream->first->kind == WORK_KERNEL ? stream->first->launch.grid : NULL;
}

void exit_begin(struct context *context)
{
    context->exit = (struct exit_watch){.has_begun = true, .progress_seconds = host_seconds()};
    deadlock_reset_watch(context->device);
}

void exit_drop_work(struct context *context)
{
    char name[256] = "";
    for (const struct stream *stream = context->busy.first; stream && !name[0]; stream = stream->next_busy)
        if (grid_running_in(stream))
            kernel_display_name(grid_running_in(stream)->launch.kernel->function->name, name, sizeof name);
    if (name[0])
        device_report(context->device,
                      "a process exited, or reset the GPU, while kernel %s was still running with no end in sight; its "
                      "queued work is dropped, as on a card. To keep it, call cudaDeviceSynchronize() first",
                      name);
    context_fail(context, STATUS_UNLOADING);
}

static bool may_be_endless(const struct grid *grid)
{
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        FOR_EACH_BIT(index, cta->running_warps) {
            const struct warp *warp = &cta->warps[index];
            bool polls = warp->progress.spinning || warp->progress.saw_stale_poll;
            if (polls || warp->warp_instructions >= MANY_INSTRUCTIONS)
                return true;
        }
    return false;
}

/* Changes whenever one of the context's CTAs finishes or another of its host functions starts, or any kernel ends. */
static uint64_t count_progress(const struct context *context)
{
    uint64_t progress = context->device->kernels_done << 32;
    if (context->announced_hold)
        progress += context->announced_hold->order;
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (grid_running_in(stream))
            progress += grid_running_in(stream)->record->counters.ctas;
    return progress;
}

bool exit_awaits_host_function(const struct context *context)
{
    return context->exit.has_begun && context->announced_hold && !context->exit.has_given_up_on_host_function;
}

static void give_up_on_host_function(struct context *context)
{
    device_report(context->device, "a process exited, or reset the GPU, while one of its host functions was still "
                                   "running; its queued work is dropped");
    context->exit.has_given_up_on_host_function = true;
    context_fail(context, STATUS_UNLOADING);
    context->device->is_stalled = false;
}

void exit_watch(struct context *context)
{
    struct exit_watch *watch = &context->exit;
    if (!watch->has_begun)
        return;
    uint64_t progress = count_progress(context);
    if (progress != watch->progress) {
        watch->progress = progress;
        watch->progress_seconds = host_seconds();
    }
    if (host_seconds() - watch->progress_seconds < PATIENCE_SECONDS)
        return;
    if (exit_awaits_host_function(context))
        give_up_on_host_function(context);
    if (context->status != STATUS_OK)
        return;
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        if (grid_running_in(stream) && may_be_endless(grid_running_in(stream))) {
            exit_drop_work(context);
            return;
        }
}
