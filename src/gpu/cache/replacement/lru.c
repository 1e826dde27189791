/* Least recently used. A set is kept in the order of use, with the next victim last. */
#include "gpu/cache/replacement/replacement.h"

static struct cache_line *on_hit(const struct cache_set *set, unsigned way, const struct line_access *access)
{
    (void)access;
    return cache_set_move_to_front(set, way);
}

static struct cache_line *make_room(const struct cache_set *set, const struct line_access *access)
{
    (void)access;
    return cache_set_move_to_front(set, set->ways - 1);
}

const struct replacement lru_replacement = {.name = "lru", .on_hit = on_hit, .make_room = make_room};
