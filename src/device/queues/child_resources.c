#include "device/queues/child_resources.h"

#include "device/queues/event.h"

#include <search.h>
#include <stdlib.h>

/* Orders resources by kind, and then by key. */
static int compare(const void *left, const void *right)
{
    const struct child_resource *one = left;
    const struct child_resource *other = right;
    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    return (one->key > other->key) - (one->key < other->key);
}

struct child_resource *child_resource_find(const struct child_group *group, enum resource_kind kind, uint64_t key)
{
    struct child_resource wanted = {.kind = kind, .key = key};
    struct child_resource **found = tfind(&wanted, &group->resources, compare);
    return found ? *found : NULL;
}

struct child_resource *child_resource_need(struct child_group *group, enum resource_kind kind, uint64_t key)
{
    struct child_resource *resource = child_resource_find(group, kind, key);
    if (resource)
        return resource;
    resource = malloc(sizeof *resource);
    if (!resource)
        return NULL;
    *resource = (struct child_resource){.kind = kind, .key = key};
    if (tsearch(resource, &group->resources, compare))
        return resource;
    free(resource);
    return NULL;
}

void child_resource_release(struct context *context, struct child_group *group, struct child_resource *resource)
{
    if (resource->kind == RESOURCE_PARAMETER_BUFFER) {
        struct range *buffer = memory_find(&context->memory, resource->key);
        if (buffer)
            memory_free(&context->memory, buffer);
    }
    /* The program can name any handle, so it may have destroyed the event first. */
    if (resource->kind == RESOURCE_EVENT && event_find(context, (uint32_t)resource->key))
        event_destroy(context, (uint32_t)resource->key);
    if (resource->stream)
        stream_destroy(context, resource->stream);
    tdelete(resource, &group->resources, compare);
    free(resource);
}

void child_resources_release_all(struct context *context, struct child_group *group)
{
    /* A tree's root points first to its key. */
    while (group->resources)
        child_resource_release(context, group, *(struct child_resource **)group->resources);
}
