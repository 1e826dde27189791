/* A fixed number of objects of one size. The newest returned is the next taken, and those never needed stay untouched,
 * so a large pool costs only what it is used for. */
#pragma once

#include "base/arena.h"
#include "base/host/cache_hints.h"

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
        prefetch(pool->returned ?: object);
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

/* One owner's right to a number of objects, from a pool that has enough for all its owners. What one returns, another
 * soon takes, while it is still in the host's cache. */
struct quota {
    struct pool *pool;
    uint64_t left;
};

static inline void *quota_take(struct quota *quota)
{
    quota->left--;
    return pool_take(quota->pool);
}

static inline void quota_return(struct quota *quota, void *object)
{
    quota->left++;
    pool_return(quota->pool, object);
}

/* Makes a pool, and returns the quota that each of its owners starts with. */
static inline struct quota quota_of_new_pool(struct arena *arena, uint64_t owners, uint64_t each, size_t object_bytes)
{
    struct pool *pool = ARENA_NEW(arena, struct pool, 1);
    pool_init(pool, arena, owners * each, object_bytes);
    return (struct quota){pool, each};
}
