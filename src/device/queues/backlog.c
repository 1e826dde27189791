#include "device/queues/backlog.h"

#include "base/invariant.h"
#include "device/queues/stream.h"

enum { LEAST_PLACES = 256 };

/* How many of the program's streams may be busy at once. */
static uint64_t place_count(const struct context *context)
{
    uint64_t usual = MAX(LEAST_PLACES, 2 * context->device->hardware->concurrent_kernels);
    return usual + context->streams->backlog.added_places;
}

/* Joins two skew heaps, and gives the root. */
static struct stream *merge(struct stream *one, struct stream *other)
{
    struct stream *root = NULL;
    struct stream **link = &root;
    while (one && other) {
        bool one_is_older = one->first->order < other->first->order;
        struct stream *older = one_is_older ? one : other;
        other = one_is_older ? other : one;
        one = older->heap_children[1];
        older->heap_children[1] = older->heap_children[0];
        *link = older;
        link = &older->heap_children[0];
    }
    *link = one ? one : other;
    return root;
}

bool backlog_admit(struct context *context)
{
    struct backlog *backlog = &context->streams->backlog;
    bool admitted = false;
    while (backlog->oldest && backlog->taken_places < place_count(context)) {
        struct stream *stream = backlog->oldest;
        backlog->oldest = merge(stream->heap_children[0], stream->heap_children[1]);
        backlog->taken_places++;
        stream_list_add(&context->streams->busy, stream);
        admitted = true;
    }
    return admitted;
}

void backlog_add(struct context *context, struct stream *stream)
{
    struct backlog *backlog = &context->streams->backlog;
    stream->heap_children[0] = NULL;
    stream->heap_children[1] = NULL;
    backlog->oldest = merge(backlog->oldest, stream);
}

void backlog_give_up_place(struct context *context, struct stream *stream)
{
    struct backlog *backlog = &context->streams->backlog;
    INVARIANT(backlog->taken_places > 0);
    backlog->taken_places--;
    if (stream->first)
        backlog_add(context, stream);
    if (backlog->taken_places < LEAST_PLACES / 2 && !backlog->oldest)
        backlog->added_places = 0;
}

bool backlog_widen(struct context *context)
{
    if (backlog_is_empty(&context->streams->backlog))
        return false;
    context->streams->backlog.added_places += place_count(context);
    return backlog_admit(context);
}

bool backlog_has_work_up_to(const struct context *context, uint64_t order)
{
    const struct stream *oldest = context->streams->backlog.oldest;
    return oldest && stream_has_work_up_to(oldest, order);
}
