/* A concentrated mesh: several endpoints share each router, so that packets pass fewer routers. */
#include "noc/topology/grid.h"

/* The concentration, unless the hardware gives one above 1. */
enum { USUAL_CONCENTRATION = 4 };

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    const struct noc_config *noc = &hardware->noc;
    layout->dimensions = (uint32_t)noc->dimensions;
    layout->concentration = noc->concentration > 1 ? (uint32_t)noc->concentration : USUAL_CONCENTRATION;
    return grid_lay_out(hardware, endpoints, layout, error);
}

static void rules(const struct hardware *hardware, struct findings *findings)
{
    if (hardware->noc.concentration == 1)
        rule_no_effect_even_if_unchanged(findings, "noc.concentration", "noc.topology",
                                         "that is a plain mesh, so give noc.topology=\"mesh\"");
}

const struct topology concentrated_mesh_topology = {
    .name = "concentrated-mesh", .lay_out = lay_out, .connect = grid_connect, .rules = rules};
