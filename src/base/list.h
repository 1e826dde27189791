/* The one growable array. A LIST is a struct with `items` and `count`, which its users read directly; a zeroed one is
 * empty. Adding an item may move all the others.
 *
 * A list grows in one of two places, and never in both. With LIST_APPEND it is on the heap, and its owner frees
 * `items`. With LIST_PUSH it is in an arena (base/arena.h), and goes when the arena does. */
#pragma once

#include "base/error.h"

#include <stdlib.h>

struct arena;

/* The type of a list of `type`. */
#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Loops over a list, with `item` pointing at each item in turn. */
#define FOR_EACH_ITEM(item, list) \
    for (__typeof__(*(list)->items) *item = (list)->items; item && item < (list)->items + (list)->count; item++)

/* Adds a value to the end of a list on the heap. Is false when out of memory, and the list is then unchanged. */
#define LIST_APPEND(list, ...)                                                                               \
    (list_make_room(&(list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))) && \
     ((list)->items[(list)->count++] = (__VA_ARGS__), true))

/* Adds an item to the end of a list in an arena, and gives its address, which is valid until the next push. */
#define LIST_PUSH(arena, list)                                                                                   \
    ((list)->items =                                                                                             \
         arena_grow(arena, (list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))), \
     &(list)->items[(list)->count++])

/* Removes the item that `item` points at, and keeps the rest in order. */
#define LIST_REMOVE(list, item)         \
    __builtin_memmove(item, (item) + 1, \
                      (size_t)((list)->items + --(list)->count - (item)) * sizeof(__typeof__(*(item))))

/* Makes room on the heap for one more item of `size` bytes, for LIST_APPEND. Returns false when out of memory. */
static inline bool list_make_room(void *items_field, size_t count, size_t *capacity, size_t size)
{
    void **items = (void **)items_field;
    void *larger = count < *capacity ? *items : reallocarray(*items, 2 * count + 2, size);
    if (larger && count >= *capacity) {
        *items = larger;
        *capacity = 2 * count + 2;
    }
    return larger;
}

/* Makes room in an arena for one more item of `size` bytes, for LIST_PUSH. Returns where the items then are. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
