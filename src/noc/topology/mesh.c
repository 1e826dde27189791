/* A mesh: a grid whose edges are not joined. */
#include "noc/topology/grid.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    layout->dimensions = (uint32_t)hardware->noc.dimensions;
    layout->concentration = (uint32_t)hardware->noc.concentration;
    return grid_lay_out(hardware, endpoints, layout, error);
}

const struct topology mesh_topology = {.name = "mesh", .lay_out = lay_out, .connect = grid_connect};
