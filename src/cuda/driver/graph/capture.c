/* Stream capture: work that is given to a stream becomes nodes instead, and events carry the capture to other streams.
 */
#include "cuda/driver/graph/graph.h"

#include <pthread.h>

enum capture_mode { MODE_GLOBAL, MODE_THREAD, MODE_RELAXED };
enum { NOT_CAPTURING, CAPTURING, SPOILT, REPLACES_DEPENDENCIES = 1 };

struct capture {
    struct graph *graph;
    bool owns_graph, is_spoilt;
    uint64_t id;
    enum capture_mode mode;
    pthread_t thread;
    LIST(struct stream *) streams; /* the first began it */
    LIST(void *) events;
    struct capture *next;
};

static struct capture *_Atomic captures;
static uint64_t last_id;
static _Thread_local enum capture_mode thread_mode;

enum status capture_spoil(struct stream *stream, enum status reason)
{
    driver_lock();
    if (stream->capture)
        stream->capture->is_spoilt = true;
    return driver_unlock(reason);
}

/* The legacy stream would have to wait for any stream that is not independent of it. */
static enum status check_legacy_stream(const struct stream *legacy, bool spoils)
{
    enum status status = STATUS_OK;
    for (struct capture *capture = captures; capture; capture = capture->next)
        FOR_EACH_ITEM(stream, &capture->streams)
            if ((*stream)->context == legacy->context && !((*stream)->flags & STREAM_NON_BLOCKING)) {
                capture->is_spoilt |= spoils;
                status = STATUS_CAPTURE_IMPLICIT;
            }
    return status;
}

enum status stream_for_work(const void *handle, struct stream **stream)
{
    enum status status = stream_find(handle, stream);
    if (status != STATUS_OK || !captures)
        return status;
    return LOCKED((*stream)->is_default                                 ? check_legacy_stream(*stream, true)
                  : (*stream)->capture && (*stream)->capture->is_spoilt ? STATUS_CAPTURE_INVALIDATED
                                                                        : STATUS_OK);
}

enum status check_no_capture(void)
{
    enum status status = STATUS_OK;
    if (!captures || thread_mode == MODE_RELAXED)
        return STATUS_OK;
    driver_lock();
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (pthread_equal(capture->thread, pthread_self())
                ? capture->mode != MODE_RELAXED
                : capture->mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL) {
            capture->is_spoilt = true;
            status = STATUS_CAPTURE_FORBIDS;
        }
    return driver_unlock(status);
}

static enum status add_node(struct stream *stream, struct node_request *request, const struct kernel_call *call)
{
    struct node *node = NULL;
    enum status status = stream->capture ? graph_add(stream->capture->graph, request, call, &stream->frontier, &node)
                                         : STATUS_ILLEGAL_STATE;
    if (status != STATUS_OK)
        return capture_spoil(stream, status);
    stream->frontier.count = 0;
    return edges_gather(&stream->frontier, &node->handle, NULL, 1);
}

enum status capture_request(struct stream *stream, struct node_request *request)
{
    return LOCKED(add_node(stream, request, NULL));
}

enum status capture_kernel(struct stream *stream, const struct kernel_call *call)
{
    struct kernel_call kept = *call;
    kept.shape.priority = MIN(kept.shape.priority, stream->priority);
    return LOCKED(add_node(stream, NULL, &kept));
}

static enum status merge(edge_list *into, const edge_list *edges)
{
    size_t known = into->count;
    FOR_EACH_ITEM(edge, edges) {
        size_t at = 0;
        while (at < known && into->items[at].node != edge->node)
            at++;
        if (at == known && !LIST_APPEND(into, *edge))
            return STATUS_OUT_OF_MEMORY;
    }
    return STATUS_OK;
}

static enum status record(struct stream *stream, void *handle)
{
    struct event *event = object_find(handle, OBJECT_EVENT);
    if (!stream->capture || (event->capture != stream->capture && !LIST_APPEND(&stream->capture->events, handle)))
        return stream->capture ? STATUS_OUT_OF_MEMORY : STATUS_ILLEGAL_STATE;
    event->capture = stream->capture;
    event->frontier.count = 0;
    return merge(&event->frontier, &stream->frontier);
}

enum status capture_record(struct stream *stream, void *event)
{
    return LOCKED(record(stream, event));
}

static enum status join(struct capture *capture, struct stream *stream)
{
    if (!LIST_APPEND(&capture->streams, stream))
        return STATUS_OUT_OF_MEMORY;
    stream->capture = capture;
    stream->frontier.count = 0;
    return STATUS_OK;
}

static enum status await(struct stream *stream, const struct event *event)
{
    if (!event->capture)
        return event->was_recorded ? capture_spoil(stream, STATUS_CAPTURE_ISOLATION) : STATUS_OK;
    if (stream->is_default || (stream->capture && stream->capture != event->capture)) {
        event->capture->is_spoilt = true;
        return capture_spoil(stream, stream->capture ? STATUS_CAPTURE_MERGE : STATUS_CAPTURE_IMPLICIT);
    }
    return (stream->capture ? STATUS_OK : join(event->capture, stream)) ?: merge(&stream->frontier, &event->frontier);
}

