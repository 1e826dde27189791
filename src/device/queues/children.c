#include "device/queues/children.h"

#include "base/invariant.h"
#include "device/queues/child_resources.h"

#include <stdlib.h>

struct child_group *child_group_need(struct stream *parent_stream)
{
    struct work *parent = parent_stream->first;
    if (parent->children)
        return parent->children;
    parent->children = calloc(1, sizeof *parent->children);
    if (parent->children)
        parent->children->parent_stream = parent_stream;
    return parent->children;
}

void child_group_destroy(struct context *context, struct child_group *group)
{
    if (!group)
        return;
    child_resources_release_all(context, group);
    free(group->dependencies_left);
    free(group);
}

struct stream *child_group_add_stream(struct context *context, struct child_group *group)
{
    struct stream *stream = stream_create(context, group->parent_stream->priority, true);
    if (!stream)
        return NULL;
    stream->group = group;
    stream->default_handle = group->parent_stream->default_handle;
    return stream;
}

void child_group_release_tail(struct context *context, struct child_group *group)
{
    struct stream *tail = group->tail;
    if (group->busy_streams || !tail)
        return;
    group->tail = NULL;
    group->tail_launches = 0;
    if (tail->first)
        child_stream_wake(context, tail);
    stream_destroy(context, tail);
}

void child_stream_wake(struct context *context, struct stream *stream)
{
    if (stream == stream->group->tail)
        return;
    stream->group->busy_streams++;
    stream_list_add(&context->streams->waiting_children, stream);
}

void child_stream_drained(struct context *context, struct stream *stream)
{
    struct child_group *group = stream->group;
    INVARIANT(group->busy_streams > 0);
    group->busy_streams--;
    if (group->busy_streams || !group->is_parent_asleep)
        return;
    group->is_parent_asleep = false;
    stream_list_add(&context->streams->busy, group->parent_stream);
}

bool children_admit(struct context *context)
{
    struct stream_list *waiting = &context->streams->waiting_children;
    uint64_t places = 2 * context->device->hardware->concurrent_kernels;
    uint64_t taken = 0;
    FOR_EACH_BUSY_STREAM(stream, context)
        taken += stream->group != NULL;
    bool admits = taken < places && waiting->first;
    for (; taken < places && waiting->first; taken++)
        stream_list_add(&context->streams->busy, stream_list_remove(waiting, &waiting->first));
    return admits;
}

const struct stream *stream_root(const struct stream *stream)
{
    while (stream->group)
        stream = stream->group->parent_stream;
    return stream;
}
