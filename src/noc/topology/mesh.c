/* A k-ary n-dimensional mesh. Link 2d leads up dimension d, and link 2d + 1 down it. */
#include "noc/policy.h"

#include <inttypes.h>

enum { MAX_ROUTERS = 4096 };

/* Stops growing once it is past the limit. */
static uint64_t routers_of(uint64_t radix, uint64_t dimensions)
{
    uint64_t routers = 1;
    while (dimensions-- && routers <= MAX_ROUTERS)
        routers *= radix;
    return routers;
}

static bool lay_out(const struct hardware *hardware, uint32_t endpoints, struct layout *layout, struct error *error)
{
    const struct noc_config *noc = &hardware->noc;
    uint64_t least_radix = 1;
    while (routers_of(least_radix, noc->dimensions) * noc->concentration < endpoints)
        least_radix++;
    uint64_t radix = noc->radix ? noc->radix : least_radix, routers = routers_of(radix, noc->dimensions);
    if (routers > MAX_ROUTERS) {
        hardware_blame(hardware, "noc.radix noc.dimensions noc.topology", error,
                       "a mesh of radix %" PRIu64 " in %" PRIu64 " dimensions has more than %d routers", radix,
                       noc->dimensions, MAX_ROUTERS);
        return false;
    }
    if (radix < least_radix) {
        hardware_blame(hardware, "noc.radix noc.dimensions noc.concentration noc.topology sm.count l2.slices", error,
                       "the mesh has room for %" PRIu64 " endpoints, but the SMs and L2 slices are %u; give "
                       "noc.radix=\"%" PRIu64 "\" or \"auto\", or a higher noc.concentration",
                       routers * noc->concentration, endpoints, least_radix);
        return false;
    }
    *layout = (struct layout){(uint32_t)routers, (uint32_t)noc->concentration, 2 * (uint32_t)noc->dimensions,
                              (uint32_t)radix, (uint32_t)noc->dimensions};
    return true;
}

static bool neighbour(const struct layout *layout, uint32_t router, uint32_t link, uint32_t *other_router,
                      uint32_t *other_link)
{
    uint32_t stride = (uint32_t)routers_of(layout->radix, link / 2), position = router / stride % layout->radix;
    bool goes_up = link % 2 == 0;
    *other_router = goes_up ? router + stride : router - stride;
    *other_link = link ^ 1;
    return goes_up ? position + 1 < layout->radix : position > 0;
}

const struct topology mesh_topology = {.name = "mesh", .lay_out = lay_out, .neighbour = neighbour};
