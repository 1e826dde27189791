/* The flow graph of a list of operations: its basic blocks, the edges between them, its loops and its post-dominators.
 *
 * The list is one routine while that is compiled, or a whole kernel afterwards. A call falls through to the next
 * operation, so a kernel's routines are not connected with each other. A graph lies in the arena that it was built in,
 * and holds until an operation is added or removed, or moves to another block. */
#pragma once

#include "ir/op.h"

#define NO_BLOCK UINT32_MAX

/* Blocks, by their indices in the graph. FOR_EACH_ITEM walks it. */
struct block_list {
    uint32_t *items;
    uint32_t count;
};

/* A run of operations that is entered only at its start, and left only at its end. */
struct basic_block {
    uint32_t first, end; /* operations; `end` is one past its last */
    /* Lanes that trap, or that return or exit under a guard, are not waited for, so those ways out are no edges. A jump
     * table gives an edge for each of its entries, even for equal ones. */
    struct block_list successors, predecessors;
    uint32_t branches_in; /* the edges to it that are branches or jumps, and do not just fall through */
    uint32_t loop_depth;  /* the loops that it lies in */
};

/* The blocks from a backward branch's target to the branch, in the order of the code. */
struct flow_loop {
    uint32_t first_block, last_block;
};

struct flow_graph {
    const struct op *ops;
    uint32_t op_count;
    /* In the order of the code. One more, blocks[block_count], is empty and stands for the exit. */
    struct basic_block *blocks;
    uint32_t block_count;
    uint32_t *block_of;           /* by operation; block_of[op_count] is the exit */
    LIST(struct flow_loop) loops; /* in the order of their last blocks */
};

/* For a client that wants shorter blocks than branches alone would make. */
struct block_limits {
    bool (*ends_block)(const struct op *op); /* or null */
    uint32_t longest;                        /* operations in a block, or 0 for any number */
};

/* Builds the graph, in time that is linear in the operations and the edges. Branch targets are indices into `ops`.
 * `limits` may be null. */
const struct flow_graph *flow_graph_build(struct arena *arena, const struct op *ops, uint32_t op_count,
                                          const struct block_limits *limits);

/* For each block, the nearest block that every path from it to the exit passes through. That may be the exit itself,
 * and is NO_BLOCK for a block that never reaches the exit. */
const uint32_t *flow_graph_post_dominators(struct arena *arena, const struct flow_graph *graph);

/* Whether the operation at an index is the first of its block. True for the index just past the last operation. */
static inline bool flow_graph_starts_block(const struct flow_graph *graph, uint32_t index)
{
    return graph->blocks[graph->block_of[index]].first == index;
}

/* How many branches and jumps lead to the operation at an index. */
static inline uint32_t flow_graph_branches_to(const struct flow_graph *graph, uint32_t index)
{
    return flow_graph_starts_block(graph, index) ? graph->blocks[graph->block_of[index]].branches_in : 0;
}

/* Whether a lane can go from an operation to the one after it. */
static inline bool op_falls_through(const struct op *op)
{
    return op->flow == FLOW_NEXT || op->flow == FLOW_CALL || op->guard != GUARD_NONE;
}
