/* Bulk copies, plain or through a tensor map, as rows: stretches that are contiguous outside the CTA's shared memory.
 */
#pragma once

#include "exec/cluster.h"
#include "protocol/tensor_map.h"

enum bulk_direction { BULK_TO_SHARED, BULK_TO_GLOBAL, BULK_TO_PEER };

/* One lane's copy, as its operands give it. */
struct bulk_copy {
    enum bulk_direction direction;
    uint64_t address; /* in global memory; or of the source of a copy to a peer */
    uint32_t shared_address;
    uint32_t barrier_address; /* unless it goes to global memory */
    bool is_multicast, reduces, is_tensor;
    uint16_t ranks; /* of a multicast */
    uint32_t rows, row_bytes;
    uint32_t row_pitch; /* in shared memory */
    struct tensor_map map;
    int32_t corner[MAX_TENSOR_RANK];
    uint16_t offsets[MAX_TENSOR_RANK - 2];
};

/* The part of a row that lies inside its tensor, which may be none. */
struct bulk_row {
    uint64_t address;
    uint32_t skipped_bytes, bytes;
};

/* The lanes that make a copy. A store that all of them make alike, as CUTLASS's are, is made once. */
uint32_t bulk_copy_lanes(const struct warp *warp, const struct op *op, uint32_t mask);

/* Returns null, or what is wrong with the copy's tensor map. */
const char *bulk_copy_of(const struct warp *warp, const struct op *op, unsigned lane, struct bulk_copy *copy);

struct bulk_row bulk_copy_row(const struct bulk_copy *copy, uint32_t index);

/* The CTAs in whose shared memory the copy's rows lie. */
static inline uint32_t bulk_copy_ranks(const struct cta *cta, const struct bulk_copy *copy)
{
    return copy->is_multicast ? copy->ranks
                              : (uint32_t)bit_at(MIN(cluster_rank_of(cta, copy->shared_address), MAX_CLUSTER_CTAS));
}

/* Tells the copy's barriers that the data is there. The executor does so at once, unless the launch is timed. */
void bulk_copy_complete(struct cta *cta, const struct bulk_copy *copy);

enum ptx_type tensor_element_type(const struct tensor_map *map);
