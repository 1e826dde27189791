/* A pool: a fixed number of objects of one size, so that a model allocates nothing for a request. The newest returned
 * is the next taken, and those never needed stay untouched, so a large pool costs only what it is used for. */
#pragma once

#include "base/arena.h"
#include "base/host/cache_hints.h"
#include "base/invariant.h"

struct pool {
    char *fresh;    /* the first object that has never been taken */
    void *returned; /* a list, linked through the objects' first bytes */
    uint32_t object_bytes;
    uint32_t left, size; /* in objects */
};

/* Makes a pool of `count` objects, which last as long as the arena. */
static inline void pool_init(struct pool *pool, struct arena *arena, uint64_t count, size_t object_bytes)
{
    *pool = (struct pool){.fresh = arena_array(arena, count, object_bytes),
                          .object_bytes = (uint32_t)object_bytes,
                          .left = (uint32_t)count,
                          .size = (uint32_t)count};
}

/* Gives an object, whose contents are undefined. The caller has seen that one is left. */
static inline void *pool_take(struct pool *pool)
{
    INVARIANT(pool->left > 0);
    void *object = pool->returned;
    pool->left--;
    if (object) {
        __builtin_memcpy(&pool->returned, object, sizeof object);
        host_prefetch(pool->returned ?: object);
        return object;
    }
    object = pool->fresh;
    pool->fresh += pool->object_bytes;
    return object;
}

/* Takes back an object that the pool gave. */
static inline void pool_return(struct pool *pool, void *object)
{
    INVARIANT(pool->left < pool->size && object != pool->returned);
    __builtin_memcpy(object, &pool->returned, sizeof object);
    pool->returned = object;
    pool->left++;
}

/* One owner's right to a number of objects, from a pool that has enough for all its owners. What one returns, another
 * soon takes, while it is still in the host's cache. */
struct quota {
    struct pool *pool;
    uint32_t left, size;
};

/* Makes a pool, and returns the quota that each of its owners starts with. */
static inline struct quota quota_of_new_pool(struct arena *arena, uint64_t owners, uint64_t each, size_t object_bytes)
{
    struct pool *pool = ARENA_NEW(arena, struct pool, 1);
    pool_init(pool, arena, owners * each, object_bytes);
    return (struct quota){.pool = pool, .left = (uint32_t)each, .size = (uint32_t)each};
}

/* Gives the owner an object. The owner has seen that its quota has one left. */
static inline void *quota_take(struct quota *quota)
{
    INVARIANT(quota->left > 0);
    quota->left--;
    return pool_take(quota->pool);
}

/* Takes back an object that this owner took. */
static inline void quota_return(struct quota *quota, void *object)
{
    INVARIANT(quota->left < quota->size);
    quota->left++;
    pool_return(quota->pool, object);
}

/* Whether the owner has returned all that it took. */
static inline bool quota_is_unused(const struct quota *quota)
{
    return quota->left == quota->size;
}
