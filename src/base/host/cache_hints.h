/* Hints to the host's cache; they have nothing to do with the modelled GPU's prefetchers. A whole GPU's state is far
 * larger than that cache, and a miss costs more than most ticks do, so a model asks for what it will soon need. A hint
 * changes no result. Any address will do, but one that is not mapped is slow. */
#pragma once

#include "base/util.h"

enum { HOST_CACHE_LINE_BYTES = 64 };

/* For a struct, or its first member, whose layout is planned by the line. */
#define STARTS_HOST_LINE __attribute__((aligned(HOST_CACHE_LINE_BYTES)))

/* Hints one line. It asks for the second-level cache, as some hosts drop hints for the first when many come at once.
 * The empty statement keeps GCC from taking a function of nothing but hints for one with no effect. */
ALWAYS_INLINE void host_prefetch(const void *address)
{
    __builtin_prefetch(address, 0, 1);
    __asm__ volatile("");
}

/* Hints a line that another of the host's cores has, and that this one is about to change. */
ALWAYS_INLINE void host_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Hints all the lines of some bytes that start a line. */
ALWAYS_INLINE void host_prefetch_bytes(const void *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += HOST_CACHE_LINE_BYTES)
        host_prefetch((const char *)start + offset);
}

enum { HINT_BATCH_ITEMS = 255 };

/* Following one chain of pointers waits for a miss at each link. Following many, a link at a time, overlaps the misses.
 * A batch holds the places that such chains have reached; it forgets those for which it has no room. */
struct hint_batch {
    size_t count;
    const void *items[HINT_BATCH_ITEMS + 1];
};

/* Hints an object's first line, and notes the object for the next pass. Null is left out. */
ALWAYS_INLINE void hint_batch_add(struct hint_batch *batch, const void *object)
{
    host_prefetch(object ? object : batch);
    batch->items[batch->count] = object;
    batch->count += (object != NULL) & (batch->count < HINT_BATCH_ITEMS);
}

/* Visits the objects of a batch, those that are added on the way included. */
#define FOR_EACH_IN_BATCH(type, item, batch)                                     \
    for (size_t item##_index = 0; item##_index < (batch)->count; item##_index++) \
        for (const type *item = (batch)->items[item##_index]; item; item = NULL)
