/* A client may have work in any number of streams, and the device looks at every busy one each time that something
 * happens. So only a few hundred are busy at once, which is more than a GPU has hardware queues. The others wait here,
 * oldest work first. Work is queued behind older work only, so the busy streams can go on, unless a kernel or a host
 * function waits for something by its own means. The device then adds places. */
#include "device/internal.h"

enum { LEAST_PLACES = 256 };

static uint64_t place_count(const struct context *context)
{
    uint64_t usual = MAX(LEAST_PLACES, 2 * context->device->options.hardware->concurrent_kernels);
    return usual + context->backlog.added_places;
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
    struct backlog *backlog = &context->backlog;
    bool admitted = false;
    while (backlog->oldest && backlog->taken_places < place_count(context)) {
        struct stream *stream = backlog->oldest;
        backlog->oldest = merge(stream->heap_children[0], stream->heap_children[1]);
        backlog->taken_places++;
        stream_list_add(&context->busy, stream);
        admitted = true;
    }
    return admitted;
}

void backlog_add(struct context *context, struct stream *stream)
{
    stream->heap_children[0] = stream->heap_children[1] = NULL;
    context->backlog.oldest = merge(context->backlog.oldest, stream);
}

void backlog_give_up_place(struct context *context, struct stream *stream)
{
    context->backlog.taken_places--;
    if (stream->first)
        backlog_add(context, stream);
    if (context->backlog.taken_places < LEAST_PLACES / 2 && !context->backlog.oldest)
        context->backlog.added_places = 0;
}

bool backlog_has_work_up_to(const struct context *context, uint64_t order)
{
    const struct stream *oldest = context->backlog.oldest;
    return oldest && oldest->first->order <= order;
}

bool backlog_widen(struct device *device)
{
    bool admitted = false;
    for (struct context *context = device->contexts; context; context = context->next) {
        if (context->backlog.oldest)
            context->backlog.added_places += place_count(context);
        admitted |= backlog_admit(context);
    }
    return admitted;
}
