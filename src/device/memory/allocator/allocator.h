/* Hands out pieces of a range of addresses. The same requests always get the same answers. */
#pragma once

#include "base/util.h"

struct range {
    uint64_t start, bytes;
    uint64_t requested_bytes;
    uint32_t kind, flags; /* the owner's */
    uint64_t serial;      /* likewise: no other allocation has had it */
    bool is_unbacked;     /* likewise: it has no pages for the time being */
    bool in_use;
    bool is_guarded, is_freed;               /* a guarded one stays in use for a while after it is given back */
    struct range *before, *after;            /* by address */
    struct range *previous_free, *next_free; /* in its bin, or in quarantine */
};

/* Whether these bytes are all among those that were requested. */
static inline bool range_holds(const struct range *range, uint64_t address, uint64_t bytes)
{
    return bytes <= range->requested_bytes && address - range->start <= range->requested_bytes - bytes;
}

struct ranges {
    struct range *first;
    struct range *bins[64]; /* free pieces, by the logarithm of their size */
    void *used;             /* a search tree */
    uint64_t granule;
    struct range *oldest_freed, *newest_freed;
    size_t freed_count;
};

/* False when out of memory. A zeroed struct may be destroyed, and has nothing to give. */
bool ranges_init(struct ranges *ranges, uint64_t start, uint64_t bytes, uint64_t granule);
void ranges_destroy(struct ranges *ranges);

/* What follows a guarded piece, so that an access just outside it is in no other. */
enum { GUARD_BYTES = 256 };

/* Null if there is no room. */
struct range *ranges_take(struct ranges *ranges, uint64_t bytes, uint64_t align, bool is_guarded);
void ranges_give_back(struct ranges *ranges, struct range *range);

/* For checkpoints. The first takes a piece like `wanted`, at its address, which must be in `near` or the piece after.
 * The second puts the free pieces in an order that does not depend on how they came about. */
struct range *ranges_take_at(struct ranges *ranges, struct range *near, const struct range *wanted);
void ranges_sort_free(struct ranges *ranges);

/* The piece in use that holds an address, or null. */
struct range *ranges_find(const struct ranges *ranges, uint64_t address);
struct range *ranges_find_even_freed(const struct ranges *ranges, uint64_t address);
