#include "cuda/driver/contexts/ownership.h"

#include "cuda/driver/contexts/context.h"

#include <pthread.h>
#include <search.h>

struct possession {
    enum possession_kind kind;
    uintptr_t name;
    struct context *owner;
    struct possession *next, **link; /* in its owner's list */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *possessions; /* a search tree */

static int compare(const void *left, const void *right)
{
    const struct possession *one = left;
    const struct possession *other = right;
    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    return (one->name > other->name) - (one->name < other->name);
}

static struct possession *find(enum possession_kind kind, uintptr_t name)
{
    struct possession **found = tfind(&(struct possession){.kind = kind, .name = name}, &possessions, compare);
    return found ? *found : NULL;
}

bool disown(enum possession_kind kind, uintptr_t name)
{
    pthread_mutex_lock(&lock);
    struct possession *possession = find(kind, name);
    bool was_owned = possession != NULL;
    if (was_owned) {
        tdelete(possession, &possessions, compare);
        *possession->link = possession->next;
        if (possession->next)
            possession->next->link = possession->link;
        free(possession);
    }
    pthread_mutex_unlock(&lock);
    return was_owned;
}

enum status own(enum possession_kind kind, uintptr_t name)
{
    struct context *owner = context_with_id(context_current_id());
    if (!owner)
        return STATUS_OK;
    struct possession *possession = malloc(sizeof *possession);
    if (!possession)
        return STATUS_OUT_OF_MEMORY;
    disown(kind, name);
    pthread_mutex_lock(&lock);
    *possession = (struct possession){
        .kind = kind, .name = name, .owner = owner, .next = owner->possessions, .link = &owner->possessions};
    bool was_added = tsearch(possession, &possessions, compare) != NULL;
    if (was_added && possession->next)
        possession->next->link = &possession->next;
    if (was_added)
        owner->possessions = possession;
    else
        free(possession);
    pthread_mutex_unlock(&lock);
    return was_added ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

void *owner_of(enum possession_kind kind, uintptr_t name)
{
    pthread_mutex_lock(&lock);
    const struct possession *possession = find(kind, name);
    void *handle = possession ? possession->owner->handle : NULL;
    pthread_mutex_unlock(&lock);
    return handle;
}

static void free_object(void *handle, enum object_kind kind)
{
    switch (kind) {
    case OBJECT_MODULE: cuModuleUnload(handle); break;
    case OBJECT_STREAM: cuStreamDestroy(handle); break;
    case OBJECT_EVENT: cuEventDestroy(handle); break;
    case OBJECT_ARRAY: cuArrayDestroy(handle); break;
    case OBJECT_MIPMAP: cuMipmappedArrayDestroy(handle); break;
    case OBJECT_TEXTURE: texture_destroy_object(handle); break;
    case OBJECT_EXECUTABLE: cuGraphExecDestroy(handle); break;
    /* The rest belong to the process or to the device, as pools and their memory do. */
    default: break;
    }
}

static void free_possession(enum possession_kind kind, uintptr_t name)
{
    switch (kind) {
    case OWNS_DEVICE_MEMORY: release((void *)name, MEMORY_DEVICE | MEMORY_MANAGED); break;
    case OWNS_PINNED_MEMORY: release((void *)name, MEMORY_PINNED); break;
    case OWNS_REGISTRATION: cuMemHostUnregister((void *)name); break;
    case OWNS_LIBRARY_COPY: device_post((struct command){COMMAND_UNLOAD_MODULE, .handle = (uint32_t)name}, NULL); break;
    }
}

static void end_possessions(struct context *context, bool frees)
{
    while (context->possessions) {
        struct possession first = *context->possessions;
        disown(first.kind, first.name);
        if (frees)
            free_possession(first.kind, first.name);
    }
}

void free_possessions(struct context *context)
{
    objects_visit(context->id, context->first_object, free_object);
    end_possessions(context, true);
}

void forget_possessions(struct context *context)
{
    end_possessions(context, false);
}

struct context_copy *context_copy_find(context_copy_list *copies, uint64_t context)
{
    FOR_EACH_ITEM(copy, copies)
        if (copy->context == context)
            return copy;
    for (size_t i = copies->count; i-- > 0;)
        if (!context_with_id(copies->items[i].context))
            LIST_REMOVE(copies, &copies->items[i]);
    return NULL;
}
