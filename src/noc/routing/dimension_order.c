/* Finishes each dimension before starting the next, which leaves a mesh's channels with no cycle to deadlock on. */
#include "noc/policy.h"

static uint32_t next_link(const struct layout *layout, uint32_t router, uint32_t destination)
{
    uint32_t dimension = 0;
    for (; router % layout->radix == destination % layout->radix; dimension++) {
        router /= layout->radix;
        destination /= layout->radix;
    }
    return 2 * dimension + (destination % layout->radix < router % layout->radix);
}

const struct routing dimension_order_routing = {.name = "dimension-order", .next_link = next_link};
