/* network.json: the network's shape, and the flits that each of its channels carried. */
#pragma once

#include "gpu/gpu.h"
#include "noc/network_file.h"

#include <stdio.h>

/* Without the two networks, it writes only the shape. */
void write_network(FILE *stream, struct network_loads loads);
