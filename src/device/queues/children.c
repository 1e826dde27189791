/* Work that starts work of its own: a kernel that launches kernels, or a graph. Its children go into streams that its
 * family owns, and it is over only once they have all drained.
 *
 * There can be far more of those streams than could run at once. So they wait in a queue until they are admitted among
 * the busy ones, and leave again while their first work does nothing but wait for its own children or an event. */
#include "device/internal.h"

#include <stdlib.h>

struct family *family_of(struct stream *home)
{
    struct work *work = home->first;
    if (!work->family && (work->family = calloc(1, sizeof *work->family)))
        work->family->home = home;
    return work->family;
}

struct stream *family_add_stream(struct context *context, struct family *family)
{
    struct stream *stream = stream_create(context, family->home->priority, true);
    if (!stream)
        return NULL;
    stream->owner = family;
    stream->default_handle = family->home->default_handle;
    return stream;
}

const struct stream *stream_root(const struct stream *stream)
{
    while (stream->owner)
        stream = stream->owner->home;
    return stream;
}

void family_note_busy(struct context *context, struct stream *stream)
{
    if (stream == stream->owner->tail)
        return;
    stream->owner->busy_streams++;
    stream_list_add(&context->waiting_children, stream);
}

void family_note_drained(struct context *context, struct stream *stream)
{
    struct family *family = stream->owner;
    if (family->graph)
        graph_note_node_done(context, family, stream->node);
    if (--family->busy_streams == 0 && family->is_dormant) {
        family->is_dormant = false;
        stream_list_add(&context->busy, family->home);
    }
}

bool family_is_over(struct context *context, struct family *family)
{
    struct stream *tail = family->tail;
    if (!family->busy_streams && tail) {
        family->tail = NULL;
        family->tail_launches = 0;
        if (tail->first)
            family_note_busy(context, tail);
        stream_destroy(context, tail);
    }
    return !family->busy_streams;
}

bool admit_children(struct context *context)
{
    uint64_t taken = 0, places = 2 * context->device->options.hardware->concurrent_kernels;
    if (!context->waiting_children.first)
        return false;
    for (const struct stream *stream = context->busy.first; stream; stream = stream->next_busy)
        taken += stream->owner != NULL;
    bool admits = taken < places;
    for (; taken < places && context->waiting_children.first; taken++)
        stream_list_add(&context->busy,
                        stream_list_remove(&context->waiting_children, &context->waiting_children.first));
    return admits;
}

void family_destroy(struct context *context, struct family *family)
{
    if (!family)
        return;
    belongings_release(context, family);
    free(family->dependencies_left);
    free(family);
}
