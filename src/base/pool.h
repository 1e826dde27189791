/* A fixed number of objects of one size. The newest returned is the next taken, and those never needed stay untouched,
 * so a large pool costs only what it is used for. */
#pragma once

#include "base/arena.h"

struct pool {
    char *fresh;
    void *returned;
    uint32_t object_bytes, left;
};

static inline void pool_init(struct pool *pool, struct arena *arena, uint64_t count, size_t object_bytes)
{
    *pool = (struct pool){arena_array(arena, count, object_bytes), NULL, (uint32_t)object_bytes, (uint32_t)count};
}

/* The caller has seen that one is left. The object's contents are undefined. */
static inline void *pool_take(struct pool *pool)
{
    void *object = pool->returned;
    pool->left--;
    if (object) {
        __builtin_memcpy(&pool->returned, object, sizeof object);
        return object;
    }
    pool->fresh += pool->object_bytes;
    return pool->fresh - pool->object_bytes;
}

static inline void pool_return(struct pool *pool, void *object)
{
    __builtin_memcpy(object, &pool->returned, sizeof object);
    pool->returned = object;
    pool->left++;
}
