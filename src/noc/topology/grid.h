/* What meshes, tori and rings share: routers in a grid of any radix and dimensions. */
#pragma once

#include "noc/topology/topology.h"

/* Completes a layout whose `dimensions`, `concentration` and `wraps` are set. */
bool grid_lay_out(const struct hardware *hardware, uint32_t endpoints, struct graph_layout *layout,
                  struct error *error);

/* Joins each router of a grid to its neighbours. It serves as a topology's `connect`. */
void grid_connect(struct graph *graph, const struct hardware *hardware);
