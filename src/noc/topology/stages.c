#include "noc/topology/stages.h"

bool stages_lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    uint32_t stages = (uint32_t)hardware->noc.dimensions;
    uint32_t radix = topology_choose_radix(hardware, endpoints, stages, 1, error);
    if (!radix)
        return false;
    uint32_t routers_in_stage = (uint32_t)bounded_power(radix, stages - 1);
    *layout = (struct graph_layout){.routers = stages * routers_in_stage,
                                    .radix = radix,
                                    .dimensions = stages,
                                    .entries = routers_in_stage,
                                    .concentration = radix,
                                    .has_stages = true};
    return topology_check_routers(hardware, layout->routers, error);
}

/* Joins a router to its `radix` peers in the next stage. */
static void connect_router(struct graph *graph, uint32_t router)
{
    const struct graph_layout *layout = &graph->layout;
    uint32_t routers_in_stage = layout->entries;
    uint32_t stage = router / routers_in_stage;
    uint32_t digit_weight = (uint32_t)bounded_power(layout->radix, layout->dimensions - 2 - stage);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): stages_lay_out refuses a radix of 0
    uint32_t own_digit = router / digit_weight % layout->radix;
    uint32_t first_peer = router + routers_in_stage - own_digit * digit_weight;
    bool is_one_way = layout->exit_offset != 0;
    for (uint32_t digit = 0; digit < layout->radix; digit++)
        graph_join(graph, router, NEXT_LINK, first_peer + digit * digit_weight, NEXT_LINK, is_one_way);
}

void stages_connect(struct graph *graph, const struct hardware *hardware)
{
    (void)hardware;
    uint32_t routers_before_last_stage = graph->layout.routers - graph->layout.entries;
    for (uint32_t router = 0; router < routers_before_last_stage; router++)
        connect_router(graph, router);
}

void stages_rules(const struct hardware *hardware, struct findings *findings)
{
    if (hardware->noc.concentration > 1)
        rule_no_effect(findings, "noc.concentration", "noc.topology", "its routers have noc.radix endpoints each");
}
