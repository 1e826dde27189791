#include "noc/routing/routing.h"

#include "base/policy_list.h"

#define ROUTINGS(X)            \
    X(dimension_order_routing) \
    X(adaptive_routing)        \
    X(valiant_routing)         \
    X(table_routing)

POLICY_LIST(struct routing, routings, ROUTINGS);
