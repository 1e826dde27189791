#include "gpu/cache/write_policy.h"

const struct write_policy *const write_policies[] = {
    &(const struct write_policy){.name = "write-back", .allocates = true},
    &(const struct write_policy){.name = "fetch-on-write", .allocates = true, .fetches = true},
    &(const struct write_policy){.name = "write-through", .allocates = true, .writes_through = true},
    &(const struct write_policy){.name = "write-around", .writes_through = true},
    NULL,
};
