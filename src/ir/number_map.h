/* Maps whose keys are numbers. They are text maps (base/text.h) that are keyed by the number's bytes. */
#pragma once

#include "base/text.h"

/* The value that a key has, or null. */
static inline void *number_map_find(const struct text_map *map, uint64_t key)
{
    return text_map_find(map, (struct text){(const char *)&key, sizeof key});
}

/* Gives a key a value. The arena keeps the key. */
static inline void number_map_put(struct text_map *map, struct arena *arena, uint64_t key, void *value)
{
    text_map_put(map, arena, (struct text){arena_copy(arena, &key, sizeof key), sizeof key}, value);
}
