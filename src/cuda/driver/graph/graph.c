/* A graph's shape: its nodes and its edges. */
#include "cuda/driver/graph/graph.h"

#include <string.h>

enum status graph_find(const void *handle, struct graph **graph)
{
    struct graph **kept = object_find(handle, OBJECT_GRAPH);
    *graph = kept ? *kept : NULL;
    return require(kept);
}

enum status node_find(const void *handle, struct node **node)
{
    struct node **kept = object_find(handle, OBJECT_NODE);
    *node = kept ? *kept : NULL;
    return require(kept);
}

void *graph_handle(struct graph *graph)
{
    if (!graph->handle)
        object_create(&graph->handle, OBJECT_GRAPH, &graph, sizeof(void *));
    return graph->handle;
}

void *node_handle(struct node *node)
{
    if (!node->handle)
        object_create(&node->handle, OBJECT_NODE, &node, sizeof(void *));
    return node->handle;
}

static enum status new_node(struct graph *graph, struct node **node)
{
    if ((*node = calloc(1, sizeof **node)) && LIST_APPEND(&graph->nodes, *node)) {
        **node = (struct node){.graph = graph, .index = graph->nodes.count - 1, .request.type = NODE_EMPTY};
        return STATUS_OK;
    }
    free(*node);
    *node = NULL;
    return STATUS_OUT_OF_MEMORY;
}

static void free_node(struct node *node)
{
    node_clear(node);
    if (node->handle)
        object_destroy(node->handle);
    free(node->dependencies.items);
    free(node->dependents.items);
    free(node);
}

void graph_destroy(struct graph *graph)
{
    if (graph)
        graph->is_abandoned = true;
    if (!graph || graph->captures)
        return;
    FOR_EACH_ITEM(node, &graph->nodes)
        free_node(*node);
    FOR_EACH_ITEM(share, &graph->shares)
        shared_release(share->shared, share->count);
    if (graph->handle)
        object_destroy(graph->handle);
    free(graph->nodes.items);
    free(graph->shares.items);
    free(graph->freed_blocks.items);
    free(graph);
}

static struct dependency *edge_between(const struct node *from, const struct node *to)
{
    FOR_EACH_ITEM(dependency, &to->dependencies)
        if (dependency->node == from)
            return dependency;
    return NULL;
}

static enum status connect_nodes(struct node *from, struct node *to, uint64_t data)
{
    if (!LIST_APPEND(&to->dependencies, (struct dependency){from, data}))
        return STATUS_OUT_OF_MEMORY;
    if (LIST_APPEND(&from->dependents, to))
        return STATUS_OK;
    to->dependencies.count--;
    return STATUS_OUT_OF_MEMORY;
}

static void disconnect_nodes(struct node *from, struct node *to)
{
    struct dependency *edge = edge_between(from, to);
    LIST_REMOVE(&to->dependencies, edge);
    struct node **dependent = from->dependents.items + from->dependents.count - 1;
    while (*dependent != to)
        dependent--;
    LIST_REMOVE(&from->dependents, dependent);
}

static void disconnect_all(struct node *node)
{
    while (node->dependencies.count)
        disconnect_nodes(node->dependencies.items[0].node, node);
    while (node->dependents.count)
        disconnect_nodes(node, node->dependents.items[node->dependents.count - 1]);
}

bool node_is_known_to_follow(const struct node *later, const struct node *earlier)
{
    enum { MOST_VISITED = 1024 };
    const struct node *visited[MOST_VISITED] = {later};
    uint64_t search = ++later->graph->searches;
    for (size_t next = 0, count = 1; next < count; next++)
        FOR_EACH_ITEM(dependency, &visited[next]->dependencies) {
            struct node *node = dependency->node;
            if (node == earlier)
                return true;
            /* Nodes nearly always wait for older ones, so the way seldom leads through one older than `earlier`. */
            if (node->last_search == search || node->index < earlier->index || count == MOST_VISITED)
                continue;
            node->last_search = search;
            visited[count++] = node;
        }
    return false;
}

