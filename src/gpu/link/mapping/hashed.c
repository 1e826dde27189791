/* Hashed: each run of `count` blocks fills every bin once, but starts at a different one, so no stride camps on a bin.
 */
#include "gpu/link/mapping/mapping.h"

uint32_t hashed_bin(uint64_t block, uint32_t count)
{
    uint64_t run = block / count;
    uint64_t start = (scramble(run) >> 32) * count >> 32;
    uint64_t bin = block - run * count + start;
    return (uint32_t)(bin < count ? bin : bin - count);
}

const struct mapping hashed_mapping = {.name = "hashed", .bin = hashed_bin, .staggers_channels = true};
