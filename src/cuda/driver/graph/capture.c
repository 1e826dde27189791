/* The calls that begin, end and describe a stream capture. They give it a graph to build; streams/capture.h has the
 * rules that hold in between. */
#include "cuda/driver/streams/capture.h"
#include "base/list.h"
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/graph/graph.h"
#include "cuda/driver/launch/launch.h"
#include "cuda/driver/streams/streams.h"

/* CUstreamCaptureStatus */
enum { NOT_CAPTURING, CAPTURING, INVALIDATED };

/* CU_STREAM_SET_CAPTURE_DEPENDENCIES */
enum { REPLACES_DEPENDENCIES = 1 };

/* A capture, with the graph that it builds. */
struct graph_capture {
    struct stream_capture capture;
    struct graph *graph;
    bool owns_graph; /* it made the graph, and was not given one */
};

static struct graph *graph_of(const struct stream_capture *capture)
{
    return CONTAINER_OF(capture, struct graph_capture, capture)->graph;
}

/* Ends and frees a capture. A graph that it made goes too, unless the program is to get it. */
static void finish(struct stream_capture *capture, bool keeps_graph)
{
    struct graph_capture *whole = CONTAINER_OF(capture, struct graph_capture, capture);
    capture_stop(capture);
    whole->graph->captures--;
    if ((whole->owns_graph && !keeps_graph) || whole->graph->is_abandoned)
        graph_destroy(whole->graph);
    free(whole);
}

static void abandon(struct stream_capture *capture)
{
    finish(capture, false);
}

static enum status add_node(struct stream_capture *capture, struct node_request *request,
                            const struct kernel_call *call, const edge_list *dependencies, void **handle)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(graph_add(graph_of(capture), request, call, dependencies, &node));
    *handle = node->handle;
    return STATUS_OK;
}

static const struct capture_ops builds_graph = {.add_node = add_node, .abandon = abandon};

/* Begins to capture a stream into a graph, or into a new one if none is named. Its first node will wait for `nodes`. */
static enum status begin(const void *stream_handle, const void *graph_handle, void *const *nodes, const uint64_t *data,
                         size_t count, enum capture_mode mode)
{
    struct stream *stream = NULL;
    RETURN_IF_ERROR(require(mode <= MODE_RELAXED));
    RETURN_IF_ERROR(stream_find(stream_handle, &stream));
    if (stream->is_default)
        return STATUS_CAPTURE_FORBIDS;
    if (stream->capture)
        return STATUS_ILLEGAL_STATE;
    struct graph *graph = NULL;
    RETURN_IF_ERROR(graph_handle ? graph_find(graph_handle, &graph) : graph_clone(&(struct graph){0}, &graph));
    struct graph_capture *whole = malloc(sizeof *whole);
    if (!whole)
        return STATUS_OUT_OF_MEMORY;
    *whole = (struct graph_capture){.graph = graph, .owns_graph = !graph_handle};
    graph->captures++;
    enum status status = capture_start(&whole->capture, &builds_graph, mode, stream);
    if (status == STATUS_OK)
        status = edges_gather(&stream->dependencies, nodes, data, count);
    if (status != STATUS_OK)
        abandon(&whole->capture);
    return status;
}

/* Fails unless the capture's first stream has come to wait, directly or not, for all that its other streams have
 * captured. */
static enum status check_joined(const struct stream_capture *capture)
{
    const struct graph *graph = graph_of(capture);
    bool *is_awaited = calloc(graph->nodes.count + 1, sizeof *is_awaited); /* by the index of a node */
    bool has_memory = is_awaited != NULL;
    bool joined = true;
    LIST(struct node *) pending = {0};
    struct node *node = NULL;
    FOR_EACH_ITEM(edge, &capture->streams.items[0]->dependencies)
        if (node_find(edge->node, &node) == STATUS_OK && node->graph == graph)
            has_memory &= LIST_APPEND(&pending, node);
    while (has_memory && pending.count) {
        node = pending.items[--pending.count];
        for (size_t i = 0; i < node->dependencies.count && !is_awaited[node->index]; i++)
            has_memory &= LIST_APPEND(&pending, node->dependencies.items[i].node);
        is_awaited[node->index] = true;
    }
    FOR_EACH_ITEM(stream, &capture->streams)
        FOR_EACH_ITEM(edge, &(*stream)->dependencies)
            joined &= !has_memory || node_find(edge->node, &node) != STATUS_OK || node->graph != graph ||
                      is_awaited[node->index];
    free(pending.items);
    free(is_awaited);
    RETURN_IF_ERROR(require_memory(has_memory));
    return joined ? STATUS_OK : STATUS_CAPTURE_UNJOINED;
}

