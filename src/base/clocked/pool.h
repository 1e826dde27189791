/* A pool: a fixed number of objects of one size, so that a model allocates nothing for a request. The newest returned
 * is the next taken, and those never needed stay untouched, so a large pool costs only what it is used for. */
#pragma once

#include "base/arena.h"
#include "base/host/cache_hints.h"
#include "base/invariant.h"

/* Puts an object at the front of a list of free ones, which is linked through their first bytes. */
static inline void free_list_add(void **list, void *object)
{
    INVARIANT(object != *list);
    __builtin_memcpy(object, list, sizeof object);
    *list = object;
}

/* Takes the object at the front of such a list, which is not empty. */
static inline void *free_list_take(void **list)
{
    void *object = *list;
    __builtin_memcpy(list, object, sizeof object);
    host_prefetch(*list ?: object);
    return object;
}

struct pool {
    char *fresh;    /* the first object that has never been taken */
    void *returned; /* a free list */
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
    pool->left--;
    if (pool->returned)
        return free_list_take(&pool->returned);
    void *object = pool->fresh;
    pool->fresh += pool->object_bytes;
    return object;
}

/* Takes back an object that the pool gave. */
static inline void pool_return(struct pool *pool, void *object)
{
    INVARIANT(pool->left < pool->size);
    free_list_add(&pool->returned, object);
    pool->left++;
}

/* The memory from which several quotas take the objects that they have never needed before. */
struct quota_reserve {
    STARTS_HOST_LINE char *fresh;
    size_t object_bytes;
};

/* One owner's right to a number of objects. Owners share a reserve, so that the objects in use lie close together. Each
 * keeps those that it has returned, so that owners may run on different host threads. */
struct quota {
    struct quota_reserve *reserve;
    void *returned; /* a free list */
    uint32_t left, size;
};

/* Makes a reserve, and returns the quota that each of its owners starts with. */
static inline struct quota quota_of_new_reserve(struct arena *arena, uint64_t owners, uint64_t each,
                                                size_t object_bytes)
{
    struct quota_reserve *reserve = ARENA_NEW(arena, struct quota_reserve, 1);
    *reserve =
        (struct quota_reserve){.fresh = arena_array(arena, owners * each, object_bytes), .object_bytes = object_bytes};
    return (struct quota){.reserve = reserve, .left = (uint32_t)each, .size = (uint32_t)each};
}

/* Gives the owner an object. The owner has seen that its quota has one left. */
static inline void *quota_take(struct quota *quota)
{
    INVARIANT(quota->left > 0);
    quota->left--;
    if (quota->returned)
        return free_list_take(&quota->returned);
    return __atomic_fetch_add(&quota->reserve->fresh, quota->reserve->object_bytes, __ATOMIC_RELAXED);
}

/* Takes back an object that this owner took. */
static inline void quota_return(struct quota *quota, void *object)
{
    INVARIANT(quota->left < quota->size);
    quota->left++;
    free_list_add(&quota->returned, object);
}

/* Whether the owner has returned all that it took. */
static inline bool quota_is_unused(const struct quota *quota)
{
    return quota->left == quota->size;
}
