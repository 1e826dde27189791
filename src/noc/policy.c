#include "noc/policy.h"

const struct topology *const topologies[] = {&crossbar_topology, &mesh_topology, NULL};
const struct routing *const routings[] = {&dimension_order_routing, NULL};
const struct allocator_policy *const allocator_policies[] = {&islip_allocator, NULL};
