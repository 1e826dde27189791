/* Finds kernels that spin for ever. The executor proves that no resident warp can get any further by itself
 * (exec/progress.h); this file decides whether the program still could come to their help. */
#include "base/host/host_clock.h"
#include "device/internal.h"
#include "exec/explain.h"

#include <inttypes.h>

/* How long a waiting program's other threads, or its signal handlers, are given to release a stuck kernel. */
#define GRACE_SECONDS 5.0

void deadlock_reset_watch(struct device *device)
{
    device->watch.slices = 0;
    device->watch.patience = 1;
    device->watch.stuck_since_seconds = 0;
    device->watch.polls_only_device = false;
    device->watch.is_frozen = false;
    device->watch.has_warned = false;
}

void deadlock_advance_engine(struct device *device, uint64_t limit_ps)
{
    struct engine *engine = device->engine;
    if (device->watch.stuck_since_seconds == 0) {
        engine->advance(engine, limit_ps);
    } else if (device->watch.is_frozen && !engine->is_timed) {
        engine->now_ps = limit_ps == NEVER ? engine->now_ps : MAX(engine->now_ps, limit_ps);
    } else {
        double start_seconds = host_seconds();
        engine->advance(engine, limit_ps);
        device->watch.engine_seconds += host_seconds() - start_seconds;
    }
}

/* A program that polls seldom has other things to do, so a gap counts only up to a limit. Nor does the time that Heddle
 * takes to answer count for much, or a program would lose its kernel for a few polls. */
void deadlock_note_vain_poll(struct context *context)
{
    const double most_gap_seconds = 0.1;
    const double most_answer_seconds = 100e-6;
    const struct device *device = context->device;
    if (device->watch.stuck_since_seconds == 0)
        return;
    struct vain_polls *polls = &context->vain_polls;
    double now = host_seconds();
    double answer_seconds = device->watch.engine_seconds - polls->engine_seconds;
    double gap_seconds = now - polls->last_seconds - MAX(answer_seconds - most_answer_seconds, 0);
    if (polls->last_seconds < device->watch.stuck_since_seconds)
        polls->total_seconds = 0;
    else
        polls->total_seconds += MIN(gap_seconds, most_gap_seconds);
    polls->last_seconds = now;
    polls->engine_seconds = device->watch.engine_seconds;
}

/* The program may just have written what a kernel is polling, so the proof starts again. */
void deadlock_note_wait(struct device *device)
{
    device->watch.slices = 0;
    device->watch.is_frozen = false;
    if (!device->watch.polls_only_device)
        deadlock_reset_watch(device);
}

