#include "engines/timed/timed_engine.h"

#include "gpu/gpu.h"
#include "sc/platform.h"

#include <stdlib.h>

enum { SLICE_TICKS = 100000 };

struct timed_engine {
    struct engine engine;
    struct gpu *gpu;
    struct platform *platform;
    uint64_t clock_ps; /* the platform's time, which lags while another engine runs */
    bool must_return;  /* a grid is done, or a kernel has queued work */
};

static void submit(struct engine *engine, struct grid *grid, uint64_t now_ps)
{
    (void)grid;
    gpu_notice_grids(((struct timed_engine *)engine)->gpu, now_ps);
}

static void interrupt(struct engine *engine)
{
    ((struct timed_engine *)engine)->must_return = true;
}

/* Every resident warp either has a tick coming or waits for one that has, so the models all sleep only when done. */
static uint64_t advance(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    struct timed_engine *self = (struct timed_engine *)engine;
    self->must_return = false;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next)
        if (grid_is_done(grid))
            return now_ps;
    uint64_t reached_ps = platform_run(self->platform, limit_ps, &self->must_return, SLICE_TICKS);
    if (reached_ps == NEVER) {
        engine->failure = "the SystemC kernel has failed";
        return now_ps;
    }
    self->clock_ps = reached_ps;
    return reached_ps;
}

static void activate(struct engine *engine, uint64_t now_ps)
{
    const struct timed_engine *self = (struct timed_engine *)engine;
    while (self->clock_ps < now_ps && !engine->failure)
        advance(engine, self->clock_ps, now_ps);
}

static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    return gpu_has_room_for(((const struct timed_engine *)engine)->gpu, grid);
}

struct gpu *timed_engine_models(const struct engine *engine)
{
    return ((const struct timed_engine *)engine)->gpu;
}

static void destroy(struct engine *engine)
{
    struct timed_engine *self = (struct timed_engine *)engine;
    platform_destroy(self->platform);
    gpu_destroy(self->gpu);
    free(self);
}

struct engine *timed_engine_create(const struct hardware *hardware, struct observer *observers, bool reverses_modules,
                                   struct error *error)
{
    struct timed_engine *self = calloc(1, sizeof *self);
    if (!self) {
        error_write(error, "out of memory");
        return NULL;
    }
    self->engine = (struct engine){.activate = activate,
                                   .submit = submit,
                                   .advance = advance,
                                   .interrupt = interrupt,
                                   .has_room_for = has_room_for,
                                   .destroy = destroy,
                                   .counts_cycles = true};
    self->gpu = gpu_create(hardware, &self->engine.grids, &self->must_return, error);
    if (self->gpu)
        gpu_observe(self->gpu, observers);
    self->platform = self->gpu ? platform_create(gpu_domains(self->gpu), DOMAIN_COUNT, reverses_modules, error) : NULL;
    if (self->platform)
        return &self->engine;
    destroy(&self->engine);
    return NULL;
}
