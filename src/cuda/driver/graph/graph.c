#include "cuda/driver/graph/graph.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/graph/nodes.h"
#include "cuda/driver/graph/resources.h"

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

void *handle_of_graph(struct graph *graph)
{
    if (!graph->handle)
        object_create(&graph->handle, OBJECT_GRAPH, &graph, sizeof(void *));
    return graph->handle;
}

void *handle_of_node(struct node *node)
{
    if (!node->handle)
        object_create(&node->handle, OBJECT_NODE, &node, sizeof(void *));
    return node->handle;
}

/* Adds an empty node, with no edges, to the end of a graph. */
static enum status new_node(struct graph *graph, struct node **added)
{
    struct node *node = malloc(sizeof *node);
    if (!node || !LIST_APPEND(&graph->nodes, node)) {
        free(node);
        return STATUS_OUT_OF_MEMORY;
    }
    *node = (struct node){.graph = graph, .index = graph->nodes.count - 1, .request.type = NODE_EMPTY};
    *added = node;
    return STATUS_OK;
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
    if (!graph)
        return;
    graph->is_abandoned = true;
    if (graph->captures)
        return;
    FOR_EACH_ITEM(node, &graph->nodes)
        free_node(*node);
    FOR_EACH_ITEM(reference, &graph->references)
        graph_resource_release(reference->resource, reference->count);
    if (graph->handle)
        object_destroy(graph->handle);
    free(graph->nodes.items);
    free(graph->references.items);
    free(graph->freed_blocks.items);
    free(graph);
}

/* The edge by which `to` waits for `from`, or null. */
static struct dependency *edge_between(const struct node *from, const struct node *to)
{
    FOR_EACH_ITEM(dependency, &to->dependencies)
        if (dependency->node == from)
            return dependency;
    return NULL;
}

static enum status connect_nodes(struct node *from, struct node *to, uint64_t data)
{
    if (!LIST_APPEND(&to->dependencies, (struct dependency){.node = from, .data = data}))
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

/* Gives an empty graph copies of another's nodes and edges, and references to its resources. */
static enum status copy_contents(struct graph *clone, const struct graph *original)
{
    FOR_EACH_ITEM(node, &original->nodes) {
        struct node *copy = NULL;
        RETURN_IF_ERROR(new_node(clone, &copy));
        RETURN_IF_ERROR(node_copy(copy, *node));
        copy->original = handle_of_node(*node);
    }
    struct node **copies = clone->nodes.items;
    for (size_t i = 0; i < clone->nodes.count; i++)
        FOR_EACH_ITEM(dependency, &original->nodes.items[i]->dependencies)
            RETURN_IF_ERROR(connect_nodes(copies[dependency->node->index], copies[i], dependency->data));
    FOR_EACH_ITEM(reference, &original->references)
        RETURN_IF_ERROR(graph_retain_new(clone, reference->resource, reference->count));
    return STATUS_OK;
}

enum status graph_clone(const struct graph *original, struct graph **clone)
{
    static uint64_t last_id;
    *clone = calloc(1, sizeof **clone);
    if (!*clone)
        return STATUS_OUT_OF_MEMORY;
    (*clone)->id = ++last_id;
    enum status status = copy_contents(*clone, original);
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
        return SET_OUTPUT(clone, graph->nodes.items[source->index]);
    FOR_EACH_ITEM(node, &graph->nodes) {
        if ((*node)->original == original)
            return SET_OUTPUT(clone, *node);
        FOR_EACH_ITEM(body, &(*node)->bodies)
            if (graph_find_clone(*body, original, clone) == STATUS_OK)
                return STATUS_OK;
    }
    return STATUS_INVALID_VALUE;
}

/* Finds the node that a handle names, and fails unless it is one of this graph's. */
static enum status member_of(const struct graph *graph, const void *handle, struct node **node)
{
    return node_find(handle, node) ?: require(*node && (*node)->graph == graph);
}

/* Makes a new node wait for some others of its graph, none of which may be named twice. */
static enum status add_dependencies(struct node *node, const edge_list *edges)
{
    uint64_t addition = ++node->graph->additions;
    FOR_EACH_ITEM(edge, edges) {
        struct node *earlier = NULL;
        RETURN_IF_ERROR(member_of(node->graph, edge->node, &earlier));
        RETURN_IF_ERROR(require(earlier->last_successor != addition));
        RETURN_IF_ERROR(connect_nodes(earlier, node, edge->data));
        earlier->last_successor = addition;
    }
    return STATUS_OK;
}

enum status graph_add(struct graph *graph, struct node_request *request, const struct kernel_call *call,
                      const edge_list *edges, struct node **added)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(new_node(graph, &node));
    enum status status = add_dependencies(node, edges);
    if (status == STATUS_OK)
        status = request ? node_set(node, request) : node_set_call(node, call);
    if (status == STATUS_OK)
        status = require_memory(handle_of_node(node));
    if (status != STATUS_OK) {
        graph->nodes.count--;
        disconnect_all(node);
        free_node(node);
        return status;
    }
    if (request) {
        graph->has_memory_nodes |= request->type == NODE_ALLOCATE || request->type == NODE_FREE;
        graph->has_conditional_nodes |= request->type == NODE_CONDITIONAL;
    }
    *added = node;
    return STATUS_OK;
}

