/* A crossbar: one router, with a port for every endpoint. With no GPU, it has as many endpoints as a mesh would. */
#include "noc/topology/topology.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error)
{
    const struct noc_config *noc = &hardware->noc;
    layout->routers = 1;
    layout->entries = 1;
    if (endpoints) {
        layout->radix = endpoints;
        layout->dimensions = 1;
        layout->concentration = endpoints;
        return true;
    }
    layout->radix = topology_choose_radix(hardware, 0, noc->dimensions, noc->concentration, error);
    layout->dimensions = (uint32_t)noc->dimensions;
    layout->concentration = (uint32_t)(bounded_power(layout->radix, noc->dimensions) * noc->concentration);
    return layout->radix != 0;
}

static void rules(const struct hardware *hardware, struct findings *findings)
{
    if (!hardware->is_network_alone)
        topology_rules_of_fixed_size(hardware, findings);
    if (strcmp(hardware->noc.routing, "dimension-order") != 0)
        rule_no_effect(findings, "noc.routing", "noc.topology", "one router has no choice of ways");
}

const struct topology crossbar_topology = {.name = "crossbar", .lay_out = lay_out, .rules = rules};
