/* What the butterfly and the fat tree share. With radix k and n dimensions, each has n stages of k^(n-1) routers, which
 * are numbered stage by stage. A router of stage s is joined to those of stage s + 1 whose numbers within the stage
 * differ from its own only in the s-th digit from the top. */
#pragma once

#include "noc/topology/topology.h"

/* Fills in a layout whose endpoints all send and receive at the first stage. */
bool stages_lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                    struct error *error);

/* Joins each stage to the next: one way if endpoints receive at another stage than they send, and else both ways. It
 * serves as a topology's `connect`. */
void stages_connect(struct graph *graph, const struct hardware *hardware);

/* Reports the settings that stages leave unused. It serves as a topology's `rules`. */
void stages_rules(const struct hardware *hardware, struct findings *findings);
