/* A torus: a grid in which each line of routers is a ring. */
#include "noc/topology/grid.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    layout->dimensions = (uint32_t)hardware->noc.dimensions;
    layout->concentration = (uint32_t)hardware->noc.concentration;
    layout->wraps = true;
    return grid_lay_out(hardware, endpoints, layout, error);
}

const struct topology torus_topology = {
    .name = "torus", .lay_out = lay_out, .connect = grid_connect, .has_rings = true};