enum status edges_gather(edge_list *edges, void *const *nodes, const uint64_t *data, size_t count)
{
    for (size_t i = 0; i < count && nodes; i++)
        if (!LIST_APPEND(edges, (struct edge){.node = nodes[i], .data = data ? data[i] : 0}))
            return STATUS_OUT_OF_MEMORY;
    return require(nodes || !count);
}

static enum status add_node(void **handle, const void *graph_handle, void *const *dependencies, const uint64_t *data,
                            size_t count, struct node_request *request)
{
    struct graph *graph = NULL;
    struct node *node = NULL;
    edge_list edges = {0};
    enum status status = require(handle && request);
    if (status == STATUS_OK)
        status = graph_find(graph_handle, &graph);
    if (status == STATUS_OK)
        status = edges_gather(&edges, dependencies, data, count);
    if (status == STATUS_OK)
        status = graph_add(graph, request, NULL, &edges, &node);
    if (status == STATUS_OK)
        status = SET_OUTPUT(handle, node->handle);
    free(edges.items);
    return status;
}

static enum status destroy_node(const void *handle)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(node_find(handle, &node));
    RETURN_IF_ERROR(require(!node->graph->has_memory_nodes));
    struct graph *graph = node->graph;
    LIST_REMOVE(&graph->nodes, &graph->nodes.items[node->index]);
    for (size_t i = node->index; i < graph->nodes.count; i++)
        graph->nodes.items[i]->index = i;
    disconnect_all(node);
    free_node(node);
    return STATUS_OK;
}

/* Adds or removes an edge from each node of `from` to the matching node of `to`. */
static enum status change_edges(bool adds, const void *handle, void *const *from, void *const *to, const uint64_t *data,
                                size_t count)
{
    struct graph *graph = NULL;
    struct node *first = NULL, *second = NULL;
    enum status status = graph_find(handle, &graph) ?: require(!count || (from && to));
    /* An allocation node may have reused a block because it follows that block's free, so such edges must stay. */
    if (status == STATUS_OK && !adds && count)
        status = require(!graph->has_memory_nodes);
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        status = member_of(graph, from[i], &first);
        if (status == STATUS_OK)
            status = member_of(graph, to[i], &second);
        if (status == STATUS_OK)
            status = require(first != second && !edge_between(first, second) == adds);
        if (status == STATUS_OK && adds)
            status = connect_nodes(first, second, data ? data[i] : 0);
        else if (status == STATUS_OK)
            disconnect_nodes(first, second);
    }
    return status;
}

/* The program's arrays for an answer that is a list of nodes or of edges. `*count` is their length, and gets that of
 * the answer. With no arrays the answer is only counted. Entries beyond the answer are zeroed. */
struct listing {
    void **first, **second;
    uint64_t *data;
    size_t *count, found;
    bool is_lossy; /* an edge has data, but the program gave no array for that */
};

