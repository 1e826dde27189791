#include "base/clocked/pool.h"

#include <sched.h>
#include <string.h>

struct quota quota_of_new_stock(struct arena *arena, uint64_t owners, uint64_t each, size_t object_bytes)
{
    struct stock *stock = ARENA_NEW(arena, struct stock, 1);
    *stock = (struct stock){.fresh = arena_array(arena, owners * each, object_bytes), .object_bytes = object_bytes};
    return (struct quota){.stock = stock, .left = (uint32_t)each, .size = (uint32_t)each};
}

static void *take_fresh(struct stock *stock)
{
    void *object = stock->fresh;
    stock->fresh += stock->object_bytes;
    return object;
}

/* A branch borrows only when its owners have in use all that it holds. So it never holds more than their quotas, and
 * the parent never runs out. */
void *stock_take_more(struct stock *stock)
{
    struct stock *parent = stock->parent;
    if (!parent)
        return take_fresh(stock);
    while (__atomic_test_and_set(&parent->is_locked, __ATOMIC_ACQUIRE))
        sched_yield();
    void *object = parent->returned ? free_list_take(&parent->returned) : take_fresh(parent);
    __atomic_clear(&parent->is_locked, __ATOMIC_RELEASE);
    return object;
}

void stock_close_branch(struct stock *branch)
{
    struct stock *parent = branch->parent;
    if (!branch->returned)
        return;
    if (!parent->returned)
        parent->oldest = branch->oldest;
    memcpy(branch->oldest, &parent->returned, sizeof parent->returned);
    parent->returned = branch->returned;
    branch->returned = NULL;
}
