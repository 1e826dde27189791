/* What runs clock domains. The models and the engines know only this interface; src/sc implements it with SystemC. */
#pragma once

#include "base/clocked/clock.h"

struct clock_driver {
    /* Starts to drive some sealed domains, which must outlive the result. Null, with an error, on failure. */
    void *(*create)(struct clock_domain *domains, size_t domain_count, struct error *error);
    /* Runs until `limit_ps`, which may be NEVER; or until the end of a cycle in which `*stop` is set or the first
     * domain's models have had `most_ticks` ticks; or, with no limit, until all sleep. Returns the time reached, or
     * NEVER on failure. */
    uint64_t (*run)(void *simulation, uint64_t limit_ps, const bool *stop, uint64_t most_ticks);
    /* Frees what `create` made. */
    void (*destroy)(void *simulation);
};
