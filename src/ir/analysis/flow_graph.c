#include "ir/analysis/flow_graph.h"

#include "base/invariant.h"

/* For each operation, whether a block must start there however short the one before it is. */
static const bool *find_block_starts(struct arena *arena, const struct flow_graph *graph,
                                     const struct block_limits *limits)
{
    bool *starts = ARENA_NEW(arena, bool, graph->op_count + 1);
    starts[0] = true;
    for (uint32_t index = 0; index < graph->op_count; index++) {
        const struct op *op = &graph->ops[index];
        size_t count = 0;
        const uint32_t *targets = op_targets(op, &count);
        for (size_t i = 0; i < count; i++) {
            INVARIANT(targets[i] < graph->op_count);
            starts[targets[i]] = true;
        }
        if (op->flow != FLOW_NEXT || (limits->ends_block && limits->ends_block(op)))
            starts[index + 1] = true;
    }
    return starts;
}

static void split_blocks(struct arena *arena, struct flow_graph *graph, const struct block_limits *limits)
{
    const bool *starts = find_block_starts(arena, graph, limits);
    graph->block_of = ARENA_NEW(arena, uint32_t, graph->op_count + 1);
    for (uint32_t index = 0, first = 0; index < graph->op_count; index++) {
        if (starts[index] || index - first == limits->longest) {
            first = index;
            graph->block_count++;
        }
        graph->block_of[index] = graph->block_count - 1;
    }
    graph->block_of[graph->op_count] = graph->block_count;

    graph->blocks = ARENA_NEW(arena, struct basic_block, graph->block_count + 1);
    for (uint32_t index = graph->op_count + 1; index-- > 0;)
        graph->blocks[graph->block_of[index]].first = index;
    for (uint32_t block = 0; block < graph->block_count; block++)
        graph->blocks[block].end = graph->blocks[block + 1].first;
    graph->blocks[graph->block_count].end = graph->op_count;
}

static void find_successors(struct arena *arena, struct flow_graph *graph, uint32_t block)
{
    struct block_list *successors = &graph->blocks[block].successors;
    const struct op *last = &graph->ops[graph->blocks[block].end - 1];
    size_t count = 0;
    const uint32_t *targets = op_targets(last, &count);
    successors->items = ARENA_NEW(arena, uint32_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        uint32_t target = graph->block_of[targets[i]];
        successors->items[successors->count++] = target;
        graph->blocks[target].branches_in++;
    }
    if (op_falls_through(last))
        successors->items[successors->count++] = block + 1;
    else if (last->flow == FLOW_RETURN || last->flow == FLOW_EXIT)
        successors->items[successors->count++] = graph->block_count;
}

/* Each block's predecessors come out in the order of the code. */
static void find_predecessors(struct arena *arena, struct flow_graph *graph)
{
    struct basic_block *blocks = graph->blocks;
    for (uint32_t block = 0; block < graph->block_count; block++)
        FOR_EACH_ITEM(successor, &blocks[block].successors)
            blocks[*successor].predecessors.count++;
    for (uint32_t block = 0; block <= graph->block_count; block++) {
        uint32_t *room = ARENA_NEW(arena, uint32_t, blocks[block].predecessors.count);
        blocks[block].predecessors = (struct block_list){.items = room, .count = 0};
    }
    for (uint32_t block = 0; block < graph->block_count; block++)
        FOR_EACH_ITEM(successor, &blocks[block].successors) {
            struct block_list *predecessors = &blocks[*successor].predecessors;
            predecessors->items[predecessors->count++] = block;
        }
}

static void find_loops(struct arena *arena, struct flow_graph *graph)
{
    /* By block: one past the last block of the latest loop that starts there. A jump table may name it many times. */
    uint32_t *latest_end = ARENA_NEW(arena, uint32_t, graph->block_count);
    int32_t *depth_changes = ARENA_NEW(arena, int32_t, graph->block_count + 1);
    for (uint32_t block = 0; block < graph->block_count; block++)
        FOR_EACH_ITEM(successor, &graph->blocks[block].successors) {
            if (*successor > block || latest_end[*successor] == block + 1)
                continue;
            latest_end[*successor] = block + 1;
            *LIST_PUSH(arena, &graph->loops) = (struct flow_loop){.first_block = *successor, .last_block = block};
            depth_changes[*successor]++;
            depth_changes[block + 1]--;
        }
    int32_t depth = 0;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        depth += depth_changes[block];
        graph->blocks[block].loop_depth = (uint32_t)depth;
    }
}

const struct flow_graph *flow_graph_build(struct arena *arena, const struct op *ops, uint32_t op_count,
                                          const struct block_limits *limits)
{
    static const struct block_limits no_limits = {0};
    struct flow_graph *graph = ARENA_NEW(arena, struct flow_graph, 1);
    graph->ops = ops;
    graph->op_count = op_count;
    split_blocks(arena, graph, limits ? limits : &no_limits);
    for (uint32_t block = 0; block < graph->block_count; block++)
        find_successors(arena, graph, block);
    find_predecessors(arena, graph);
    find_loops(arena, graph);
    return graph;
}
