/* Least recently used, and first in, first out. Both keep a set in order, with the next victim last. */
#include "gpu/policy/policy.h"

static struct cache_line *move_to_front(struct cache_line *set, unsigned ways, unsigned way)
{
    (void)ways;
    struct cache_line line = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = line;
    return set;
}

static struct cache_line *leave_in_place(struct cache_line *set, unsigned ways, unsigned way)
{
    (void)ways;
    return &set[way];
}

static struct cache_line *recycle_last(struct cache_line *set, unsigned ways)
{
    return move_to_front(set, ways, ways - 1);
}

const struct replacement lru_replacement = {.name = "lru", .on_hit = move_to_front, .make_room = recycle_last};
const struct replacement fifo_replacement = {.name = "fifo", .on_hit = leave_in_place, .make_room = recycle_last};
