/* The addresses that a load, a store or an atomic forms. A generic address says by its high word, its window, whether
 * it is in shared, local or global memory. */
#pragma once

#include "exec/warp.h"

/* The bytes that each lane reads or writes. */
static inline unsigned op_access_bytes(const struct op *op)
{
    return type_bytes(op->type) * op->vector;
}

/* What messages call an access. */
static inline const char *op_access_verb(const struct op *op)
{
    switch (op->timing) {
    case TIMING_ATOMIC: return "atomic";
    case TIMING_STORE: return "store";
    case TIMING_ASYNC_COPY:
    case TIMING_BULK_COPY: return "copy";
    default: return "load";
    }
}

/* The generic address of a space's first byte. */
static inline uint64_t space_window(enum space space)
{
    if (space == SPACE_SHARED)
        return SHARED_WINDOW;
    return space == SPACE_LOCAL || space == SPACE_PARAM ? LOCAL_WINDOW : 0;
}

/* The space that a generic address is in. */
static inline enum space space_of(uint64_t generic_address)
{
    uint64_t window = generic_address & ~low_bits(32);
    if (window == SHARED_WINDOW)
        return SPACE_SHARED;
    return window == LOCAL_WINDOW ? SPACE_LOCAL : SPACE_GLOBAL;
}

/* One lane's address: the operation's first input, plus its offset. */
ALWAYS_INLINE uint64_t lane_address(const struct warp *warp, const struct op *op, unsigned lane)
{
    const uint32_t *base = input(warp, op, 0);
    return (base[lane] | (op->in[0].slots > 1 ? (uint64_t)base[WARP_SIZE + lane] << 32 : 0)) + (uint64_t)op->offset;
}

/* The access that a warp's next operation will make, for a model of the memory system. */
struct access {
    uint32_t global_lanes, shared_lanes, local_lanes;
    unsigned bytes;
    uint64_t addresses[WARP_SIZE]; /* shared and local ones in their low 32 bits */
};

/* The most accesses that one operation makes for each lane, as a texture fetch does for its texels. */
enum { MAX_ACCESS_ROUNDS = 16 };

/* Gives the access of the warp's next operation, which must have one address for each lane. Nothing is performed. */
void warp_next_access(const struct warp *warp, struct access *access);
