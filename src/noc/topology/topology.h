/* A topology draws a network's graph: how many routers there are, and which are joined. `noc.topology` chooses one. To
 * add one, write a file in this folder and add a line to the list in topology.c. */
#pragma once

#include "config/rules.h"
#include "noc/graph/graph.h"

struct topology {
    const char *name;
    /* Fills in a zeroed layout for so many endpoints, which are 0 for a network with no GPU. It fails if the hardware's
     * settings cannot hold them. */
    bool (*lay_out)(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error);
    /* Joins the routers with graph_join, once the layout is known. Null if there is only one router. */
    void (*connect)(struct graph *graph, const struct hardware *hardware);
    /* Reports the settings that this topology leaves unused. It may be null. */
    hardware_rules *rules;
    /* It has rings, on which even dimension-order routing tells packets apart by their virtual channels. */
    bool has_rings;
};

/* All topologies, and then null. */
extern const struct topology *const topologies[];

/* For `lay_out`: gives the hardware's radix, or for "auto" the least at which radix^exponent × `endpoints_each` places
 * hold the endpoints. It gives 0, with an error, if they do not fit or the network would be too large. */
uint32_t topology_choose_radix(const struct hardware *hardware, uint32_t endpoints, uint64_t exponent,
                               uint64_t endpoints_each, struct error *error);

/* For `lay_out`: refuses more routers than a network can have. */
bool topology_check_routers(const struct hardware *hardware, uint64_t routers, struct error *error);

/* For `rules`: reports the settings that have no effect on a topology whose size follows from its endpoints or its
 * channels. */
void topology_rules_of_fixed_size(const struct hardware *hardware, struct findings *findings);
