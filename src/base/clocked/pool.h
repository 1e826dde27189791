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

/* A stock is a pool that several owners share, each within its quota. What one returns, another soon takes, while it is
 * still in the host's cache. While the owners run on several host threads, each thread has a branch of the stock, which
 * keeps what is returned to it, and borrows from its parent only when it has nothing. */
struct stock {
    STARTS_HOST_LINE void *returned; /* a free list */
    void *oldest;                    /* the end of that list, unless it is empty */
    struct stock *parent;            /* null unless it is a branch */
    char *fresh;                     /* the first object that has never been taken; a branch has none */
    size_t object_bytes;
    bool is_locked; /* by a branch that is borrowing */
};

/* Gives an object from a stock whose free list is empty. Only quota_take calls it. */
void *stock_take_more(struct stock *stock);

/* Gives a branch's objects back to its parent, once no other thread uses either. */
void stock_close_branch(struct stock *branch);

/* One owner's right to a number of objects, from a stock that has enough for all its owners. */
struct quota {
    struct stock *stock;
    uint32_t left, size;
};

/* Makes a stock, and returns the quota that each of its owners starts with. */
struct quota quota_of_new_stock(struct arena *arena, uint64_t owners, uint64_t each, size_t object_bytes);

/* Gives the owner an object. The owner has seen that its quota has one left. */
static inline void *quota_take(struct quota *quota)
{
    INVARIANT(quota->left > 0);
    quota->left--;
    struct stock *stock = quota->stock;
    return stock->returned ? free_list_take(&stock->returned) : stock_take_more(stock);
}

/* Takes back an object that this owner took. */
static inline void quota_return(struct quota *quota, void *object)
{
    INVARIANT(quota->left < quota->size);
    quota->left++;
    struct stock *stock = quota->stock;
    if (!stock->returned)
        stock->oldest = object;
    free_list_add(&stock->returned, object);
}

/* Whether the owner has returned all that it took. */
static inline bool quota_is_unused(const struct quota *quota)
{
    return quota->left == quota->size;
}
