/* Linear: consecutive blocks take the bins in turn, so a stride of `count` blocks always meets the same bin. */
#include "gpu/link/mapping/mapping.h"

static uint32_t linear_bin(uint64_t block, uint32_t count)
{
    return (uint32_t)(block % count);
}

const struct mapping linear_mapping = {.name = "linear", .bin = linear_bin};
