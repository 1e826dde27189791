/* An arena hands out zeroed memory, and frees it all at once. When memory runs out it jumps to its escape
 * (base/error.h), so callers check nothing. A zeroed struct is an empty arena. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct arena {
    struct escape *escape;      /* set by the arena's owner, before it allocates */
    struct arena_block *blocks; /* the newest first */
    char *next;                 /* the unused end of the block that small objects come from */
    size_t left;                /* the bytes there */
    /* For megabytes of state that is all used at once, and would overflow the host's TLB. Objects that are made one
     * after another should be first used together, as the first use of one makes its neighbours resident. */
    bool wants_huge_pages;
};

/* Allocates `count` zeroed objects of `size` bytes each. */
void *arena_array(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

/* Allocates `count` zeroed objects of a type. */
#define ARENA_NEW(arena, type, count) ((type *)arena_array(arena, count, sizeof(type)))

/* Allocates zeroed bytes that share no line of the host's cache with any others, for one thread of several to use. */
void *arena_lines(struct arena *arena, size_t bytes);

/* Copies `length` characters into the arena, and ends them with a NUL. */
char *arena_string(struct arena *arena, const char *text, size_t length);

/* Copies `size` bytes into the arena. */
void *arena_copy(struct arena *arena, const void *data, size_t size);

/* Frees everything that came from the arena, and zeroes the struct. */
void arena_free(struct arena *arena);
