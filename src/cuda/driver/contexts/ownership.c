#include "cuda/driver/contexts/ownership.h"

#include "cuda/driver/contexts/context.h"

#include <pthread.h>
#include <search.h>

/* One thing that a context owns. It is both in the search tree and in its owner's list. */
struct owned {
    enum owned_kind kind;
    uintptr_t key;
    struct context *owner;
    struct owned *next, **link; /* in its owner's list; `link` is the pointer that points here */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *all_owned; /* a search tree */

static int compare(const void *left, const void *right)
{
    const struct owned *one = left;
    const struct owned *other = right;
    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    return (one->key > other->key) - (one->key < other->key);
}

static struct owned *find(enum owned_kind kind, uintptr_t key)
{
    struct owned **found = tfind(&(struct owned){.kind = kind, .key = key}, &all_owned, compare);
    return found ? *found : NULL;
}

void ownership_remove(enum owned_kind kind, uintptr_t key)
{
    pthread_mutex_lock(&lock);
    struct owned *owned = find(kind, key);
    if (owned) {
        tdelete(owned, &all_owned, compare);
        *owned->link = owned->next;
        if (owned->next)
            owned->next->link = owned->link;
        free(owned);
    }
    pthread_mutex_unlock(&lock);
}

enum status ownership_add(enum owned_kind kind, uintptr_t key)
{
    struct context *owner = context_with_id(context_current_id());
    if (!owner)
        return STATUS_OK;
    struct owned *owned = malloc(sizeof *owned);
    if (!owned)
        return STATUS_OUT_OF_MEMORY;
    ownership_remove(kind, key);
    pthread_mutex_lock(&lock);
    *owned =
        (struct owned){.kind = kind, .key = key, .owner = owner, .next = owner->all_owned, .link = &owner->all_owned};
    bool was_added = tsearch(owned, &all_owned, compare) != NULL;
    if (was_added && owned->next)
        owned->next->link = &owned->next;
    if (was_added)
        owner->all_owned = owned;
    else
        free(owned);
    pthread_mutex_unlock(&lock);
    return require_memory(was_added);
}

void *ownership_find(enum owned_kind kind, uintptr_t key)
{
    pthread_mutex_lock(&lock);
    const struct owned *owned = find(kind, key);
    void *handle = owned ? owned->owner->handle : NULL;
    pthread_mutex_unlock(&lock);
    return handle;
}

void ownership_end(struct context *context, void (*destroy)(enum owned_kind kind, uintptr_t key))
{
    while (context->all_owned) {
        struct owned first = *context->all_owned;
        ownership_remove(first.kind, first.key);
        if (destroy)
            destroy(first.kind, first.key);
    }
}