enum status graph_check_may_be_copied(const struct graph *graph, const char *action)
{
    if (!graph->has_memory_nodes && !graph->has_conditional_nodes)
        return STATUS_OK;
    complain("CUDA does not let a program %s a graph with memory nodes or conditional nodes", action);
    return STATUS_NOT_SUPPORTED;
}

enum status graph_clone(const struct graph *original, struct graph **clone)
{
    enum status status = (*clone = calloc(1, sizeof **clone)) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
    static uint64_t last_id;
    if (status == STATUS_OK)
        (*clone)->id = ++last_id;
    FOR_EACH_ITEM(node, &original->nodes) {
        struct node *copy = NULL;
        if ((status = status ?: new_node(*clone, &copy) ?: node_copy(copy, *node)) == STATUS_OK)
            copy->original = node_handle(*node);
    }
    for (size_t i = 0; status == STATUS_OK && i < (*clone)->nodes.count; i++)
        FOR_EACH_ITEM(dependency, &original->nodes.items[i]->dependencies)
            status = status
                         ?: connect_nodes((*clone)->nodes.items[dependency->node->index], (*clone)->nodes.items[i],
                                          dependency->data);
    FOR_EACH_ITEM(share, &original->shares)
        status = status ?: graph_share_new(*clone, share->shared, share->count);
    if (status != STATUS_OK) {
        graph_destroy(*clone);
        *clone = NULL;
    }
    return status;
}

enum status graph_find_clone(const struct graph *graph, const void *original, struct node **clone)
{
    struct node *source = NULL;
    if (node_find(original, &source) == STATUS_OK && source && source->index < graph->nodes.count &&
        graph->nodes.items[source->index]->original == original)
        return GIVE(clone, graph->nodes.items[source->index]);
    FOR_EACH_ITEM(node, &graph->nodes) {
        if ((*node)->original == original)
            return GIVE(clone, *node);
        FOR_EACH_ITEM(body, &(*node)->bodies)
            if (graph_find_clone(*body, original, clone) == STATUS_OK)
                return STATUS_OK;
    }
    return STATUS_INVALID_VALUE;
}

static enum status member_of(const struct graph *graph, const void *handle, struct node **node)
{
    return node_find(handle, node) ?: require(*node && (*node)->graph == graph);
}

enum status graph_add(struct graph *graph, struct node_request *request, const struct kernel_call *call,
                      const edge_list *edges, struct node **added)
{
    struct node *node = NULL, *earlier = NULL;
    uint64_t serial = ++graph->additions;
    enum status status = new_node(graph, &node);
    FOR_EACH_ITEM(edge, edges)
        status = status ?: member_of(graph, edge->node, &earlier) ?: require(earlier->last_successor != serial) ?: connect_nodes(earlier, node, edge->data) ?: GIVE(&earlier->last_successor, serial);
    status = status ?: (request ? node_set(node, request) : node_set_call(node, call)) ?: node_handle(node) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
    if (status != STATUS_OK && node) {
        graph->nodes.count--;
        disconnect_all(node);
        free_node(node);
    }
    if (status == STATUS_OK && request) {
        graph->has_memory_nodes |= request->type == NODE_ALLOCATE || request->type == NODE_FREE;
        graph->has_conditional_nodes |= request->type == NODE_CONDITIONAL;
    }
    return status ?: GIVE(added, node);
}

enum status edges_gather(edge_list *edges, void *const *nodes, const uint64_t *data, size_t count)
{
    for (size_t i = 0; i < count && nodes; i++)
        if (!LIST_APPEND(edges, (struct edge){nodes[i], data ? data[i] : 0}))
            return STATUS_OUT_OF_MEMORY;
    return require(nodes || !count);
}

