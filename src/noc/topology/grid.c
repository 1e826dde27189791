#include "noc/topology/grid.h"

bool grid_lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout, struct error *error)
{
    layout->radix = topology_choose_radix(hardware, endpoints, layout->dimensions, layout->concentration, error);
    if (!layout->radix)
        return false;
    layout->routers = (uint32_t)bounded_power(layout->radix, layout->dimensions);
    layout->entries = layout->routers;
    layout->is_grid = true;
    return topology_check_routers(hardware, layout->routers, error);
}

/* Joins each router to the next one up a dimension, in which neighbours' numbers differ by `stride`. */
static void connect_dimension(struct graph *graph, uint32_t dimension, uint32_t stride)
{
    const struct graph_layout *layout = &graph->layout;
    for (uint32_t router = 0; router < layout->routers; router++) {
        bool is_last = router / stride % layout->radix == layout->radix - 1;
        if (is_last && !layout->wraps)
            continue;
        uint32_t next = is_last ? router - (layout->radix - 1) * stride : router + stride;
        graph_join(graph, router, 2 * dimension, next, 2 * dimension + 1, false);
    }
}

void grid_connect(struct graph *graph, const struct hardware *hardware)
{
    (void)hardware;
    const struct graph_layout *layout = &graph->layout;
    if (layout->radix == 1)
        return;
    for (uint32_t dimension = 0; dimension < layout->dimensions; dimension++)
        connect_dimension(graph, dimension, (uint32_t)bounded_power(layout->radix, dimension));
}