enum status capture_wait(struct stream *stream, const struct event *event)
{
    return LOCKED(await(stream, event));
}

static void finish(struct capture *capture, bool keeps_graph)
{
    FOR_EACH_ITEM(stream, &capture->streams)
        (*stream)->capture = NULL;
    FOR_EACH_ITEM(handle, &capture->events) {
        struct event *event = object_find(*handle, OBJECT_EVENT);
        if (event && event->capture == capture)
            event->capture = NULL;
    }
    if (captures == capture)
        captures = capture->next;
    for (struct capture *other = captures; other; other = other->next)
        other->next = other->next == capture ? capture->next : other->next;
    capture->graph->captures--;
    if ((capture->owns_graph && !keeps_graph) || capture->graph->is_abandoned)
        graph_destroy(capture->graph);
    free(capture->streams.items);
    free(capture->events.items);
    free(capture);
}

void capture_forget_stream(struct stream *stream)
{
    driver_lock();
    struct capture *capture = stream->capture;
    for (size_t i = capture ? capture->streams.count : 0; i-- > 1;)
        if (capture->streams.items[i] == stream)
            LIST_REMOVE(&capture->streams, &capture->streams.items[i]);
    if (capture && capture->streams.items[0] == stream)
        finish(capture, false);
    driver_unlock(STATUS_OK);
}

void captures_end(void)
{
    driver_lock();
    while (captures)
        finish(captures, false);
    driver_unlock(STATUS_OK);
}

/* Into a new graph, if none is named. */
static enum status begin(const void *stream_name, const void *graph_name, void *const *nodes, const uint64_t *data,
                         size_t count, enum capture_mode mode)
{
    struct stream *stream = NULL;
    struct capture wanted = {.owns_graph = !graph_name,
                             .id = ++last_id,
                             .mode = mode,
                             .thread = pthread_self(),
                             .next = captures},
                   *capture = NULL;
    enum status status = require(mode <= MODE_RELAXED) ?: stream_find(stream_name, &stream)
                         ?: stream->is_default ? STATUS_CAPTURE_FORBIDS : stream->capture ? STATUS_ILLEGAL_STATE
                         : graph_name ? graph_find(graph_name, &wanted.graph) : graph_clone(&(struct graph){0}, &wanted.graph);
    if (status != STATUS_OK || !(capture = malloc(sizeof wanted)))
        return status ?: STATUS_OUT_OF_MEMORY;
    *capture = wanted;
    captures = capture;
    capture->graph->captures++;
    if ((status = join(capture, stream) ?: edges_gather(&stream->frontier, nodes, data, count)) != STATUS_OK)
        finish(capture, false);
    return status;
}

/* Whether the first stream waits, at last, for all that the others have captured. */
static enum status check_joined(const struct capture *capture)
{
    const struct graph *graph = capture->graph;
    bool *is_awaited = calloc(graph->nodes.count + 1, sizeof *is_awaited), joined = true, fits = is_awaited;
    LIST(struct node *) pending = {0};
    struct node *node = NULL;
    FOR_EACH_ITEM(edge, &capture->streams.items[0]->frontier)
        if (node_find(edge->node, &node) == STATUS_OK && node->graph == graph)
            fits &= LIST_APPEND(&pending, node);
    while (fits && pending.count) {
        node = pending.items[--pending.count];
        for (size_t i = 0; i < node->dependencies.count && !is_awaited[node->index]; i++)
            fits &= LIST_APPEND(&pending, node->dependencies.items[i].node);
        is_awaited[node->index] = true;
    }
    FOR_EACH_ITEM(stream, &capture->streams)
        FOR_EACH_ITEM(edge, &(*stream)->frontier)
            joined &=
                !fits || node_find(edge->node, &node) != STATUS_OK || node->graph != graph || is_awaited[node->index];
    free(pending.items);
    free(is_awaited);
    return !fits ? STATUS_OUT_OF_MEMORY : joined ? STATUS_OK : STATUS_CAPTURE_UNJOINED;
}

