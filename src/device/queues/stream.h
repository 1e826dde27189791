/* Streams, and CUDA's rules for the order of their work. A context owns its streams: those that its program creates,
 * and those of the work that has children (children.h).
 *
 * A stream that has work is in one of three places. If it is busy, the scheduler looks at it whenever anything happens.
 * Else it waits for a place among the busy ones: a program's stream in the backlog, and a child's in a queue. */
#pragma once

#include "device/queues/backlog.h"
#include "device/queues/work.h"

struct archive;

struct stream {
    uint32_t handle;
    uint32_t default_handle; /* of the default stream of its CUDA context, which names that context */
    int priority;            /* lower is more urgent */
    bool is_non_blocking;    /* it neither waits for the default stream, nor holds that up */
    bool is_destroyed;       /* it is freed once its work is done */
    struct work *first, *last;
    uint64_t last_graph_order; /* of the latest graph that was launched in it, or 0 */

    struct child_group *group; /* null for the program's own streams */
    uint32_t node;             /* the node that it runs, if its group is a graph's */

    struct stream *next_in_list;
    struct stream *heap_children[2]; /* while it is in the backlog */
};

/* Some of a context's streams. A zeroed struct has none. */
struct stream_set {
    enum { STREAMS_NONE, STREAMS_OF_CUDA_CONTEXT, STREAMS_ALL } kind;
    uint32_t default_handle; /* names that CUDA context */
};

/* All of a context's streams. Only device/queues/, the scheduler and teardown change this. */
struct stream_table {
    struct handles by_handle;
    struct stream default_stream; /* of the first CUDA context; its handle is DEFAULT_STREAM */
    struct stream_list busy;
    struct backlog backlog;
    struct stream_list waiting_children;
    struct stream_set dropped;       /* those whose work has been given up, as they were ending */
    uint64_t last_order;             /* of the latest work */
    uint64_t pending_child_launches; /* those of kernels, which are not yet over */
};

/* Loops over a context's busy streams. */
#define FOR_EACH_BUSY_STREAM(each, context) \
    for (struct stream *each = (context)->streams->busy.first; each; each = each->next_in_list)

/* Gives a new context its table, with the default stream. Returns false when out of memory. */
bool streams_create(struct context *context);

/* Frees a context's streams, once their work has been freed. */
void streams_destroy(struct context *context);

/* Saves the streams of an idle context, or loads them into a new one. */
void streams_archive(struct archive *archive, struct context *context);

/* The stream that has a handle, or null. */
struct stream *stream_find(const struct context *context, uint32_t handle);

/* Makes a stream in the first CUDA context. Null when out of memory. */
struct stream *stream_create(struct context *context, int priority, bool is_non_blocking);

/* Frees a stream if it has no work. Else the scheduler calls this again when it has none. */
void stream_destroy(struct context *context, struct stream *stream);

/* Adds work, with the request's payload, to the request's stream. It is then that stream's `last`. */
enum status enqueue_work(struct request *request, struct work work);

/* Handles cudaStreamCreate. */
command_handler handle_create_stream;

/* Handles cudaStreamDestroy. */
command_handler handle_destroy_stream;

/* Whether any of a context's streams has work. */
static inline bool context_is_busy(const struct context *context)
{
    return context->streams->busy.first != NULL;
}

/* Whether any work up to the `order`-th is left, in any stream. */
bool context_has_work_up_to(const struct context *context, uint64_t order);

/* Whether any work up to the `order`-th may be left in the CUDA context with that default stream. */
bool cuda_context_has_work_up_to(const struct context *context, uint32_t default_handle, uint64_t order);

/* Whether a stream still has any work up to the `order`-th. */
static inline bool stream_has_work_up_to(const struct stream *stream, uint64_t order)
{
    return stream->first && stream->first->order <= order;
}

/* Whether all the work before a position is done. For a default stream that includes the streams that it waits for. */
bool position_is_reached(const struct context *context, struct stream_position position);

/* Whether a stream's first work waits for another stream. */
bool stream_is_blocked(const struct context *context, const struct stream *stream);

/* Whether another kernel may run beside the one that is first in a stream, to judge by the work that is queued. */
bool stream_may_overlap_others(const struct context *context, const struct stream *stream);

/* Whether a set holds a stream. */
static inline bool stream_set_has(struct stream_set set, const struct stream *stream)
{
    return set.kind == STREAMS_ALL ||
           (set.kind == STREAMS_OF_CUDA_CONTEXT && stream->default_handle == set.default_handle);
}

/* Whether a stream's work is thrown away instead of done. */
static inline bool stream_is_dropped(const struct context *context, const struct stream *stream)
{
    return context->status != STATUS_OK || stream_set_has(context->streams->dropped, stream);
}

/* The running grid of a stream that has work, or null if that work is not a kernel on an engine. */
static inline struct grid *stream_running_grid(const struct stream *stream)
{
    return stream->first->kind == WORK_KERNEL ? stream->first->launch.grid : NULL;
}

/* Adds a stream, which is in no list, to the end of one. */
void stream_list_add(struct stream_list *list, struct stream *stream);

/* Takes out of a list, and returns, the stream that `link` points to. */
struct stream *stream_list_remove(struct stream_list *list, struct stream **link);
