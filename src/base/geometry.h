/* The shape of a launch, in the types that all layers share. */
#pragma once

#include "base/util.h"

enum { WARP_SIZE = 32, MAX_CLUSTER_CTAS = 16 };

/* A size or a position in three dimensions, like CUDA's dim3. */
struct extent {
    uint32_t x, y, z;
};

/* The number of positions in an extent, such as the threads of a block. */
static inline uint64_t extent_volume(struct extent extent)
{
    return (uint64_t)extent.x * extent.y * extent.z;
}

/* The position that comes `index`-th when x varies fastest, then y, then z. */
static inline struct extent extent_position(struct extent extent, uint64_t index)
{
    uint64_t row = index / extent.x;
    return (struct extent){(uint32_t)(index % extent.x), (uint32_t)(row % extent.y), (uint32_t)(row / extent.y)};
}
