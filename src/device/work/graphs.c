/* Graphs: commands that are loaded once, with the order among them, and launched many times. A node runs in a stream of
 * its own, which is made when the nodes that it waits for are done. */
#include "device/internal.h"
#include "tools/check/hooks.h"

#include <stdlib.h>

enum { MAX_NESTING = 64 };

struct loaded_node {
    struct command command;
    struct text dependencies, payload; /* each a series of 32-bit numbers, if the node launches graphs */
    LIST(uint32_t) successors;
};

struct loaded_graph {
    struct arena arena;
    struct text image;
    LIST(struct loaded_node) nodes;
    LIST(uint32_t) awaited_events; /* by its nodes, and by those of its bodies; in order, and each once */
    uint64_t users;                /* its client, launches of it, and graphs that launch it */
    bool is_unloaded, has_holds;
    unsigned nesting;
};

static size_t number_count(struct text numbers)
{
    return numbers.length / sizeof(uint32_t);
}

static uint32_t number_at(struct text numbers, size_t index)
{
    uint32_t number = 0;
    memcpy(&number, numbers.start + index * sizeof number, sizeof number);
    return number;
}

static struct text bodies_of(const struct loaded_node *node)
{
    return node->command.kind == COMMAND_LAUNCH_GRAPH ? node->payload : (struct text){0};
}

static struct loaded_graph *body_at(const struct context *context, struct text handles, size_t index)
{
    return handles_find(&context->graphs, number_at(handles, index));
}

void loaded_graph_destroy(void *object)
{
    struct loaded_graph *graph = object;
    arena_free(&graph->arena);
    free(graph);
}

static void retain_all(const struct context *context, struct text handles)
{
    for (size_t i = 0; i < number_count(handles); i++)
        body_at(context, handles, i)->users++;
}

static void release_all(struct context *context, struct text handles)
{
    for (size_t i = 0; i < number_count(handles); i++) {
        struct loaded_graph *graph = body_at(context, handles, i);
        if (--graph->users)
            continue;
        FOR_EACH_ITEM(node, &graph->nodes)
            release_all(context, bodies_of(node));
        handles_remove(&context->graphs, number_at(handles, i));
        loaded_graph_destroy(graph);
    }
}

static struct text take(struct arena *arena, struct text *rest, uint64_t count, size_t size)
{
    if (count > rest->length / size)
        escape_with(arena->escape, "it is cut short");
    struct text taken = {rest->start, count * size};
    *rest = text_after(*rest, taken.length);
    return taken;
}

static void read_nodes(const struct context *context, struct loaded_graph *graph, struct text image)
{
    struct arena *arena = &graph->arena;
    image.start = arena_copy(arena, image.start, image.length);
    for (graph->image = image; image.length;) {
        struct graph_node header;
        memcpy(&header, take(arena, &image, 1, sizeof header).start, sizeof header);
        struct loaded_node *node = LIST_PUSH(arena, &graph->nodes);
        node->command = header.command;
        node->dependencies = take(arena, &image, header.dependency_count, sizeof(uint32_t));
        node->payload = take(arena, &image, header.command.payload_bytes, 1);
        graph->has_holds |= node->command.kind == COMMAND_HOLD;
        if (node->command.kind == COMMAND_AWAIT_EVENT)
            *LIST_PUSH(arena, &graph->awaited_events) = node->command.handle;
        for (size_t i = 0; i < number_count(bodies_of(node)); i++) {
            const struct loaded_graph *body = body_at(context, node->payload, i);
            if (!body || body->nesting == MAX_NESTING)
                escape_with(arena->escape, "it holds an unknown graph, or graphs nested over %d deep", MAX_NESTING);
            graph->nesting = MAX(graph->nesting, body->nesting + 1);
            graph->has_holds |= body->has_holds;
            FOR_EACH_ITEM(handle, &body->awaited_events)
                *LIST_PUSH(arena, &graph->awaited_events) = *handle;
        }
    }
}

/* Compares handles, or structures that start with one. */
static int by_handle(const void *left, const void *right)
{
    uint32_t one = *(const uint32_t *)left;
    uint32_t other = *(const uint32_t *)right;
    return (one > other) - (one < other);
}

