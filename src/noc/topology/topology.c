#include "noc/topology/topology.h"

#include "base/policy_list.h"

#include <inttypes.h>

#define TOPOLOGIES(X)             \
    X(crossbar_topology)          \
    X(mesh_topology)              \
    X(concentrated_mesh_topology) \
    X(torus_topology)             \
    X(ring_topology)              \
    X(butterfly_topology)         \
    X(fat_tree_topology)          \
    X(listed_topology)

POLICY_LIST(struct topology, topologies, TOPOLOGIES);

uint32_t topology_choose_radix(const struct hardware *hardware, uint32_t endpoints, uint64_t exponent,
                               uint64_t endpoints_each, struct error *error)
{
    const char *paths = "noc.radix noc.dimensions noc.concentration noc.topology sm.count l2.slices";
    if (!endpoints && !hardware->noc.radix) {
        hardware_blame(hardware, paths, error, "a network with no GPU has nothing to size itself to; give noc.radix");
        return 0;
    }
    uint64_t least_radix = 1;
    while (bounded_power(least_radix, exponent) * endpoints_each < endpoints)
        least_radix++;
    uint64_t radix = hardware->noc.radix ? hardware->noc.radix : least_radix;
    uint64_t places = bounded_power(radix, exponent) * endpoints_each;
    if (radix < least_radix) {
        hardware_blame(hardware, paths, error,
                       "the %s has room for %" PRIu64 " endpoints, but the SMs and L2 slices are %u; give "
                       "noc.radix=\"%" PRIu64 "\" or \"auto\"",
                       hardware->noc.topology, places, endpoints, least_radix);
        return 0;
    }
    if (places > MAX_ENDPOINTS) {
        hardware_blame(hardware, paths, error,
                       "this %s has room for more than the %d endpoints that a network can have",
                       hardware->noc.topology, MAX_ENDPOINTS);
        return 0;
    }
    return (uint32_t)radix;
}

bool topology_check_routers(const struct hardware *hardware, uint64_t routers, struct error *error)
{
    if (routers <= MAX_ROUTERS)
        return true;
    hardware_blame(hardware, "noc.radix noc.dimensions noc.topology", error, "this %s has more than %d routers",
                   hardware->noc.topology, MAX_ROUTERS);
    return false;
}

void topology_rules_of_fixed_size(const struct hardware *hardware, struct findings *findings)
{
    static const char reason[] = "its size comes from its endpoints or its channels; did you mean a mesh?";
    const struct noc_config *noc = &hardware->noc;
    if (noc->radix)
        rule_no_effect(findings, "noc.radix", "noc.topology", reason);
    if (noc->dimensions > 1)
        rule_no_effect(findings, "noc.dimensions", "noc.topology", reason);
    /* With no SMs and slices to hold, the concentration says how many endpoints each router has. */
    if (!hardware->is_network_alone && noc->concentration > 1)
        rule_no_effect(findings, "noc.concentration", "noc.topology", reason);
}