/* Adds a node, or an edge between two, to an answer. */
static void list(struct listing *listing, struct node *first, struct node *second, uint64_t data)
{
    size_t at = listing->found++;
    if (!listing->first || at >= *listing->count)
        return;
    listing->first[at] = handle_of_node(first);
    if (listing->second)
        listing->second[at] = handle_of_node(second);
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
    RETURN_IF_ERROR(require(listing.count));
    RETURN_IF_ERROR(graph_find(handle, &graph));
    FOR_EACH_ITEM(node, &graph->nodes) {
        if (wanted == ALL_NODES || (wanted == ROOT_NODES && !(*node)->dependencies.count))
            list(&listing, *node, NULL, 0);
        for (size_t i = 0; wanted == ALL_EDGES && i < (*node)->dependencies.count; i++)
            list(&listing, (*node)->dependencies.items[i].node, *node, (*node)->dependencies.items[i].data);
    }
    return end_listing(&listing);
}

/* Lists the nodes that a node waits for if `earlier`, and otherwise those that wait for it. */
static enum status list_neighbours(const void *handle, bool earlier, struct listing listing)
{
    struct node *node = NULL;
    RETURN_IF_ERROR(require(listing.count));
    RETURN_IF_ERROR(node_find(handle, &node));
    if (earlier) {
        FOR_EACH_ITEM(edge, &node->dependencies)
            list(&listing, edge->node, NULL, edge->data);
    } else {
        FOR_EACH_ITEM(dependent, &node->dependents)
            list(&listing, *dependent, NULL, edge_between(node, *dependent)->data);
    }
    return end_listing(&listing);
}

/* Clones a graph, and gives the program the clone's handle. */
static enum status clone_for_program(void **handle, const struct graph *original)
{
    if (!handle)
        return STATUS_INVALID_VALUE;
    struct graph *clone = NULL;
    RETURN_IF_ERROR(graph_clone(original, &clone));
    *handle = handle_of_graph(clone);
    return require_memory(*handle);
}

static enum status clone_named(void **handle, const void *original)
{
    struct graph *graph = NULL;
    RETURN_IF_ERROR(graph_find(original, &graph));
    RETURN_IF_ERROR(graph_check_may_be_copied(graph, "clone"));
    return clone_for_program(handle, graph);
}

static enum status find_in_clone(void **handle, const void *original, const void *clone)
{
    struct graph *graph = NULL;
    struct node *node = NULL;
    RETURN_IF_ERROR(require(original));
    RETURN_IF_ERROR(graph_find(clone, &graph));
    RETURN_IF_ERROR(graph_find_clone(graph, original, &node));
    return SET_OUTPUT(handle, handle_of_node(node));
}

static enum status destroy_named(const void *handle)
{
    struct graph *graph = NULL;
    enum status status = graph_find(handle, &graph) ?: require(!graph->is_body && !graph->captures);
    if (status == STATUS_OK)
        graph_destroy(graph);
    return status;
}

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

ENTRY(cuGraphCreate, (void **graph, unsigned flags), require(!flags) ?: clone_for_program(graph, &(struct graph){0}))
ENTRY(cuGraphClone, (void **clone, void *original), clone_named(clone, original))
ENTRY(cuGraphNodeFindInClone, (void **node, void *original, void *clone), find_in_clone(node, original, clone))
ENTRY(cuGraphDestroy, (void *graph), destroy_named(graph))
ENTRY(cuGraphDestroyNode, (void *node), destroy_node(node))
ENTRY(cuGraphGetNodes, (void *graph, void **nodes, size_t *count),
      list_graph(graph, ALL_NODES, (struct listing){.first = nodes, .count = count}))
ENTRY(cuGraphGetRootNodes, (void *graph, void **nodes, size_t *count),
      list_graph(graph, ROOT_NODES, (struct listing){.first = nodes, .count = count}))

/* Defines an entry point whose _v2 has one more parameter, for the edges' data, and its older form without that. */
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
               list_graph(graph, ALL_EDGES,
                          (struct listing){.first = from, .second = to, .data = data, .count = count}))
WITH_EDGE_DATA(cuGraphNodeGetDependencies, (void *node, void **nodes), uint64_t *data, (size_t * count),
               list_neighbours(node, true,
                               (struct listing){.first = nodes, .second = NULL, .data = data, .count = count}))
WITH_EDGE_DATA(cuGraphNodeGetDependentNodes, (void *node, void **nodes), uint64_t *data, (size_t * count),
               list_neighbours(node, false,
                               (struct listing){.first = nodes, .second = NULL, .data = data, .count = count}))
