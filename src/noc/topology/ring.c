/* A ring: a torus of one dimension. */
#include "noc/topology/grid.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    layout->dimensions = 1;
    layout->concentration = (uint32_t)hardware->noc.concentration;
    layout->wraps = true;
    return grid_lay_out(hardware, endpoints, layout, error);
}

static void rules(const struct hardware *hardware, struct findings *findings)
{
    if (hardware->noc.dimensions > 1)
        rule_no_effect(findings, "noc.dimensions", "noc.topology", "a ring has one; did you mean a torus?");
}

const struct topology ring_topology = {
    .name = "ring", .lay_out = lay_out, .connect = grid_connect, .rules = rules, .has_rings = true};
