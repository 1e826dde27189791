#include "tools/region/region.h"

#include "device/queues/work.h"

#include <stdlib.h>

struct region {
    struct hooks hooks;
    struct selection selection;
    bool is_timed;
};

/* Whether the run's options ask for a launch to be timed, given the selectors that it has matched. */
static bool is_selected(const struct region *region, const struct kernel_launch *launch, uint64_t matched)
{
    if (!region->is_timed || launch->program_number <= region->selection.fast_forward)
        return false;
    return matched || !region->selection.count;
}

/* A kernel's children keep the fidelity that they have inherited. */
static void launch_queued(struct hooks *hooks, struct kernel_launch *launch)
{
    const struct region *region = CONTAINER_OF(hooks, struct region, hooks);
    if (!launch->program_number)
        return;
    uint64_t matched = selection_matches(&region->selection, launch);
    launch->context->system->results.matched_selectors |= matched;
    enum requested_mode mode = work_of_launch(launch)->annotations.mode;
    if (mode == REQUESTED_CYCLES || (mode == REQUESTED_NOTHING && is_selected(region, launch, matched)))
        launch->fidelity = FIDELITY_CYCLES;
}

static void destroy(struct hooks *hooks)
{
    free(CONTAINER_OF(hooks, struct region, hooks));
}

bool region_attach(struct system *system, const struct selection *selection, bool is_timed)
{
    struct region *region = malloc(sizeof *region);
    if (!region)
        return false;
    *region = (struct region){
        .hooks = {.launch_queued = launch_queued, .destroy = destroy}, .selection = *selection, .is_timed = is_timed};
    system_add_hooks(system, &region->hooks);
    return true;
}
