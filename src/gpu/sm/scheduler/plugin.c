/* The warp scheduler that passes each question on to a plug-in. */
#include "config/plugin.h"
#include "gpu/sm/scheduler/scheduler.h"

static unsigned pick(void *state, const struct warp_pool *pool)
{
    struct plugin *plugin = pool->scheduler->plugin;
    struct heddle_self self = plugin_self(plugin);
    struct heddle_warps warps = {.ready = pool->ready, .ages = pool->ages, .cycle = pool->cycle, .state = state};
    unsigned slot = plugin->code->pick_warp(&self, &warps);
    if (warp_is_ready(pool, slot))
        return slot;
    plugin->invalid_answer = "picked a warp that was not ready";
    return oldest_ready_warp(pool);
}

bool warp_scheduler_find(const struct hardware *hardware, struct warp_scheduler *found, struct error *error)
{
    struct plugin *plugin = PLUGIN_FOR_POLICY(hardware, "sm.scheduler", pick_warp);
    if (plugin) {
        *found = (struct warp_scheduler){
            .name = plugin->name, .state_size = plugin->code->scheduler_state_bytes, .pick = pick, .plugin = plugin};
        return true;
    }
    const struct warp_scheduler *listed = hardware_policy(hardware, "sm.scheduler", warp_schedulers, error);
    if (listed)
        *found = *listed;
    return listed;
}
