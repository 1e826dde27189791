/* The DRAM scheduler that passes each question on to a plug-in. */
#include "config/plugin.h"
#include "gpu/dram/scheduler/scheduler.h"

static struct heddle_dram_request show(struct dram_candidate candidate)
{
    return (struct heddle_dram_request){.arrival = candidate.request->dram.arrival,
                                        .bank = candidate.request->dram.bank,
                                        .row_is_open = candidate.row_is_open,
                                        .is_write = candidate.request->access.kind == REQUEST_WRITE};
}

static bool goes_before(const struct dram_context *context, struct dram_candidate a, struct dram_candidate b)
{
    struct plugin *plugin = context->scheduler->plugin;
    struct heddle_self self = plugin_self(plugin);
    struct heddle_dram_request shown_a = show(a);
    struct heddle_dram_request shown_b = show(b);
    return plugin->code->goes_before(&self, &shown_a, &shown_b);
}

bool dram_scheduler_find(const struct hardware *hardware, struct dram_scheduler *found, struct error *error)
{
    struct plugin *plugin = PLUGIN_FOR_POLICY(hardware, "dram.scheduler", goes_before);
    if (plugin) {
        *found = (struct dram_scheduler){.name = plugin->name, .goes_before = goes_before, .plugin = plugin};
        return true;
    }
    const struct dram_scheduler *listed = hardware_policy(hardware, "dram.scheduler", dram_schedulers, error);
    if (listed)
        *found = *listed;
    return listed;
}
