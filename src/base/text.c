#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

struct text text_trim(struct text text)
{
    while (text.length && isspace((unsigned char)text.start[0]))
        text = text_after(text, 1);
    while (text.length && isspace((unsigned char)text.start[text.length - 1]))
        text.length--;
    return text;
}

struct text text_split(struct text *rest, char separator)
{
    const char *end = memchr(rest->start, separator, rest->length);
    struct text head = {rest->start, end ? (size_t)(end - rest->start) : rest->length};
    *rest = text_after(*rest, head.length + (end != NULL));
    return head;
}

struct text_map_entry {
    struct text key;
    void *value;
};

/* Returns the entry that holds a key, or else the empty one where it belongs. The map is never over half full. */
static struct text_map_entry *entry_for(const struct text_map *map, struct text key)
{
    uint64_t hash = key.length;
    for (size_t i = 0; i < key.length; i++)
        hash = hash * 1000003 + (unsigned char)key.start[i];
    for (size_t i = scramble(hash);; i++) {
        struct text_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key.start || text_equals(entry->key, key))
            return entry;
    }
}

void *text_map_find(const struct text_map *map, struct text key)
{
    return map->capacity ? entry_for(map, key)->value : NULL;
}

void text_map_put(struct text_map *map, struct arena *arena, struct text key, void *value)
{
    if (2 * map->count >= map->capacity) {
        struct text_map larger = {.count = map->count, .capacity = MAX(8, 2 * map->capacity)};
        larger.entries = ARENA_NEW(arena, struct text_map_entry, larger.capacity);
        for (size_t i = 0; i < map->capacity; i++)
            if (map->entries[i].key.start)
                *entry_for(&larger, map->entries[i].key) = map->entries[i];
        *map = larger;
    }
    struct text_map_entry *entry = entry_for(map, key);
    map->count += !entry->key.start;
    *entry = (struct text_map_entry){.key = key, .value = value};
}

enum { LONGEST_NAME = sizeof((struct nearest_name *)0)->best - 1 };

/* The Levenshtein distance between two names, ignoring case. */
static size_t edit_distance(struct text a, struct text b)
{
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 0; i < a.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.length; j++) {
            size_t replace = diagonal + (tolower((unsigned char)a.start[i]) != tolower((unsigned char)b.start[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.length];
}

void nearest_name_offer(struct nearest_name *nearest, struct text name)
{
    if (name.length > LONGEST_NAME || nearest->typed.length > LONGEST_NAME)
        return;
    size_t distance = edit_distance(nearest->typed, name);
    if (distance > MAX(name.length, nearest->typed.length) / 2 || (nearest->best[0] && distance >= nearest->distance))
        return;
    nearest->distance = distance;
    snprintf(nearest->best, sizeof nearest->best, "%.*s", (int)name.length, name.start);
}

bool nearest_name_suggest(const struct nearest_name *nearest, struct error *error)
{
    if (nearest->best[0])
        error_append(error, "; did you mean \"%s\"?", nearest->best);
    return nearest->best[0];
}
