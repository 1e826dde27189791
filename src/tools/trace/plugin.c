#include "config/plugin.h"
#include "tools/trace/step.h"
#include "tools/trace/trace.h"

static void on_step(struct observer *observer, const struct warp *warp, uint64_t cycle)
{
    struct plugin *plugin = ((struct plugin_observer *)observer)->plugin;
    struct heddle_self self = plugin_self(plugin);
    struct shown_step shown;
    show_step(warp, cycle, &shown);
    plugin->code->observe(&self, &shown.step);
}

struct observer *observe_for_plugins(const struct hardware *hardware, struct plugin_observer room[MAX_PLUGINS],
                                     struct observer *others)
{
    FOR_EACH_PLUGIN(plugin, hardware)
        if (plugin->code->observe) {
            *room = (struct plugin_observer){{on_step, .next = others}, plugin};
            others = &room++->observer;
        }
    return others;
}
