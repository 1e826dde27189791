/* The tags of a sectored, set-associative cache, and its table of misses. The L1 and the L2 are both built from them.
 * A line is a physical address divided by LINE_BYTES, and sectors are a mask of its four quarters. No data is kept. */
#pragma once

#include "base/pool.h"
#include "gpu/policy/policy.h"

struct cache {
    struct cache_line *lines;
    uint32_t most_ways;
    uint32_t sets, ways;
    uint32_t short_sets; /* the first so many have one way less, so that the cache holds just its size */
    uint32_t stride;     /* it holds one of each run of this many lines, as an L2 slice does */
    const struct replacement *replacement;
    const struct mapping *mapping;
};

/* The sets of a cache of that size. If it is no whole number of them, its lines are shared out among one more. */
static inline uint64_t cache_sets(uint64_t bytes, uint64_t ways)
{
    return ceil_div(bytes / LINE_BYTES, ways);
}

void cache_init(struct cache *cache, struct arena *arena, uint64_t bytes, uint64_t ways, uint64_t stride,
                const struct replacement *replacement, const struct mapping *mapping);

/* Empties the cache and gives it a size of at most its first, which may be none. */
void cache_reset(struct cache *cache, uint64_t bytes);

/* Null on a miss; a hit counts as a use. The result holds until the next call. */
struct cache_line *cache_find(struct cache *cache, uint64_t line);

/* Finds the line or makes room for it, leaving what it replaced in `evicted`. The cache must have a set. */
struct cache_line *cache_claim(struct cache *cache, uint64_t line, struct cache_line *evicted);

void cache_drop(struct cache *cache, uint64_t line);

void cache_prefetch(const struct cache *cache, uint64_t line);

/* Part of whatever waits for a miss. */
struct miss_waiter {
    struct miss_waiter *next;
    unsigned sectors; /* those that it still needs */
};

struct miss {
    uint64_t line : 48;
    uint64_t sectors : 4; /* on their way; none if the entry is free */
    struct miss_waiter *newest;
};

/* A hash table with linear probing, at most half full. */
struct miss_table {
    struct miss *entries;
    uint64_t index_mask;
};

/* It has room for a line for each request that its owner can have in flight. */
void miss_table_init(struct miss_table *table, struct arena *arena, uint64_t requests);

/* Where the search for a line starts. */
static inline struct miss *miss_table_home(const struct miss_table *table, uint64_t line)
{
    return &table->entries[line * UINT64_C(0x9e3779b97f4a7c15) >> 40 & table->index_mask];
}

/* The line's entry, or else the free one that it would take. */
struct miss *miss_table_find(const struct miss_table *table, uint64_t line);

unsigned miss_table_pending(const struct miss_table *table, uint64_t line);

/* The owner must send a request for any of the waiter's sectors that were not pending. */
void miss_table_wait(struct miss_table *table, uint64_t line, struct miss_waiter *waiter);

/* Returns the list of waiters that now have all their sectors, oldest first. */
struct miss_waiter *miss_table_fill(struct miss_table *table, uint64_t line, unsigned sectors);
