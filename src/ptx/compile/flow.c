/* A function's basic blocks, the PTX instructions that each counts for, and the joins of its branches. */
#include "ptx/compile/compiler.h"

#define NO_BLOCK UINT32_MAX

/* Returns each operation's block, indexed from the function's entry. */
static uint32_t *split_blocks(struct draft *draft)
{
    struct arena *arena = &draft->compiler->scratch;
    struct op *ops = draft->compiler->kernel->ops.items;
    uint32_t entry = draft->routine->entry, end = draft->routine->end;
    bool *starts_block = ARENA_NEW(arena, bool, end - entry + 1);
    for (uint32_t i = entry; i < end; i++) {
        size_t count = 0;
        const uint32_t *targets = branch_targets(&ops[i], &count);
        while (count--)
            starts_block[targets[count] - entry] = true;
        starts_block[i + 1 - entry] |= ops[i].flow != FLOW_NEXT;
    }
    uint32_t *block_of = ARENA_NEW(arena, uint32_t, end - entry);
    struct block *block = NULL;
    for (uint32_t i = entry, counter = entry; i < end; i++) {
        if (!block || starts_block[i - entry]) {
            block = LIST_PUSH(arena, &draft->blocks);
            block->first = counter = i;
        } else if (op_gathers_lanes(&ops[i - 1])) {
            counter = i;
        } else {
            ops[counter].counted += ops[i].counted;
            ops[i].counted = 0;
        }
        block->end = i + 1;
        block_of[i - entry] = (uint32_t)draft->blocks.count - 1;
    }
    return block_of;
}

static void add_edge(struct draft *draft, uint32_t from, uint32_t to)
{
    *LIST_PUSH(&draft->compiler->scratch, &draft->blocks.items[from].successors) = to;
    *LIST_PUSH(&draft->compiler->scratch, &draft->blocks.items[to].predecessors) = from;
}

/* Lanes that trap, or leave under a guard, are not waited for at joins, so those ways out are no edges. */
static void connect_blocks(struct draft *draft, const uint32_t *block_of, uint32_t exit)
{
    for (uint32_t index = 0; index < exit; index++) {
        struct op *last = &draft->compiler->kernel->ops.items[draft->blocks.items[index].end - 1];
        size_t count = 0;
        const uint32_t *targets = branch_targets(last, &count);
        while (count--)
            add_edge(draft, index, block_of[targets[count] - draft->routine->entry]);
        if (last->flow == FLOW_NEXT || last->flow == FLOW_CALL || last->guard != GUARD_NONE)
            add_edge(draft, index, index + 1);
        else if (last->flow == FLOW_RETURN || last->flow == FLOW_EXIT)
            add_edge(draft, index, exit);
    }
}

/* A block, in Lengauer and Tarjan's search for dominators. The graph is reversed, so they are post-dominators. Vertices
 * are numbered from 1, in the order that a depth-first search from the exit finds them, and 0 is none. */
struct vertex {
    uint32_t block, parent;
    uint32_t semidominator, dominator;
    uint32_t ancestor, best;         /* in the forest of finished vertices; the least semidominator on the way there */
    uint32_t bucket, next_in_bucket; /* the list of vertices whose semidominator it is */
};

struct dominator_search {
    struct vertex *vertices;
    uint32_t *number; /* by block; 0 if it never reaches the exit */
    uint32_t *stack;
    uint32_t count;
};

static void add_vertex(struct dominator_search *search, uint32_t block, uint32_t parent)
{
    uint32_t number = search->number[block] = ++search->count;
    search->vertices[number] =
        (struct vertex){.block = block, .parent = parent, .semidominator = number, .best = number};
}

static void number_backwards(struct draft *draft, struct dominator_search *search, uint32_t exit)
{
    uint32_t *next_edge = ARENA_NEW(&draft->compiler->scratch, uint32_t, exit + 1);
    add_vertex(search, exit, 0);
    for (uint32_t at = 1; at;) {
        uint32_t index = search->vertices[at].block;
        const struct block *block = &draft->blocks.items[index];
        if (next_edge[index] == block->predecessors.count) {
            at = search->vertices[at].parent;
            continue;
        }
        uint32_t predecessor = block->predecessors.items[next_edge[index]++];
        if (search->number[predecessor])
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

static void finish_vertex(const struct draft *draft, struct dominator_search *search, uint32_t number)
{
    struct vertex *vertices = search->vertices, *vertex = &vertices[number], *parent = &vertices[vertex->parent];
    FOR_EACH_ITEM(successor, &draft->blocks.items[vertex->block].successors) {
        if (!search->number[*successor])
            continue;
        uint32_t best = best_above(search, search->number[*successor]);
        vertex->semidominator = MIN(vertex->semidominator, vertices[best].semidominator);
    }
    vertex->next_in_bucket = vertices[vertex->semidominator].bucket;
    vertices[vertex->semidominator].bucket = number;
    vertex->ancestor = vertex->parent;
    for (uint32_t waiting = parent->bucket; waiting; waiting = vertices[waiting].next_in_bucket) {
        uint32_t best = best_above(search, waiting);
        bool defers = vertices[best].semidominator < vertices[waiting].semidominator;
        vertices[waiting].dominator = defers ? best : vertex->parent;
    }
    parent->bucket = 0;
}

/* Each block's nearest post-dominator, or NO_BLOCK if it never reaches the exit. */
static uint32_t *post_dominators(struct draft *draft, uint32_t exit)
{
    struct arena *arena = &draft->compiler->scratch;
    struct dominator_search search = {.vertices = ARENA_NEW(arena, struct vertex, exit + 2),
                                      .number = ARENA_NEW(arena, uint32_t, exit + 1),
                                      .stack = ARENA_NEW(arena, uint32_t, exit + 1)};
    number_backwards(draft, &search, exit);
    for (uint32_t number = search.count; number > 1; number--)
        finish_vertex(draft, &search, number);
    uint32_t *joins = ARENA_NEW(arena, uint32_t, exit + 1);
    for (uint32_t i = 0; i < exit; i++)
        joins[i] = NO_BLOCK;
    for (struct vertex *vertex = &search.vertices[2]; vertex <= &search.vertices[search.count]; vertex++) {
        if (vertex->dominator != vertex->semidominator)
            vertex->dominator = search.vertices[vertex->dominator].dominator;
        joins[vertex->block] = search.vertices[vertex->dominator].block;
    }
    return joins;
}

void build_flow_graph(struct draft *draft)
{
    const uint32_t *block_of = split_blocks(draft);
    uint32_t exit = (uint32_t)draft->blocks.count;
    *LIST_PUSH(&draft->compiler->scratch, &draft->blocks) = (struct block){draft->routine->end, draft->routine->end};
    connect_blocks(draft, block_of, exit);
    const uint32_t *joins = post_dominators(draft, exit);
    for (uint32_t i = 0; i < exit; i++)
        if (joins[i] != NO_BLOCK && joins[i] != exit)
            draft->compiler->kernel->ops.items[draft->blocks.items[i].end - 1].join =
                draft->blocks.items[joins[i]].first;
}
