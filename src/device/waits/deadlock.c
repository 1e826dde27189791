#include "device/waits/deadlock.h"

#include "base/host/host_clock.h"
#include "device/queues/host_callbacks.h"
#include "device/waits/teardown.h"
#include "device/waits/waits.h"
#include "exec/explain.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a waiting program's other threads, or its signal handlers, are given to release a stuck kernel. */
#define GRACE_SECONDS 5.0

/* All times in this file are the host's. */
struct deadlock_watch {
    uint64_t slices;            /* checked since the present attempt at a proof began */
    uint64_t patience;          /* the slices that an attempt gets; it doubles with each that fails */
    double stuck_since_seconds; /* 0 unless the kernels have been found stuck */
    bool polls_only_device;     /* they read only device memory, so no program can release them without a command */
    bool is_frozen;             /* that has just been proved, so running them would change nothing */
    bool has_warned;
    double engine_seconds; /* spent on running stuck kernels, in the whole run */
};

/* A program's failed queries, such as cudaStreamQuery, while kernels are stuck. */
struct poll_history {
    double last_seconds;   /* when the latest failed */
    double engine_seconds; /* the watch's count at that time */
    double total_seconds;  /* that the program has spent on them */
};

bool deadlock_watch_create(struct system *system)
{
    system->deadlock_watch = calloc(1, sizeof *system->deadlock_watch);
    return system->deadlock_watch != NULL;
}

void deadlock_watch_destroy(struct system *system)
{
    free(system->deadlock_watch);
}

bool poll_history_create(struct context *context)
{
    context->polls = calloc(1, sizeof *context->polls);
    return context->polls != NULL;
}

void poll_history_destroy(struct context *context)
{
    free(context->polls);
}

/* A system's watch, which has forgotten what it knew if there has been any activity. */
static struct deadlock_watch *current_watch(struct system *system)
{
    struct deadlock_watch *watch = system->deadlock_watch;
    if (system->saw_activity)
        *watch = (struct deadlock_watch){.patience = 1, .engine_seconds = watch->engine_seconds};
    system->saw_activity = false;
    return watch;
}

bool deadlock_is_watching(struct system *system)
{
    return current_watch(system)->slices != 0;
}

bool deadlock_is_suspected(struct system *system)
{
    return current_watch(system)->stuck_since_seconds != 0;
}

void deadlock_restart_grace(struct system *system)
{
    current_watch(system)->stuck_since_seconds = 0;
}

void deadlock_advance_engine(struct system *system, uint64_t limit_ps)
{
    struct engine *engine = system->gpu->engine;
    struct deadlock_watch *watch = current_watch(system);
    if (!deadlock_is_suspected(system)) {
        system->now_ps = engine->advance(engine, system->now_ps, limit_ps);
    } else if (!watch->is_frozen || engine->counts_cycles) {
        double start_seconds = host_seconds();
        system->now_ps = engine->advance(engine, system->now_ps, limit_ps);
        watch->engine_seconds += host_seconds() - start_seconds;
    } else if (limit_ps != NEVER) {
        system->now_ps = MAX(system->now_ps, limit_ps);
    }
}

/* A program that polls seldom has other things to do, so a gap counts only up to a limit. Nor does the time that Heddle
 * takes to answer count for much, or a program would lose its kernel for a few polls. */
void deadlock_note_failed_query(struct context *context)
{
    const double most_gap_seconds = 0.1;
    const double most_answer_seconds = 100e-6;
    if (!deadlock_is_suspected(context->system))
        return;
    const struct deadlock_watch *watch = current_watch(context->system);
    struct poll_history *polls = context->polls;
    double now = host_seconds();
    double answer_seconds = watch->engine_seconds - polls->engine_seconds;
    double gap_seconds = now - polls->last_seconds - MAX(answer_seconds - most_answer_seconds, 0);
    if (polls->last_seconds < watch->stuck_since_seconds)
        polls->total_seconds = 0;
    else
        polls->total_seconds += MIN(gap_seconds, most_gap_seconds);
    polls->last_seconds = now;
    polls->engine_seconds = watch->engine_seconds;
}

void deadlock_note_wait(struct system *system)
{
    struct deadlock_watch *watch = current_watch(system);
    watch->slices = 0;
    watch->is_frozen = false;
    if (!watch->polls_only_device)
        system_note_activity(system);
}

/* The proof */

/* Has the executor start to watch every resident CTA. */
static void begin_proof(const struct engine *engine)
{
    for (struct grid *grid = engine->grids; grid; grid = grid->next) {
        grid->retired_a_cta = false;
        for (struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
            cta_begin_watch(cta);
    }
}

/* Whether a grid has got further since the proof began, or is about to, whatever its resident warps do. */
static bool grid_moves(const struct engine *engine, const struct grid *grid)
{
    bool only_awaits_stores = !grid->ctas_resident && grid->stores_in_flight;
    return grid->retired_a_cta || grid->stopped || only_awaits_stores || engine->has_room_for(engine, grid);
}

/* The most hopeful verdict on any of an engine's grids. */
static enum verdict judge(const struct engine *engine)
{
    enum verdict verdict = VERDICT_STUCK;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next) {
        if (grid_moves(engine, grid))
            return VERDICT_MOVING;
        for (const struct cta *cta = grid->all_ctas; cta && verdict != VERDICT_MOVING; cta = cta->sibling)
            if (cta->live_warps) {
                enum verdict own = cta_verdict(cta);
                verdict = MIN(verdict, own);
            }
    }
    return verdict;
}

/* What is done about stuck kernels */

static bool grace_is_over(double since_seconds)
{
    return host_seconds() - since_seconds > GRACE_SECONDS;
}

