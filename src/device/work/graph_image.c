#include "device/work/graph_image.h"

#include <stdlib.h>

enum { MAX_NESTING = 64 };

void graph_image_free(void *graph)
{
    struct loaded_graph *loaded = graph;
    arena_free(&loaded->arena);
    free(loaded);
}

/* Takes `count` items of `size` bytes from the start of what is left of an image. */
static struct text take(struct arena *arena, struct text *rest, uint64_t count, size_t size)
{
    if (count > rest->length / size)
        escape_with(arena->escape, "it is cut short");
    struct text taken = {.start = rest->start, .length = count * size};
    *rest = text_after(*rest, taken.length);
    return taken;
}

/* Gives a graph the nesting, the callbacks and the awaited events of a graph that one of its nodes launches. */
static void add_body(struct loaded_graph *graph, const struct loaded_graph *body)
{
    if (!body || body->nesting == MAX_NESTING)
        escape_with(graph->arena.escape, "it holds an unknown graph, or graphs nested over %d deep", MAX_NESTING);
    graph->nesting = MAX(graph->nesting, body->nesting + 1);
    graph->has_callbacks |= body->has_callbacks;
    FOR_EACH_ITEM(handle, &body->awaited_events)
        *LIST_PUSH(&graph->arena, &graph->awaited_events) = *handle;
}

static void read_nodes(const struct context *context, struct loaded_graph *graph)
{
    struct arena *arena = &graph->arena;
    struct text rest = graph->image;
    while (rest.length) {
        struct graph_node header;
        memcpy(&header, take(arena, &rest, 1, sizeof header).start, sizeof header);
        struct loaded_node *node = LIST_PUSH(arena, &graph->nodes);
        node->command = header.command;
        node->dependencies = take(arena, &rest, header.dependency_count, sizeof(uint32_t));
        node->payload = take(arena, &rest, header.command.payload_bytes, 1);
        graph->has_callbacks |= node->command.kind == COMMAND_HOLD;
        if (node->command.kind == COMMAND_AWAIT_EVENT)
            *LIST_PUSH(arena, &graph->awaited_events) = node->command.handle;
        for (size_t i = 0; i < packed_count(node_bodies(node)); i++)
            add_body(graph, graph_body(context, node_bodies(node), i));
    }
}

static int compare_handles(const void *left, const void *right)
{
    uint32_t one = *(const uint32_t *)left;
    uint32_t other = *(const uint32_t *)right;
    return (one > other) - (one < other);
}

/* Sorts the events that a graph waits for, and drops the repeats. */
static void sort_awaited_events(struct loaded_graph *graph)
{
    uint32_t *handles = graph->awaited_events.items;
    if (!handles)
        return;
    qsort(handles, graph->awaited_events.count, sizeof *handles, compare_handles);
    size_t kept = 1;
    for (size_t i = 1; i < graph->awaited_events.count; i++)
        if (handles[i] != handles[kept - 1])
            handles[kept++] = handles[i];
    graph->awaited_events.count = kept;
}

/* Gives each node the list of those that wait for it. */
static void link_successors(struct loaded_graph *graph)
{
    struct loaded_node *nodes = graph->nodes.items;
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        for (size_t i = 0; i < packed_count(nodes[node].dependencies); i++) {
            uint32_t earlier = packed_number(nodes[node].dependencies, i);
            if (earlier >= graph->nodes.count)
                escape_with(graph->arena.escape, "a node waits for one that it does not have");
            *LIST_PUSH(&graph->arena, &nodes[earlier].successors) = node;
        }
}

/* Refuses a graph with a cycle, which is one whose nodes a topological sort does not all reach. */
static void check_for_cycle(struct loaded_graph *graph)
{
    const struct loaded_node *nodes = graph->nodes.items;
    size_t *dependencies_left = ARENA_NEW(&graph->arena, size_t, graph->nodes.count);
    uint32_t *sorted = ARENA_NEW(&graph->arena, uint32_t, graph->nodes.count);
    size_t reached = 0;
    for (uint32_t node = 0; node < graph->nodes.count; node++) {
        dependencies_left[node] = packed_count(nodes[node].dependencies);
        if (!dependencies_left[node])
            sorted[reached++] = node;
    }
    for (size_t i = 0; i < reached; i++)
        FOR_EACH_ITEM(successor, &nodes[sorted[i]].successors) {
            dependencies_left[*successor]--;
            if (!dependencies_left[*successor])
                sorted[reached++] = *successor;
        }
    if (reached < graph->nodes.count)
        escape_with(graph->arena.escape, "its nodes wait for each other in a circle");
}

/* Fills a zeroed graph. Returns false on failure. */
static bool read_graph(const struct context *context, struct loaded_graph *graph, struct text image,
                       struct error *error)
{
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    graph->arena.escape = &escape;
    graph->image = (struct text){.start = arena_copy(&graph->arena, image.start, image.length), .length = image.length};
    read_nodes(context, graph);
    sort_awaited_events(graph);
    link_successors(graph);
    check_for_cycle(graph);
    graph->arena.escape = NULL;
    return true;
}

struct loaded_graph *graph_image_read(const struct context *context, struct text image, struct error *error)
{
    struct loaded_graph *graph = calloc(1, sizeof *graph);
    error_write(error, "out of memory");
    if (!graph)
        return NULL;
    if (read_graph(context, graph, image, error))
        return graph;
    graph_image_free(graph);
    return NULL;
}
