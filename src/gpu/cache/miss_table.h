/* A cache's miss table (its MSHRs): the sectors that are on their way, and what waits for them. */
#pragma once

#include "base/arena.h"
#include "gpu/link/request.h"

/* One line with sectors on their way. */
struct miss {
    uint64_t line : 48;
    uint64_t sectors : 4;    /* on their way; none if the entry is free */
    uint64_t prefetched : 4; /* those of them that only a prefetch has asked for so far */
    struct miss_waiter *newest;
};

/* A hash table with linear probing, at most half full. */
struct miss_table {
    struct miss *entries;
    uint32_t index_mask;
    uint32_t lines; /* entries in use */
};

/* Makes a table with room for a line for each fetch that its cache can have in flight. */
void miss_table_init(struct miss_table *table, struct arena *arena, uint64_t most_fetches);

/* The entry at which the search for a line starts. */
static inline struct miss *miss_table_first_probe(const struct miss_table *table, uint64_t line)
{
    return &table->entries[line * UINT64_C(0x9e3779b97f4a7c15) >> 40 & table->index_mask];
}

/* The line's entry, or else the free one that it would take. It holds until the table next changes. */
struct miss *miss_table_find(const struct miss_table *table, uint64_t line);

/* Notes that some sectors are on their way, in the entry that miss_table_find gave for their line. A waiter, if there
 * is one, is returned by the fill that brings the last of them. The caller fetches those that were not already pending.
 */
void miss_table_add(struct miss_table *table, struct miss *miss, uint64_t line, unsigned sectors,
                    struct miss_waiter *waiter);

/* Notes that some sectors have come. Returns the list of waiters that now have all theirs, oldest first. */
struct miss_waiter *miss_table_fill(struct miss_table *table, uint64_t line, unsigned sectors);