/* Whether a program has asked after its work since the kernels became stuck. */
static bool is_polling(const struct deadlock_watch *watch, const struct context *context)
{
    return context->polls->last_seconds >= watch->stuck_since_seconds;
}

/* Whether a waiter shows that its program will not release the kernels. */
static bool waiter_is_past_help(const struct deadlock_watch *watch, const struct waiter *waiter)
{
    if (waiter->deadline_ps != NEVER)
        return false;
    if (waiter->is_alone && watch->polls_only_device)
        return true;
    return (waiter->is_alone || watch->polls_only_device) &&
           grace_is_over(MAX(watch->stuck_since_seconds, waiter->since_seconds));
}

/* Whether a program will not release its kernels. */
static bool is_past_help(const struct deadlock_watch *watch, const struct context *context)
{
    if (host_callback_blocks_stream(context))
        return false;
    for (const struct waiter *waiter = context->waiters; waiter; waiter = waiter->next)
        if (waiter_is_past_help(watch, waiter))
            return true;
    return watch->polls_only_device && is_polling(watch, context) && context->polls->total_seconds > GRACE_SECONDS;
}

/* The resident CTA that a grid allocated first, or null. */
static const struct cta *oldest_live_cta(const struct grid *grid)
{
    const struct cta *oldest = NULL;
    for (const struct cta *cta = grid->all_ctas; cta; cta = cta->sibling)
        if (cta->live_warps)
            oldest = cta;
    return oldest;
}

/* Stops a grid with a fault that explains the deadlock, and blames its oldest CTA. It must have one. */
static void abort_grid(struct device *device, struct grid *grid)
{
    grid->fault = FAULT_DEADLOCK;
    cta_explain_deadlock(oldest_live_cta(grid), &grid->message);
    if (grid_has_waiting_ctas(grid))
        error_append(&grid->message, "\n  %" PRIu64 " of its %" PRIu64 " CTAs have not started, as the GPU is full",
                     grid->cta_count - grid->ctas_started, grid->cta_count);
    device_stop_grid(device, grid);
}

/* Ends a context's stuck kernel if nothing will release it. Returns whether it ended one. */
static bool end_stuck_work(const struct deadlock_watch *watch, struct context *context)
{
    bool aborts = is_past_help(watch, context);
    struct stream_set ending = teardown_streams(context);
    /* A thread that goes on after a reset may yet write what the kernel polls. */
    bool is_hopeless = ending.kind == STREAMS_ALL || watch->polls_only_device || aborts;
    FOR_EACH_BUSY_STREAM(stream, context) {
        struct grid *grid = stream_running_grid(stream);
        if (!grid)
            continue;
        if (stream_set_has(ending, stream) && is_hopeless) {
            teardown_drop_work(context);
            return true;
        }
        if (aborts && ending.kind == STREAMS_NONE && oldest_live_cta(grid)) {
            abort_grid(context->device, grid);
            return true;
        }
    }
    return false;
}

/* Tells the user why nothing happens. A program that does not wait may yet release the kernel, so that goes on. */
static void warn_once(struct system *system, struct deadlock_watch *watch)
{
    const struct cta *cta = oldest_live_cta(system->gpu->engine->grids);
    if (!cta || watch->has_warned)
        return;
    struct error explanation = {""};
    cta_explain_deadlock(cta, &explanation);
    system_report(system, "a kernel has been stuck for %.0f s, and only the program can release it: %s",
                  GRACE_SECONDS + 1, explanation.message);
    watch->has_warned = true;
}

static void act_on_stuck_kernels(struct system *system, struct deadlock_watch *watch, enum verdict verdict)
{
    if (watch->stuck_since_seconds == 0)
        watch->stuck_since_seconds = host_seconds();
    watch->polls_only_device = verdict == VERDICT_STUCK;
    watch->is_frozen = verdict == VERDICT_STUCK;
    bool is_polled = false;
    FOR_EACH_CONTEXT(context, system) {
        bool has_ended_one = end_stuck_work(watch, context);
        if (has_ended_one)
            return;
        is_polled |= is_polling(watch, context);
    }
    /* The extra second lets the verdict on a polled kernel come first. */
    if ((watch->polls_only_device || is_polled) && grace_is_over(watch->stuck_since_seconds + 1))
        warn_once(system, watch);
}

/* A grid that runs in parts may be waiting for its later CTAs, so it is given them all. Returns whether there was one.
 */
static bool release_later_ctas(struct device *device)
{
    for (struct grid *grid = device->engine->grids; grid; grid = grid->next) {
        uint64_t all_ctas = extent_volume(grid->launch.grid);
        if (grid->cta_count < all_ctas) {
            device_continue_grid(device, grid, device->engine, all_ctas);
            return true;
        }
    }
    return false;
}

void deadlock_check(struct system *system)
{
    struct device *device = system->gpu;
    if (engine_is_drained(device->engine))
        return;
    struct deadlock_watch *watch = current_watch(system);
    watch->slices++;
    if (watch->slices == 1) {
        begin_proof(device->engine);
        return;
    }
    enum verdict verdict = judge(device->engine);
    if (verdict == VERDICT_MOVING) {
        system_note_activity(system);
    } else if (verdict == VERDICT_UNSURE) {
        if (watch->slices > watch->patience) {
            watch->slices = 0;
            watch->patience *= 2;
        }
    } else if (device->engine_change == ENGINE_CHANGE_AWAITED) {
        device->engine_change = ENGINE_CHANGE_POSTPONED;
    } else {
        bool has_released = release_later_ctas(device);
        if (!has_released)
            act_on_stuck_kernels(system, watch, verdict);
    }
}
