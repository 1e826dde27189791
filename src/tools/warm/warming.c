#include "tools/warm/warming.h"

#include "device/engine/observer.h"
#include "device/queues/work.h"
#include "gpu/gpu.h"

#include <stdlib.h>

struct warming {
    struct hooks hooks;
    struct observer observer;
    struct memory_listener listener;
    const struct device *device;
    const struct timing *timing;
    struct engine *engine;
    bool warms_all;
};

static struct warming *warming_of(struct hooks *hooks)
{
    return CONTAINER_OF(hooks, struct warming, hooks);
}

static struct engine *choose_engine(struct hooks *hooks, struct kernel_launch *launch)
{
    return launch->fidelity == FIDELITY_CACHES ? warming_of(hooks)->engine : NULL;
}

/* Whether what the GPU does now, on the engine that it is running, should warm the caches. */
static bool is_warming(const struct warming *warming)
{
    const struct engine *running = warming->device->engine;
    if (!running || !timing_models(warming->timing))
        return false;
    return running == warming->engine || (warming->warms_all && !running->counts_cycles);
}

/* All grids have the same observers so far, so they can share this one's link to them. */
static bool grid_created(struct hooks *hooks, struct kernel_launch *launch)
{
    struct warming *warming = warming_of(hooks);
    if (is_warming(warming)) {
        warming->observer.next = launch->grid->observers;
        launch->grid->observers = &warming->observer;
    }
    return true;
}

static void on_step(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    (void)cycle;
    const struct warming *warming = CONTAINER_OF(observer, struct warming, observer);
    gpu_warm(timing_models(warming->timing), warp);
}

/* Copies between the launches that warm count too. */
static void on_write(struct memory_listener *listener, struct memory *memory, const struct memory_write *write)
{
    const struct warming *warming = CONTAINER_OF(listener, struct warming, listener);
    if (is_warming(warming))
        timing_show_write(warming->timing, memory, write);
}

static void destroy(struct hooks *hooks)
{
    free(warming_of(hooks));
}

bool warming_attach(struct system *system, const struct timing *timing, struct engine *engine, bool warms_all)
{
    struct warming *warming = malloc(sizeof *warming);
    if (!warming)
        return false;
    *warming =
        (struct warming){.hooks = {.choose_engine = choose_engine, .grid_created = grid_created, .destroy = destroy},
                         .observer = {.on_step = on_step},
                         .listener = {.on_write = on_write},
                         .device = system->gpu,
                         .timing = timing,
                         .engine = engine,
                         .warms_all = warms_all};
    system_add_hooks(system, &warming->hooks);
    physical_memory_add_listener(&system->gpu->physical, &warming->listener);
    return true;
}
