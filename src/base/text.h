/* Pieces of a longer text, a map keyed by them, and the search for the name that the user meant. */
#pragma once

#include "base/arena.h"

#include <string.h>

struct text {
    const char *start;
    size_t length;
};

/* The two arguments of printf's "%.*s". Long texts are cut, so that a message stays readable. */
#define TEXT_ARGUMENTS(text) (int)MIN((text).length, 200), (text).start

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equals(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equals(text, text_of(string));
}

static inline struct text text_after(struct text text, size_t skipped)
{
    return (struct text){text.start + skipped, text.length - skipped};
}

struct text text_trim(struct text text);

/* Takes what precedes the next separator off `rest`, and the separator too. */
struct text text_split(struct text *rest, char separator);

/* A zeroed struct is an empty map. The keys' characters must outlive it. */
struct text_map {
    struct text_map_entry *entries;
    size_t count, capacity;
};

void *text_map_find(const struct text_map *map, struct text key);
void text_map_put(struct text_map *map, struct arena *arena, struct text key, void *value);

/* Offer each known name in turn; `best` is then the nearest to `typed`, or empty if none is near. */
struct nearest_name {
    struct text typed;
    char best[80];
    size_t distance;
};

void nearest_name_offer(struct nearest_name *nearest, struct text name);

/* Appends `; did you mean "best"?`, and says whether there was one. */
bool nearest_name_suggest(const struct nearest_name *nearest, struct error *error);
