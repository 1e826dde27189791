/* Post-dominators, by Lengauer and Tarjan's algorithm for dominators (TOPLAS, 1979) on the reversed graph. Its time is
 * nearly linear for any shape of graph, which that of the iterative algorithm is not. */
#include "ir/analysis/flow_graph.h"

/* A block that can reach the exit. Vertices are numbered from 1, in the order that a depth-first search from the exit
 * finds them, and 0 is none. */
struct vertex {
    uint32_t block;
    uint32_t parent; /* in the depth-first search */
    uint32_t semidominator, dominator;
    uint32_t ancestor;       /* in the forest of finished vertices */
    uint32_t best;           /* the vertex with the least semidominator on the way to `ancestor` */
    uint32_t bucket;         /* the first of the vertices whose semidominator it is */
    uint32_t next_in_bucket; /* the next vertex with the same semidominator */
};

struct dominator_search {
    const struct flow_graph *graph;
    struct vertex *vertices;
    uint32_t count;      /* of the vertices */
    uint32_t *vertex_of; /* by block; 0 if it never reaches the exit */
    uint32_t *stack;     /* for best_above */
};

static void add_vertex(struct dominator_search *search, uint32_t block, uint32_t parent)
{
    uint32_t number = ++search->count;
    search->vertex_of[block] = number;
    search->vertices[number] =
        (struct vertex){.block = block, .parent = parent, .semidominator = number, .best = number};
}

/* The depth-first search. It does not recurse, since a kernel may have a million blocks in a row. */
static void number_from_exit(struct arena *arena, struct dominator_search *search)
{
    uint32_t exit = search->graph->block_count;
    uint32_t *next_edge = ARENA_NEW(arena, uint32_t, exit + 1);
    add_vertex(search, exit, 0);
    for (uint32_t at = 1; at;) {
        uint32_t block = search->vertices[at].block;
        const struct block_list *predecessors = &search->graph->blocks[block].predecessors;
        if (next_edge[block] == predecessors->count) {
            at = search->vertices[at].parent;
            continue;
        }
        uint32_t predecessor = predecessors->items[next_edge[block]++];
        if (search->vertex_of[predecessor])
            continue;
        add_vertex(search, predecessor, at);
        at = search->count;
    }
}

/* The vertex with the least semidominator on the way up the forest. It shortens the way for the next time. */
static uint32_t best_above(struct dominator_search *search, uint32_t start)
{
    struct vertex *vertices = search->vertices;
    uint32_t depth = 0;
    for (uint32_t at = start; vertices[vertices[at].ancestor].ancestor; at = vertices[at].ancestor)
        search->stack[depth++] = at;
    while (depth) {
        struct vertex *vertex = &vertices[search->stack[--depth]];
        const struct vertex *ancestor = &vertices[vertex->ancestor];
        if (vertices[ancestor->best].semidominator < vertices[vertex->best].semidominator)
            vertex->best = ancestor->best;
        vertex->ancestor = ancestor->ancestor;
    }
    return vertices[start].best;
}

/* Finds a vertex's semidominator, links it into the forest, and empties its parent's bucket. */
static void finish_vertex(struct dominator_search *search, uint32_t number)
{
    struct vertex *vertices = search->vertices;
    struct vertex *vertex = &vertices[number];
    FOR_EACH_ITEM(successor, &search->graph->blocks[vertex->block].successors) {
        if (!search->vertex_of[*successor])
            continue;
        uint32_t best = best_above(search, search->vertex_of[*successor]);
        vertex->semidominator = MIN(vertex->semidominator, vertices[best].semidominator);
    }
    vertex->next_in_bucket = vertices[vertex->semidominator].bucket;
    vertices[vertex->semidominator].bucket = number;
    vertex->ancestor = vertex->parent;

    struct vertex *parent = &vertices[vertex->parent];
    for (uint32_t waiting = parent->bucket; waiting; waiting = vertices[waiting].next_in_bucket) {
        uint32_t best = best_above(search, waiting);
        bool shares_dominator_of_best = vertices[best].semidominator < vertices[waiting].semidominator;
        vertices[waiting].dominator = shares_dominator_of_best ? best : vertex->parent;
    }
    parent->bucket = 0;
}

const uint32_t *flow_graph_post_dominators(struct arena *arena, const struct flow_graph *graph)
{
    uint32_t blocks = graph->block_count + 1;
    struct dominator_search search = {.graph = graph,
                                      .vertices = ARENA_NEW(arena, struct vertex, blocks + 1),
                                      .vertex_of = ARENA_NEW(arena, uint32_t, blocks),
                                      .stack = ARENA_NEW(arena, uint32_t, blocks)};
    number_from_exit(arena, &search);
    for (uint32_t number = search.count; number > 1; number--)
        finish_vertex(&search, number);

    uint32_t *post_dominators = ARENA_NEW(arena, uint32_t, blocks);
    for (uint32_t block = 0; block < blocks; block++)
        post_dominators[block] = NO_BLOCK;
    for (uint32_t number = 2; number <= search.count; number++) {
        struct vertex *vertex = &search.vertices[number];
        if (vertex->dominator != vertex->semidominator)
            vertex->dominator = search.vertices[vertex->dominator].dominator;
        post_dominators[vertex->block] = search.vertices[vertex->dominator].block;
    }
    return post_dominators;
}
