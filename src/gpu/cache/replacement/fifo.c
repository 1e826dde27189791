/* First in, first out. A set is kept in the order of arrival, with the next victim last. */
#include "gpu/cache/replacement/replacement.h"

static struct cache_line *on_hit(const struct cache_set *set, unsigned way, const struct line_access *access)
{
    (void)access;
    return &set->lines[way];
}

static struct cache_line *make_room(const struct cache_set *set, const struct line_access *access)
{
    (void)access;
    return cache_set_move_to_front(set, set->ways - 1);
}

const struct replacement fifo_replacement = {.name = "fifo", .on_hit = on_hit, .make_room = make_room};