/* Ends the capture that a stream began, and gives the program its graph. */
static enum status end(const void *stream_handle, void **graph)
{
    struct stream *stream = NULL;
    if (graph)
        *graph = NULL;
    RETURN_IF_ERROR(stream_find(stream_handle, &stream));
    if (!stream->capture)
        return STATUS_ILLEGAL_STATE;
    struct stream_capture *capture = stream->capture;
    if (capture->streams.items[0] != stream)
        return capture_invalidate(stream, STATUS_CAPTURE_UNMATCHED);
    if (capture->mode != MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return capture_invalidate(stream, STATUS_CAPTURE_WRONG_THREAD);
    bool is_valid = !capture->is_invalidated && !graph_of(capture)->is_abandoned;
    enum status status = is_valid ? check_joined(capture) : STATUS_CAPTURE_INVALIDATED;
    if (status == STATUS_OK && graph)
        *graph = handle_of_graph(graph_of(capture));
    finish(capture, status == STATUS_OK);
    return status;
}

/* Gives the program arrays of what a stream's next node will wait for. The stream owns them. */
static enum status show_dependencies(struct stream *stream, void ***nodes, uint64_t **data)
{
    size_t count = stream->dependencies.count;
    uint64_t *shown = reallocarray(stream->shown_dependencies, 2 * count + 1, sizeof *shown);
    bool is_lossy = false;
    if (!shown)
        return STATUS_OUT_OF_MEMORY;
    stream->shown_dependencies = shown;
    for (size_t i = 0; i < count; i++) {
        shown[i] = (uintptr_t)stream->dependencies.items[i].node;
        shown[count + i] = stream->dependencies.items[i].data;
        is_lossy |= shown[count + i] && nodes && !data;
    }
    if (is_lossy)
        return STATUS_LOSSY_QUERY;
    return SET_OPTIONAL(nodes, (void **)shown) ?: SET_OPTIONAL(data, shown + count);
}

/* A stream's CUstreamCaptureStatus. */
static unsigned capture_state(const struct stream *stream)
{
    if (!stream->capture)
        return NOT_CAPTURING;
    return stream->capture->is_invalidated ? INVALIDATED : CAPTURING;
}

/* Answers every form of cuStreamGetCaptureInfo. All outputs but `state` may be null. */
static enum status describe(const void *stream_handle, unsigned *state, uint64_t *id, void **graph, void ***nodes,
                            uint64_t **data, size_t *count)
{
    struct stream *stream = NULL;
    RETURN_IF_ERROR(stream_find(stream_handle, &stream));
    if (stream->is_default)
        RETURN_IF_ERROR(capture_check_legacy_stream(stream, false));
    RETURN_IF_ERROR(SET_OUTPUT(state, capture_state(stream)));
    if (*state != CAPTURING)
        return STATUS_OK;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = handle_of_graph(graph_of(stream->capture));
    if (count)
        *count = stream->dependencies.count;
    return nodes || data ? show_dependencies(stream, nodes, data) : STATUS_OK;
}

/* Adds to, or replaces, what a captured stream's next node will wait for. */
static enum status change_dependencies(const void *stream_handle, void *const *nodes, const uint64_t *data,
                                       size_t count, unsigned flags)
{
    struct stream *stream = NULL;
    edge_list edges = {0};
    enum status status = require(flags <= REPLACES_DEPENDENCIES);
    if (status == STATUS_OK)
        status = stream_for_work(stream_handle, &stream);
    if (status == STATUS_OK)
        status = stream->capture ? edges_gather(&edges, nodes, data, count) : STATUS_ILLEGAL_STATE;
    if (status == STATUS_OK && flags == REPLACES_DEPENDENCIES)
        stream->dependencies.count = 0;
    status = status ?: edges_merge(&stream->dependencies, &edges);
    free(edges.items);
    return status;
}

#undef ENTERED
#define ENTERED(body) (need_context() ?: LOCKED(body))

ENTRY_WITH_PER_THREAD(cuStreamBeginCapture, _ptsz, (void *stream),
                      begin(STREAM(stream), NULL, NULL, NULL, 0, MODE_GLOBAL))
ENTRY_WITH_PER_THREAD(cuStreamBeginCapture_v2, _ptsz, (void *stream, enum capture_mode mode),
                      begin(STREAM(stream), NULL, NULL, NULL, 0, mode))
ENTRY_WITH_PER_THREAD(cuStreamBeginCaptureToGraph, _ptsz,
                      (void *stream, void *graph, void *const *nodes, const uint64_t *data, size_t count,
                       enum capture_mode mode),
                      require(graph) ?: begin(STREAM(stream), graph, nodes, data, count, mode))
ENTRY_WITH_PER_THREAD(cuStreamEndCapture, _ptsz, (void *stream, void **graph), end(STREAM(stream), graph))
ENTRY_WITH_PER_THREAD(cuStreamIsCapturing, _ptsz, (void *stream, unsigned *state),
                      describe(STREAM(stream), state, NULL, NULL, NULL, NULL, NULL))
ENTRY_WITH_PER_THREAD(cuStreamGetCaptureInfo, _ptsz, (void *stream, unsigned *state, uint64_t *id),
                      describe(STREAM(stream), state, id, NULL, NULL, NULL, NULL))
ENTRY_WITH_PER_THREAD(cuStreamGetCaptureInfo_v2, _ptsz,
                      (void *stream, unsigned *state, uint64_t *id, void **graph, void ***nodes, size_t *count),
                      describe(STREAM(stream), state, id, graph, nodes, NULL, count))
ENTRY_WITH_PER_THREAD(cuStreamGetCaptureInfo_v3, _ptsz,
                      (void *stream, unsigned *state, uint64_t *id, void **graph, void ***nodes, uint64_t **data,
                       size_t *count),
                      describe(STREAM(stream), state, id, graph, nodes, data, count))
ENTRY_WITH_PER_THREAD(cuStreamUpdateCaptureDependencies, _ptsz,
                      (void *stream, void *const *nodes, size_t count, unsigned flags),
                      change_dependencies(STREAM(stream), nodes, NULL, count, flags))
ENTRY_WITH_PER_THREAD(cuStreamUpdateCaptureDependencies_v2, _ptsz,
                      (void *stream, void *const *nodes, const uint64_t *data, size_t count, unsigned flags),
                      change_dependencies(STREAM(stream), nodes, data, count, flags))
