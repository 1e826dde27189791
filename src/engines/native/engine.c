#include "engines/native/engine.h"

#include "base/clocked/clock.h"
#include "base/host/host_clock.h"
#include "device/work/launch.h"
#include "engines/native/code/rewrite.h"
#include "exec/explain.h"

#include <stdlib.h>
#include <unistd.h>

/* How long one call of `advance` waits. */
#define SLICE_SECONDS 0.02
/* Most kernels are short, so for this long the engine polls without sleeping. */
#define BUSY_WAIT_SECONDS 0.002
/* Nothing can stop a kernel on a real GPU. If its program has gone, it gets so long to end by itself. */
#define GRACE_SECONDS 2.0

enum { SLEEP_MICROSECONDS = 50 };

struct native_engine {
    struct engine engine;
    const struct offload *offload;
    double start_seconds; /* the host's time when the grid started */
    double stop_seconds;  /* the host's time when the grid was stopped, if it was */
    struct warp_counter counters[WARP_COUNTERS];
};

static struct native_engine *native_engine_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct native_engine, engine);
}

static void submit(struct engine *engine, struct grid *grid, uint64_t now_ps)
{
    (void)now_ps;
    struct native_engine *self = native_engine_of(engine);
    if (grid->stopped) {
        self->stop_seconds = host_seconds();
        return;
    }
    self->start_seconds = host_seconds();
    grid->ctas_started = grid->cta_count;
    /* This keeps the grid from being done until the real GPU is. */
    grid->stores_in_flight = 1;
}

/* Waits for at most one slice. Returns whether the grid has ended, or the GPU has been lost. */
static bool wait_for_grid(const struct native_engine *self, const struct grid *grid)
{
    struct real_gpu *gpu = self->offload->gpu;
    double end_seconds = host_seconds() + SLICE_SECONDS;
    while (!gpu->is_lost) {
        bool has_ended = DRIVER_CALL(gpu, cuEventQuery, gpu->end_event);
        if (has_ended)
            return true;
        double now = host_seconds();
        if (gpu->status != STATUS_NOT_READY)
            real_gpu_abandon(gpu, NULL);
        else if (grid->stopped && now > self->stop_seconds + GRACE_SECONDS)
            real_gpu_abandon(gpu, "it still runs a kernel whose program has gone");
        else if (now > end_seconds)
            return false;
        else if (now > self->start_seconds + BUSY_WAIT_SECONDS)
            usleep(SLEEP_MICROSECONDS);
    }
    return true;
}

/* The fault that gives the program the same error as the driver has given Heddle. */
static enum fault_kind fault_of(enum status status)
{
    static const enum fault_kind kinds[] = {
        FAULT_ILLEGAL_ADDRESS, FAULT_MISALIGNED, FAULT_ADDRESS_SPACE, FAULT_ILLEGAL_INSTRUCTION,
        FAULT_INVALID_PC,      FAULT_ASSERT,     FAULT_DEADLOCK};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (fault_status(kinds[i]) == status)
            return kinds[i];
    return FAULT_TRAP;
}

/* Stops a grid during which the real GPU was lost. */
static void note_fault(struct grid *grid, const struct real_gpu *gpu)
{
    char name[256];
    kernel_display_name(grid->launch.kernel->function->name, name, sizeof name);
    error_write(&grid->message, "kernel %s failed on the host's GPU: %s; --check may find its line", name,
                gpu->failure.message);
    grid->fault = fault_of(gpu->status);
    grid->stopped = true;
}

/* Adds the instructions that a grid has counted on the real GPU to its record. */
static void read_counters(struct native_engine *self, struct grid *grid)
{
    struct real_gpu *gpu = self->offload->gpu;
    size_t count = MIN(grid->cta_count * grid->launch.warps_per_cta, WARP_COUNTERS);
    if (!DRIVER_CALL(gpu, cuMemcpyDtoH, self->counters, gpu->scratch, count * sizeof *self->counters))
        return;
    for (const struct warp_counter *counter = self->counters; counter < self->counters + count; counter++) {
        grid->record->counters.warp_instructions += counter->warp_instructions;
        grid->record->counters.thread_instructions += counter->thread_instructions;
        grid->longest_warp_cycles = MAX(grid->longest_warp_cycles, counter->warp_instructions);
    }
}

/* How long a grid is taken to have run. In a run that must repeat exactly, the real GPU's speed must not show, so each
 * warp takes one scheduler for one cycle. */
static uint64_t duration_ps(struct real_gpu *gpu, const struct grid *grid)
{
    float milliseconds = 0;
    bool may_measure = !launch_of(&grid->launch)->context->system->is_repeatable;
    if (may_measure && DRIVER_CALL(gpu, cuEventElapsedTime, &milliseconds, gpu->start_event, gpu->end_event))
        return (uint64_t)((double)milliseconds * 1e9);
    const struct sm_config *sm = &grid->launch.hardware->sm;
    uint64_t warps = grid->cta_count * grid->launch.warps_per_cta;
    return cycle_to_ps(ceil_div(warps, sm->count * sm->sub_cores), sm->hertz);
}

/* Takes the results of a grid that the real GPU has finished, and returns how long it is taken to have run. */
static uint64_t take_results(struct native_engine *self, struct grid *grid)
{
    const struct offload *offload = self->offload;
    grid->record->counters.ctas = grid->cta_count;
    if (offload->options.counts_instructions)
        read_counters(self, grid);
    uint64_t ps = duration_ps(offload->gpu, grid);
    replica_merge_host_visible(replica_of(&offload->replicas, &launch_of(&grid->launch)->context->memory));
    return ps;
}

static uint64_t advance(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    struct native_engine *self = native_engine_of(engine);
    struct grid *grid = engine->grids;
    if (!grid)
        return limit_ps;
    bool is_over = wait_for_grid(self, grid);
    if (!is_over)
        return now_ps;
    if (self->offload->gpu->is_lost && !grid->stopped)
        note_fault(grid, self->offload->gpu);
    grid->stores_in_flight = 0;
    if (grid->stopped || launch_of(&grid->launch)->is_trial)
        return now_ps;
    return now_ps + take_results(self, grid);
}

/* A grid has no waiting CTAs here. */
static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    (void)engine;
    (void)grid;
    return false;
}

/* Freeing what a running kernel uses would wait for it, so the GPU is given up instead. */
static void destroy(struct engine *engine)
{
    struct native_engine *self = native_engine_of(engine);
    if (engine->grids)
        real_gpu_abandon(self->offload->gpu, "the run is over");
    free(self);
}

struct engine *native_engine_create(const struct offload *offload)
{
    struct native_engine *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->engine = (struct engine){
        .submit = submit, .advance = advance, .has_room_for = has_room_for, .destroy = destroy, .is_external = true};
    self->offload = offload;
    return &self->engine;
}
