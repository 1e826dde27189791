/* The timed engine: the GPU's models, driven by a SystemC platform. */
#include "gpu/gpu.h"
#include "results/files/network_file.h"
#include "sc/platform.h"
#include "system/simulator.h"

#include <stdlib.h>

enum { SLICE_TICKS = 100000 };

struct timed_engine {
    struct engine engine;
    struct gpu *gpu;
    struct platform *platform;
    bool must_return; /* a grid is done, or a kernel has queued work */
};

static void submit(struct engine *engine, struct grid *grid)
{
    struct timed_engine *self = (struct timed_engine *)engine;
    if (grid)
        gpu_notice_grids(self->gpu, engine->now_ps);
    else
        self->must_return = true;
}

/* Every resident warp either has a tick coming or waits for one that has, so the models all sleep only when done. */
static void advance(struct engine *engine, uint64_t limit_ps)
{
    struct timed_engine *self = (struct timed_engine *)engine;
    self->must_return = false;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next)
        if (grid_is_done(grid))
            return;
    uint64_t reached_ps = platform_run(self->platform, limit_ps, &self->must_return, SLICE_TICKS);
    engine->has_failed = reached_ps == NEVER;
    if (!engine->has_failed)
        engine->now_ps = reached_ps;
}

static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    return gpu_has_room_for(((const struct timed_engine *)engine)->gpu, grid);
}

static void warm(void *engine, const struct warp *warp)
{
    gpu_warm(((struct timed_engine *)engine)->gpu, warp);
}

static void take_copy(struct engine *engine, const struct address_space *memory, uint64_t address, uint64_t bytes)
{
    gpu_take_copy(((struct timed_engine *)engine)->gpu, memory, address, bytes);
}

static void write_loads(FILE *stream, const void *engine)
{
    write_network(stream, gpu_network_loads(((const struct timed_engine *)engine)->gpu));
}

static void destroy(struct engine *engine)
{
    struct timed_engine *self = (struct timed_engine *)engine;
    platform_destroy(self->platform);
    gpu_destroy(self->gpu);
    free(self);
}

struct engine *timed_engine_create(const struct device_options *options, struct error *error)
{
    struct timed_engine *self = calloc(1, sizeof *self);
    if (!self) {
        error_write(error, "out of memory");
        return NULL;
    }
    self->engine =
        (struct engine){submit, advance, has_room_for, destroy, warm, take_copy, write_loads, .is_timed = true};
    self->gpu = gpu_create(options->hardware, &self->engine.grids, &self->must_return, error);
    if (self->gpu)
        gpu_observe(self->gpu, options->observers);
    self->platform =
        self->gpu ? platform_create(gpu_domains(self->gpu), DOMAIN_COUNT, options->reverses_modules, error) : NULL;
    if (self->platform)
        return &self->engine;
    destroy(&self->engine);
    return NULL;
}
