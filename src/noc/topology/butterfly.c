/* A butterfly, or k-ary n-fly: packets enter at the first stage, pass each stage once, and leave at the last. */
#include "noc/topology/stages.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    if (!stages_lay_out(hardware, endpoints, layout, error))
        return false;
    layout->exit_offset = layout->routers - layout->entries;
    return true;
}

const struct topology butterfly_topology = {
    .name = "butterfly", .lay_out = lay_out, .connect = stages_connect, .rules = stages_rules};