static enum status add_node(void **handle, const void *graph_name, void *const *dependencies, const uint64_t *data,
                            size_t count, struct node_request *request)
{
    struct graph *graph = NULL;
    struct node *node = NULL;
    edge_list edges = {0};
    enum status status = require(handle && request) ?: graph_find(graph_name, &graph) ?: edges_gather(&edges, dependencies, data, count)
                         ?: graph_add(graph, request, NULL, &edges, &node) ?: GIVE(handle, node->handle);
    free(edges.items);
    return status;
}

static enum status destroy_node(const void *handle)
{
    struct node *node = NULL;
    enum status status = node_find(handle, &node) ?: require(!node->graph->has_memory_nodes);
    if (status != STATUS_OK)
        return status;
    struct graph *graph = node->graph;
    LIST_REMOVE(&graph->nodes, &graph->nodes.items[node->index]);
    for (size_t i = node->index; i < graph->nodes.count; i++)
        graph->nodes.items[i]->index = i;
    disconnect_all(node);
    free_node(node);
    return STATUS_OK;
}

static enum status change_edges(bool adds, const void *handle, void *const *from, void *const *to, const uint64_t *data,
                                size_t count)
{
    struct graph *graph = NULL;
    struct node *first = NULL, *second = NULL;
    enum status status = graph_find(handle, &graph) ?: require(!count || (from && to));
    /* A node may have another's address because it follows that one's free. */
    if (status == STATUS_OK && !adds && count)
        status = require(!graph->has_memory_nodes);
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        status = member_of(graph, from[i], &first) ?: member_of(graph, to[i], &second) ?: require(first != second && !edge_between(first, second) == adds);
        if (status == STATUS_OK && adds)
            status = connect_nodes(first, second, data ? data[i] : 0);
        else if (status == STATUS_OK)
            disconnect_nodes(first, second);
    }
    return status;
}

/* An answer that is a list. With no arrays it is only counted; what they have no entry for is zeroed. */
struct listing {
    void **first, **second;
    uint64_t *data;
    size_t *count, found;
    bool is_lossy;
};

static void list(struct listing *listing, struct node *first, struct node *second, uint64_t data)
{
    size_t at = listing->found++;
    if (!listing->first || at >= *listing->count)
        return;
    listing->first[at] = node_handle(first);
    if (listing->second)
        listing->second[at] = node_handle(second);
    if (listing->data)
        listing->data[at] = data;
    listing->is_lossy |= data && !listing->data;
}

static enum status end_listing(struct listing *listing)
{
    for (size_t at = listing->found; listing->first && at < *listing->count; at++) {
        listing->first[at] = NULL;
        if (listing->second)
            listing->second[at] = NULL;
    }
    *listing->count = listing->first ? MIN(*listing->count, listing->found) : listing->found;
    return listing->is_lossy ? STATUS_LOSSY_QUERY : STATUS_OK;
}

enum listed { ALL_NODES, ROOT_NODES, ALL_EDGES };

static enum status list_graph(const void *handle, enum listed wanted, struct listing listing)
{
    struct graph *graph = NULL;
    enum status status = require(listing.count) ?: graph_find(handle, &graph);
    if (status != STATUS_OK)
        return status;
    FOR_EACH_ITEM(node, &graph->nodes) {
        if (wanted == ALL_NODES || (wanted == ROOT_NODES && !(*node)->dependencies.count))
            list(&listing, *node, NULL, 0);
        for (size_t i = 0; wanted == ALL_EDGES && i < (*node)->dependencies.count; i++)
            list(&listing, (*node)->dependencies.items[i].node, *node, (*node)->dependencies.items[i].data);
    }
    return end_listing(&listing);
}

