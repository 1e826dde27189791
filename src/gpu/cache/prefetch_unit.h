/* A prefetch unit stands between a cache and its prefetcher. It notes what the cache does, shows that to the
 * prefetcher, queues the lines that the prefetcher asks for, and counts what becomes of them. A cache with no
 * prefetcher has none.
 *
 * The cache's owner calls prefetch_unit_note_access after each lookup, and prefetch_unit_train once a cycle. When it
 * has time, it takes a prefetch from the queue and gives it to cache_prefetch. A launch does not end while a prefetch
 * that it caused is queued or on its way, so that each is counted, whole, for that launch. */
#pragma once

#include "base/arena.h"
#include "gpu/cache/prefetcher/prefetcher.h"
#include "gpu/link/account.h"

/* Prefetches that can wait to be issued. Further ones are dropped. */
enum { PREFETCH_QUEUE = 32 };

/* Where one level of cache counts its prefetches, as offsets into struct counters. */
struct prefetch_statistics {
    size_t fetched, useful, late, dropped;
};

/* What a prefetch unit is made from. */
struct prefetch_plan {
    const struct prefetcher *prefetcher;
    void *state; /* the prefetcher's, which several units may share if they train only in commits */
    unsigned degree;
    enum requester requester; /* marks this level's prefetches */
    struct prefetch_statistics statistics;
    uint64_t most_fetches; /* that the cache can have in flight */
};

/* A prefetch in the queue. It holds its account, until whoever takes it releases that. */
struct queued_prefetch {
    struct line_access access;
    struct account *account;
};

struct prefetch_unit {
    struct prefetch_plan plan;
    unsigned tally;                /* its owner's (gpu/link/account.h) */
    struct prefetch_event *events; /* since the last training */
    size_t event_count, event_capacity;
    struct queued_prefetch queue[PREFETCH_QUEUE]; /* a ring */
    uint32_t oldest, queued;
};

/* Makes a unit. Null if the prefetcher is "none". */
struct prefetch_unit *prefetch_unit_create(struct arena *arena, const struct prefetch_plan *plan);

/* For the owner: notes a lookup, with the `missing` and `prefetched` sectors of its result. */
void prefetch_unit_note_access(struct prefetch_unit *unit, const struct line_access *access, unsigned missing,
                               unsigned prefetched, struct account *account);

/* For the cache: notes that some sectors of a prefetch are being fetched. */
void prefetch_unit_note_fetch(const struct prefetch_unit *unit, unsigned sectors, struct account *account);

/* For the cache: notes that a fetch has come back, whether for a miss or a prefetch. */
void prefetch_unit_note_fill(struct prefetch_unit *unit, const struct line_access *fill, struct account *account);

/* For the cache: notes an eviction, with the sectors that were prefetched and never used. */
void prefetch_unit_note_eviction(struct prefetch_unit *unit, uint64_t line, unsigned unused_sectors);

/* For the owner, in each cycle in which something was noted: shows it to the prefetcher, and queues its prefetches. */
void prefetch_unit_train(struct prefetch_unit *unit, uint64_t cycle);

/* For the owner: takes the oldest prefetch from a queue that is not empty. */
struct queued_prefetch prefetch_unit_take(struct prefetch_unit *unit);
