/* network.json: the network's shape, and the flits that each of its channels carried. */
#pragma once

#include <stdio.h>

struct graph;
struct hardware;
struct network;

enum { NETWORK_FORMAT = 1 };

/* Writes network.json for a GPU's two networks, when a run saves its results. If both are null, it writes only the
 * shape. */
void network_write_json(FILE *stream, const struct hardware *hardware, const struct graph *graph,
                        const struct network *requests, const struct network *replies);