static void begin_watch(const struct device *device)
{
    for (struct grid *grid = device->engine->grids; grid; grid = grid->next) {
        grid->retired_a_cta = false;
        for (struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
            cta_begin_watch(cta);
    }
}

static enum verdict judge(const struct device *device)
{
    enum verdict verdict = VERDICT_STUCK;
    for (const struct grid *grid = device->engine->grids; grid; grid = grid->next) {
        if (grid->retired_a_cta || grid->stopped || (!grid->ctas_resident && grid->stores_in_flight) ||
            device->engine->has_room_for(device->engine, grid))
            return VERDICT_MOVING;
        for (const struct cta *cta = grid->all_ctas; cta && verdict != VERDICT_MOVING; cta = cta->sibling)
            if (cta->live_warps) {
                enum verdict own = cta_verdict(cta);
                verdict = MIN(verdict, own);
            }
    }
    return verdict;
}

static bool grace_is_over(double since_seconds)
{
    return host_seconds() - since_seconds > GRACE_SECONDS;
}

static bool is_being_polled(const struct device *device, const struct context *context)
{
    return context->vain_polls.last_seconds >= device->watch.stuck_since_seconds;
}

static bool waiter_is_past_help(const struct device *device, const struct waiter *waiter)
{
    bool polls_only_device = device->watch.polls_only_device;
    if (waiter->deadline_ps != NEVER)
        return false;
    if (waiter->is_alone && polls_only_device)
        return true;
    return (waiter->is_alone || polls_only_device) &&
           grace_is_over(MAX(device->watch.stuck_since_seconds, waiter->since_seconds));
}

static bool is_past_help(const struct device *device, const struct context *context)
{
    if (context->is_held)
        return false;
    for (const struct waiter *waiter = context->waiters; waiter; waiter = waiter->next)
        if (waiter_is_past_help(device, waiter))
            return true;
    return device->watch.polls_only_device && is_being_polled(device, context) &&
           context->vain_polls.total_seconds > GRACE_SECONDS;
}

static const struct cta *oldest_live_cta(const struct grid *grid)
{
    const struct cta *oldest = NULL;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        oldest = cta->live_warps ? cta : oldest;
    return oldest;
}

/* Returns whether the grid has a CTA to blame. */
static bool abort_grid(struct device *device, struct grid *grid)
{
    const struct cta *oldest = oldest_live_cta(grid);
    if (!oldest)
        return false;
    grid->fault = FAULT_DEADLOCK;
    cta_explain_deadlock(oldest, &grid->message);
    if (grid_has_waiting_ctas(grid))
        error_append(&grid->message, "\n  %" PRIu64 " of its %" PRIu64 " CTAs have not started, as the GPU is full",
                     grid->cta_count - grid->ctas_started, grid->cta_count);
    grid_stop(device, grid);
    return true;
}

/* Returns whether the context had a kernel to end. */
static bool end_stuck_work(struct device *device, struct context *context)
{
    bool aborts = is_past_help(device, context);
    for (struct stream *stream = context->busy.first; stream; stream = stream->next_busy) {
        if (stream->first->kind != WORK_KERNEL || !stream->first->launch.grid)
            continue;
        /* A thread that goes on after a reset may yet write what the kernel polls. */
        bool is_hopeless = !context->exit.is_for_one || device->watch.polls_only_device || aborts;
        if (exit_covers(context, stream) && is_hopeless) {
            exit_drop_work(context);
            return true;
        }
        if (aborts && !context->exit.has_begun && abort_grid(device, stream->first->launch.grid))
            return true;
    }
    return false;
}

/* A program that does not wait may yet release the kernel, so it goes on. But the user is told why nothing happens. */
static void warn_once(struct device *device)
{
    const struct cta *cta = oldest_live_cta(device->engine->grids);
    if (!cta || device->watch.has_warned)
        return;
    struct error explanation = {""};
    cta_explain_deadlock(cta, &explanation);
    device_report(device, "a kernel has been stuck for %.0f s, and only the program can release it: %s",
                  GRACE_SECONDS + 1, explanation.message);
    device->watch.has_warned = true;
}

static void act_on_stuck_kernels(struct device *device)
{
    double since_seconds = device->watch.stuck_since_seconds;
    bool is_polled = false;
    for (struct context *context = device->contexts; context; context = context->next) {
        if (end_stuck_work(device, context))
            return;
        is_polled |= is_being_polled(device, context);
    }
    /* The extra second lets the verdict on a polled kernel come first. */
    if ((device->watch.polls_only_device || is_polled) && grace_is_over(since_seconds + 1))
        warn_once(device);
}

void deadlock_watch(struct device *device)
{
    if (engine_is_drained(device->engine))
        return;
    if (device->watch.slices++ == 0) {
        begin_watch(device);
        return;
    }
    enum verdict verdict = judge(device);
    if (verdict == VERDICT_MOVING) {
        deadlock_reset_watch(device);
    } else if (verdict == VERDICT_UNSURE && device->watch.slices > device->watch.patience) {
        device->watch.slices = 0;
        device->watch.patience *= 2;
    } else if (verdict != VERDICT_UNSURE && device->change_of_engine == CHANGE_AWAITED) {
        device->change_of_engine = CHANGE_POSTPONED;
    } else if (verdict != VERDICT_UNSURE) {
        if (device->watch.stuck_since_seconds == 0)
            device->watch.stuck_since_seconds = host_seconds();
        device->watch.polls_only_device = verdict == VERDICT_STUCK;
        device->watch.is_frozen = verdict == VERDICT_STUCK;
        act_on_stuck_kernels(device);
    }
}