static void sort_awaited_events(struct loaded_graph *graph)
{
    uint32_t *handles = graph->awaited_events.items;
    if (!handles)
        return;
    qsort(handles, graph->awaited_events.count, sizeof *handles, by_handle);
    size_t kept = 1;
    for (size_t i = 1; i < graph->awaited_events.count; i++)
        if (handles[i] != handles[kept - 1])
            handles[kept++] = handles[i];
    graph->awaited_events.count = kept;
}

static void link_nodes(struct loaded_graph *graph)
{
    struct loaded_node *nodes = graph->nodes.items;
    size_t *left = ARENA_NEW(&graph->arena, size_t, graph->nodes.count), reached = 0;
    uint32_t *order = ARENA_NEW(&graph->arena, uint32_t, graph->nodes.count);
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        if (!(left[node] = number_count(nodes[node].dependencies)))
            order[reached++] = node;
        for (size_t i = 0; i < left[node]; i++) {
            uint32_t earlier = number_at(nodes[node].dependencies, i);
            if (earlier >= graph->nodes.count)
                escape_with(graph->arena.escape, "a node waits for one that it does not have");
            *LIST_PUSH(&graph->arena, &nodes[earlier].successors) = node;
        }
    }
    for (size_t i = 0; i < reached; i++)
        FOR_EACH_ITEM(successor, &nodes[order[i]].successors)
            if (--left[*successor] == 0)
                order[reached++] = *successor;
    if (reached < graph->nodes.count)
        escape_with(graph->arena.escape, "its nodes wait for each other in a circle");
}

static bool read_graph(const struct context *context, struct loaded_graph *graph, struct text image,
                       struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    graph->arena.escape = &escape;
    read_nodes(context, graph, image);
    sort_awaited_events(graph);
    link_nodes(graph);
    graph->arena.escape = NULL;
    return true;
}

struct loaded_graph *graph_build(struct context *context, struct text image, bool is_unloaded, struct error *error)
{
    struct loaded_graph *graph = calloc(1, sizeof *graph);
    error_write(error, "out of memory");
    if (!graph)
        return NULL;
    if (!read_graph(context, graph, image, error)) {
        loaded_graph_destroy(graph);
        return NULL;
    }
    graph->is_unloaded = is_unloaded;
    graph->users = !is_unloaded;
    FOR_EACH_ITEM(node, &graph->nodes)
        retain_all(context, bodies_of(node));
    return graph;
}

struct text graph_image(const struct loaded_graph *graph, bool *is_unloaded)
{
    *is_unloaded = graph->is_unloaded;
    return graph->image;
}

enum status load_graph(struct request *request)
{
    struct context *context = request->context;
    size_t bytes = request->command->memory.bytes;
    struct text image = {(const char *)memory_view(&context->memory, request->command->memory.address, bytes), bytes};
    if (!image.start)
        return STATUS_INVALID_VALUE;
    struct error error;
    struct loaded_graph *graph = graph_build(context, image, false, &error);
    if (!graph) {
        device_report(context->device, "a graph cannot be instantiated: %s", error.message);
        return STATUS_INVALID_VALUE;
    }
    if ((request->reply.values[0] = handles_add(&context->graphs, graph)))
        return STATUS_OK;
    loaded_graph_destroy(graph);
    return STATUS_OUT_OF_MEMORY;
}

enum status unload_graph(struct request *request)
{
    struct text handle = {(const char *)&request->command->handle, sizeof(uint32_t)};
    struct loaded_graph *graph = body_at(request->context, handle, 0);
    if (!graph || graph->is_unloaded)
        return STATUS_INVALID_HANDLE;
    graph->is_unloaded = true;
    release_all(request->context, handle);
    return STATUS_OK;
}

/* A node waits for its event's latest record at the time of the launch, whatever is recorded later. */
static enum status note_awaited_events(const struct context *context, const struct loaded_graph *graph,
                                       struct work *work)
{
    if (!graph->awaited_events.count)
        return STATUS_OK;
    work->graph.awaited = calloc(graph->awaited_events.count, sizeof *work->graph.awaited);
    if (!work->graph.awaited)
        return STATUS_OUT_OF_MEMORY;
    FOR_EACH_ITEM(handle, &graph->awaited_events) {
        const struct event *event = handles_find(&context->events, *handle);
        if (event)
            work->graph.awaited[work->graph.awaited_count++] = (struct awaited_event){*handle, *event};
    }
    return STATUS_OK;
}

