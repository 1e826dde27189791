#include "results/files/network_file.h"

void write_network(FILE *stream, struct network_loads loads)
{
    network_write_json(stream, loads.hardware, loads.graph, loads.requests, loads.replies);
}