static enum status list_neighbours(const void *handle, bool earlier, struct listing listing)
{
    struct node *node = NULL;
    enum status status = require(listing.count) ?: node_find(handle, &node);
    if (status != STATUS_OK)
        return status;
    if (earlier) {
        FOR_EACH_ITEM(edge, &node->dependencies)
            list(&listing, edge->node, NULL, edge->data);
    } else {
        FOR_EACH_ITEM(dependent, &node->dependents)
            list(&listing, *dependent, NULL, edge_between(node, *dependent)->data);
    }
    return end_listing(&listing);
}

static enum status clone_for_program(void **handle, const struct graph *original)
{
    struct graph *clone = NULL;
    return require(handle) ?: graph_clone(original, &clone) ?: (*handle = graph_handle(clone)) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

static enum status clone_named(void **handle, const void *original)
{
    struct graph *graph = NULL;
    return graph_find(original, &graph) ?: graph_check_may_be_copied(graph, "clone") ?: clone_for_program(handle, graph);
}

static enum status find_in_clone(void **handle, const void *original, const void *clone)
{
    struct graph *graph = NULL;
    struct node *node = NULL;
    return require(original) ?: graph_find(clone, &graph) ?: graph_find_clone(graph, original, &node) ?: GIVE(handle, node_handle(node));
}

static enum status destroy_named(const void *handle)
{
    struct graph *graph = NULL;
    enum status status = graph_find(handle, &graph) ?: require(!graph->is_body && !graph->captures);
    if (status == STATUS_OK)
        graph_destroy(graph);
    return status;
}

ENTRY(cuGraphCreate, (void **graph, unsigned flags), require(!flags) ?: clone_for_program(graph, &(struct graph){0}))
ENTRY(cuGraphClone, (void **clone, void *original), clone_named(clone, original))
ENTRY(cuGraphNodeFindInClone, (void **node, void *original, void *clone), find_in_clone(node, original, clone))
ENTRY(cuGraphDestroy, (void *graph), destroy_named(graph))
ENTRY(cuGraphDestroyNode, (void *node), destroy_node(node))
ENTRY(cuGraphGetNodes, (void *graph, void **nodes, size_t *count),
      list_graph(graph, ALL_NODES, (struct listing){nodes, .count = count}))
ENTRY(cuGraphGetRootNodes, (void *graph, void **nodes, size_t *count),
      list_graph(graph, ROOT_NODES, (struct listing){nodes, .count = count}))

/* These have an older form without the edges' data. */
#define WITH_EDGE_DATA(name, before, data_parameter, after, body)         \
    ENTRY(name##_v2, (UNPACK before, data_parameter, UNPACK after), body) \
    EXPORT enum status name(UNPACK before, UNPACK after)                  \
    {                                                                     \
        data_parameter = NULL;                                            \
        return ENTERED(body);                                             \
    }

WITH_EDGE_DATA(cuGraphAddNode, (void **node, void *graph, void *const *dependencies), const uint64_t *data,
               (size_t count, struct node_request *request), add_node(node, graph, dependencies, data, count, request))
WITH_EDGE_DATA(cuGraphAddDependencies, (void *graph, void *const *from, void *const *to), const uint64_t *data,
               (size_t count), change_edges(true, graph, from, to, data, count))
WITH_EDGE_DATA(cuGraphRemoveDependencies, (void *graph, void *const *from, void *const *to), const uint64_t *data,
               (size_t count), change_edges(false, graph, from, to, data, count))
WITH_EDGE_DATA(cuGraphGetEdges, (void *graph, void **from, void **to), uint64_t *data, (size_t * count),
               list_graph(graph, ALL_EDGES, (struct listing){from, to, data, count}))
WITH_EDGE_DATA(cuGraphNodeGetDependencies, (void *node, void **nodes), uint64_t *data, (size_t * count),
               list_neighbours(node, true, (struct listing){nodes, NULL, data, count}))
WITH_EDGE_DATA(cuGraphNodeGetDependentNodes, (void *node, void **nodes), uint64_t *data, (size_t * count),
               list_neighbours(node, false, (struct listing){nodes, NULL, data, count}))
