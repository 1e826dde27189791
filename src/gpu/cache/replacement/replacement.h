/* Replacement policies pick the line that a cache evicts (sm.l1.replacement, l2.replacement). */
#pragma once

#include "gpu/link/line_access.h"

/* One way of a set. The masks are of sectors. */
struct cache_line {
    uint64_t tag : 44; /* the line's number plus one; 0 if the way is empty */
    uint64_t valid : 4;
    uint64_t dirty : 4;
    uint64_t prefetched : 4;   /* brought by a prefetch, and not used since */
    uint64_t policy_state : 8; /* the replacement policy's own; it stays when the way gets another line */
};

/* The set that an access has come to. */
struct cache_set {
    struct cache_line *lines;
    uint32_t ways;
    uint32_t index; /* among the cache's sets */
    const struct replacement *policy;
    void *state; /* the policy's own, for the whole cache */
};

/* A policy may reorder the ways of a set, so each function returns where the line now is. */
struct replacement {
    const char *name;
    size_t state_size; /* each cache has this much, zeroed at first */
    /* Called when an access finds its line in a way. */
    struct cache_line *(*on_hit)(const struct cache_set *set, unsigned way, const struct line_access *access);
    /* Called when an access or a fill needs a way for a new line. Gives the one to overwrite, which may be empty. */
    struct cache_line *(*make_room)(const struct cache_set *set, const struct line_access *access);
    struct plugin *plugin; /* null for Heddle's own */
};

/* The choices, from list.c. */
extern const struct replacement *const replacements[];

/* Finds the policy that the parameter at `path` names, among the plug-ins first. False, with an error, if there is
 * none. */
bool replacement_find(const struct hardware *hardware, const char *path, struct replacement *found,
                      struct error *error);

/* For a policy that keeps its sets in order: moves one way to the front, and those before it back by one. */
static inline struct cache_line *cache_set_move_to_front(const struct cache_set *set, unsigned way)
{
    struct cache_line *lines = set->lines;
    struct cache_line moved = lines[way];
    for (; way > 0; way--)
        lines[way] = lines[way - 1];
    lines[0] = moved;
    return lines;
}
