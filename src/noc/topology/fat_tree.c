/* A fat tree, or k-ary n-tree: the first stage is its roots, and the endpoints are on the last. */
#include "noc/topology/stages.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    if (!stages_lay_out(hardware, endpoints, layout, error))
        return false;
    layout->first_entry = layout->routers - layout->entries;
    return true;
}

const struct topology fat_tree_topology = {
    .name = "fat-tree", .lay_out = lay_out, .connect = stages_connect, .rules = stages_rules};