static enum status end(const void *stream_name, void **graph)
{
    struct stream *stream = NULL;
    enum status status = OFFER(graph, NULL) ?: stream_find(stream_name, &stream) ?: stream->capture ? STATUS_OK : STATUS_ILLEGAL_STATE;
    if (status != STATUS_OK)
        return status;
    struct capture *capture = stream->capture;
    if (capture->streams.items[0] != stream)
        return capture_spoil(stream, STATUS_CAPTURE_UNMATCHED);
    if (capture->mode != MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return capture_spoil(stream, STATUS_CAPTURE_WRONG_THREAD);
    status = capture->is_spoilt || capture->graph->is_abandoned ? STATUS_CAPTURE_INVALIDATED : check_joined(capture) ?: OFFER(graph, graph_handle(capture->graph));
    finish(capture, status == STATUS_OK);
    return status;
}

static enum status show_frontier(struct stream *stream, void ***nodes, uint64_t **data)
{
    size_t count = stream->frontier.count;
    uint64_t *shown = reallocarray(stream->shown_frontier, 2 * count + 1, sizeof *shown);
    bool is_lossy = false;
    if (!shown)
        return STATUS_OUT_OF_MEMORY;
    stream->shown_frontier = shown;
    for (size_t i = 0; i < count; i++) {
        shown[i] = (uintptr_t)stream->frontier.items[i].node;
        is_lossy |= (shown[count + i] = stream->frontier.items[i].data) && nodes && !data;
    }
    return is_lossy ? STATUS_LOSSY_QUERY : OFFER(nodes, (void **)shown) ?: OFFER(data, shown + count);
}

static enum status describe(const void *stream_name, unsigned *state, uint64_t *id, void **graph, void ***nodes,
                            uint64_t **data, size_t *count)
{
    struct stream *stream = NULL;
    enum status status = stream_find(stream_name, &stream) ?: (stream->is_default ? check_legacy_stream(stream, false) : STATUS_OK)
                         ?: GIVE(state, !stream->capture ? NOT_CAPTURING : stream->capture->is_spoilt ? SPOILT : CAPTURING);
    if (status != STATUS_OK || *state != CAPTURING)
        return status;
    return OFFER(id, stream->capture->id) ?: OFFER(graph, graph_handle(stream->capture->graph)) ?: OFFER(count, stream->frontier.count)
           ?: nodes || data ? show_frontier(stream, nodes, data) : STATUS_OK;
}

static enum status change_frontier(const void *stream_name, void *const *nodes, const uint64_t *data, size_t count,
                                   unsigned flags)
{
    struct stream *stream = NULL;
    edge_list edges = {0};
    enum status status = require(flags <= REPLACES_DEPENDENCIES) ?: stream_for_work(stream_name, &stream)
                         ?: stream->capture ? edges_gather(&edges, nodes, data, count) : STATUS_ILLEGAL_STATE;
    if (status == STATUS_OK && flags == REPLACES_DEPENDENCIES)
        stream->frontier.count = 0;
    status = status ?: merge(&stream->frontier, &edges);
    free(edges.items);
    return status;
}

EXPORT enum status cuThreadExchangeStreamCaptureMode(enum capture_mode *mode)
{
    enum capture_mode old = thread_mode;
    return require(mode && *mode <= MODE_RELAXED) ?: (thread_mode = *mode, GIVE(mode, old));
}

#undef ENTERED
#define ENTERED(body) (need_context() ?: LOCKED(body))

ENTRY_WITH_TWIN(cuStreamBeginCapture, _ptsz, (void *stream), begin(STREAM(stream), NULL, NULL, NULL, 0, MODE_GLOBAL))
ENTRY_WITH_TWIN(cuStreamBeginCapture_v2, _ptsz, (void *stream, enum capture_mode mode),
                begin(STREAM(stream), NULL, NULL, NULL, 0, mode))
ENTRY_WITH_TWIN(cuStreamBeginCaptureToGraph, _ptsz,
                (void *stream, void *graph, void *const *nodes, const uint64_t *data, size_t count,
                 enum capture_mode mode),
                require(graph) ?: begin(STREAM(stream), graph, nodes, data, count, mode))
ENTRY_WITH_TWIN(cuStreamEndCapture, _ptsz, (void *stream, void **graph), end(STREAM(stream), graph))
ENTRY_WITH_TWIN(cuStreamIsCapturing, _ptsz, (void *stream, unsigned *state),
                describe(STREAM(stream), state, NULL, NULL, NULL, NULL, NULL))
ENTRY_WITH_TWIN(cuStreamGetCaptureInfo, _ptsz, (void *stream, unsigned *state, uint64_t *id),
                describe(STREAM(stream), state, id, NULL, NULL, NULL, NULL))
ENTRY_WITH_TWIN(cuStreamGetCaptureInfo_v2, _ptsz,
                (void *stream, unsigned *state, uint64_t *id, void **graph, void ***nodes, size_t *count),
                describe(STREAM(stream), state, id, graph, nodes, NULL, count))
ENTRY_WITH_TWIN(cuStreamGetCaptureInfo_v3, _ptsz,
                (void *stream, unsigned *state, uint64_t *id, void **graph, void ***nodes, uint64_t **data,
                 size_t *count),
                describe(STREAM(stream), state, id, graph, nodes, data, count))
ENTRY_WITH_TWIN(cuStreamUpdateCaptureDependencies, _ptsz,
                (void *stream, void *const *nodes, size_t count, unsigned flags),
                change_frontier(STREAM(stream), nodes, NULL, count, flags))
ENTRY_WITH_TWIN(cuStreamUpdateCaptureDependencies_v2, _ptsz,
                (void *stream, void *const *nodes, const uint64_t *data, size_t count, unsigned flags),
                change_frontier(STREAM(stream), nodes, data, count, flags))