const struct event *graph_awaited_event(const struct stream *stream, uint32_t handle)
{
    const struct work *launch = stream_root(stream)->first;
    if (launch->kind != WORK_GRAPH || !launch->graph.awaited)
        return NULL;
    const struct awaited_event *found =
        bsearch(&handle, launch->graph.awaited, launch->graph.awaited_count, sizeof *found, by_handle);
    return found ? &found->state : NULL;
}

enum status queue_graph(struct request *request)
{
    struct context *context = request->context;
    struct work work = {WORK_GRAPH, .graph.command = request->command->graph};
    for (size_t i = 0; i < number_count(request->payload); i++) {
        const struct loaded_graph *body = body_at(context, request->payload, i);
        if (!body)
            return STATUS_INVALID_HANDLE;
        work.graph.has_holds |= body->has_holds;
    }
    bool is_from_program = request->stream && !request->stream->owner && number_count(request->payload);
    enum status status =
        is_from_program ? note_awaited_events(context, body_at(context, request->payload, 0), &work) : STATUS_OK;
    status = status ?: enqueue(request, work);
    if (status != STATUS_OK) {
        free(work.graph.awaited);
        return status;
    }
    request->stream->last_graph_order = context->last_order;
    retain_all(context, request->payload);
    context->holds_queued += work.graph.has_holds;
    return STATUS_OK;
}

void graph_forget_launch(struct context *context, const struct work *work)
{
    release_all(context, work_payload(work));
    free(work->graph.awaited);
    if (work->graph.has_holds)
        holds_note_one_less(context);
}

static void start_node(struct context *context, struct family *family, uint32_t index)
{
    const struct loaded_node *node = &family->graph->nodes.items[index];
    struct stream *stream = family_add_stream(context, family);
    enum status status = STATUS_OUT_OF_MEMORY;
    if (stream) {
        stream->node = index;
        status = queue_in_stream(context, stream, node->command, node->payload, context->device->engine->now_ps);
        for (size_t i = 0; i < number_count(node->dependencies); i++)
            checker_node_follows(context, stream, number_at(node->dependencies, i));
        stream_destroy(context, stream);
    }
    if (status != STATUS_OK) {
        device_report(context->device, "node %u of a graph cannot run: %s", index, status_words(status).message);
        context_fail(context, status);
    }
}

void graph_note_node_done(struct context *context, struct family *family, uint32_t node)
{
    FOR_EACH_ITEM(successor, &family->graph->nodes.items[node].successors)
        if (--family->dependencies_left[*successor] == 0 && context->status == STATUS_OK)
            start_node(context, family, *successor);
}

/* Null if the condition asks for none. */
static const struct loaded_graph *choose_body(struct context *context, const struct work *work)
{
    const struct graph_command *command = &work->graph.command;
    uint32_t value = 0;
    const uint8_t *condition = memory_view(&context->memory, command->condition, sizeof value);
    if (condition)
        memcpy(&value, condition, sizeof value);
    else if (command->choice != GRAPH_ALWAYS)
        context_fail(context, STATUS_ILLEGAL_ADDRESS);
    size_t index = command->choice == GRAPH_ALWAYS ? 0 : command->choice == GRAPH_SWITCH ? value : !value;
    return index < number_count(work_payload(work)) ? body_at(context, work_payload(work), index) : NULL;
}

void graph_begin(struct context *context, struct stream *stream)
{
    struct work *work = stream->first;
    const struct loaded_graph *graph = choose_body(context, work);
    work->repeats = graph && work->graph.command.choice == GRAPH_WHILE;
    if (!graph)
        return;
    struct family *family = family_of(stream);
    if (!family || !(family->dependencies_left = calloc(graph->nodes.count + 1, sizeof(size_t)))) {
        context_fail(context, STATUS_OUT_OF_MEMORY);
        return;
    }
    family->graph = graph;
    for (uint32_t node = 0; node < graph->nodes.count && context->status == STATUS_OK; node++)
        if (!(family->dependencies_left[node] = number_count(graph->nodes.items[node].dependencies)))
            start_node(context, family, node);
}
