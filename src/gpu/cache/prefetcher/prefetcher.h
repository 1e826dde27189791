/* Prefetchers guess which lines a cache will soon be asked for (sm.l1.prefetcher, l2.prefetcher). A prefetcher only
 * names lines. The cache queues them, skips what it has, fetches the rest and counts the outcome (prefetch_unit.h).
 *
 * Each L1 has a state of its own. The L2 has one for all its slices, since neighbouring lines lie in different ones. */
#pragma once

#include "gpu/link/line_access.h"

/* The most lines that one access can prefetch. */
enum { MAX_PREFETCHES = 16 };

/* An access that the cache has just looked up. An L1 shows the reads that go through it, and the L2 every access. */
struct observed_access {
    uint64_t line; /* a physical address divided by LINE_BYTES */
    enum request_kind kind;
    unsigned sectors;            /* a mask of those that it touches */
    unsigned missing_sectors;    /* those of them that it must wait for; none on a hit */
    unsigned prefetched_sectors; /* those of them that a prefetch has brought or is bringing, on their first use */
    struct access_origin origin; /* its SM, warp, PC and cache hint */
    uint64_t cycle;              /* of the cache's clock */
    unsigned degree;             /* the cache's prefetch-degree: how many lines a prefetcher should ask for at once */
};

/* The lines that a prefetcher asks for, in answer to one access. */
struct prefetch_list {
    size_t count;
    struct wanted_line {
        uint64_t line;
        unsigned sectors;
    } items[MAX_PREFETCHES];
};

/* Asks for some sectors of a line, or for ALL_SECTORS. Lines past the first MAX_PREFETCHES are left out. */
static inline void prefetch_line(struct prefetch_list *list, uint64_t line, unsigned sectors)
{
    if (list->count < MAX_PREFETCHES)
        list->items[list->count++] = (struct wanted_line){.line = line, .sectors = sectors & ALL_SECTORS};
}

struct prefetcher {
    const char *name;
    size_t state_size; /* it gets this much, zeroed at first */
    /* Called for each access, whether it hits or misses, and may call prefetch_line. Null only for "none". */
    void (*on_access)(void *state, const struct observed_access *access, struct prefetch_list *list);
    /* Optional: called when sectors arrive, for a miss or for one of the prefetcher's own requests. */
    void (*on_fill)(void *state, uint64_t line, bool is_prefetch, uint64_t cycle);
    /* Optional: called when a line is evicted, with the sectors of it that were prefetched and never used. */
    void (*on_eviction)(void *state, uint64_t line, unsigned unused_sectors);
};

/* The choices, from list.c. */
extern const struct prefetcher *const prefetchers[];
