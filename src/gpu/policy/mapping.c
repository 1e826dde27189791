#include "gpu/policy/policy.h"

static uint32_t linear(uint64_t block, uint32_t count)
{
    return (uint32_t)(block % count);
}

/* Each run of `count` blocks still fills every bin once, but starts at a different one, so no stride camps on a bin. */
static uint32_t hashed(uint64_t block, uint32_t count)
{
    uint64_t run = block / count, start = (scramble(run) >> 32) * count >> 32, bin = block - run * count + start;
    return (uint32_t)(bin < count ? bin : bin - count);
}

const struct mapping linear_mapping = {.name = "linear", .bin = linear};
const struct mapping hashed_mapping = {.name = "hashed", .bin = hashed};
