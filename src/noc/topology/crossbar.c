/* One router, with a port for every endpoint. */
#include "noc/policy.h"

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct layout *layout, struct error *error)
{
    (void)hardware, (void)error;
    *layout = (struct layout){.routers = 1, .concentration = endpoints, .radix = 1};
    return true;
}

const struct topology crossbar_topology = {.name = "crossbar", .lay_out = lay_out};
