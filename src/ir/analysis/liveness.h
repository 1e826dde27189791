/* Liveness: where each register holds a value that may still be read.
 *
 * A register is named by the index in its operands: a virtual register before packing, and its first slot afterwards.
 * A write under a guard does not end the life of the earlier value. The results lie in the arena that they were found
 * in. What they say about the starts and ends of blocks holds for any order of the operations within a block. */
#pragma once

#include "ir/analysis/flow_graph.h"

struct liveness_options {
    uint32_t register_count;
    uint32_t first_register; /* those below it are ignored */
    const uint8_t *weights;  /* by register: what it adds to the register pressure; null for nothing */
    bool keeps_sets;         /* to fill `live_in`, which takes a bit for each register in each block */
};

/* One stretch of the code that covers everywhere a register is live. Operation i reads at point 2i and writes at point
 * 2i + 1, so a result's range does not meet that of an input which dies there. */
struct live_range {
    bool is_used; /* some operation names the register */
    uint32_t first_point, last_point;
};

struct block_liveness {
    LIST(uint32_t) live_out; /* of the registers that the block names, those that are live at its end */
    uint32_t pressure_out;   /* the weights of all the registers that are live at its end */
    uint64_t *live_in;       /* the set of all those that are live at its start; null unless `keeps_sets` */
};

struct liveness {
    const struct flow_graph *graph;
    struct liveness_options options;
    struct live_range *ranges;     /* by register */
    struct block_liveness *blocks; /* by block, with the exit */
};

/* Finds the liveness of a graph's registers. Without `keeps_sets`, time and memory are linear in the size of the graph:
 * where far more registers are live than a GPU has, some are taken to be live for longer than they are. */
const struct liveness *liveness_find(struct arena *arena, const struct flow_graph *graph,
                                     struct liveness_options options);

/* Whether `keeps_sets` would take little enough memory, which a client must ask first. */
static inline bool liveness_sets_fit(const struct flow_graph *graph, uint32_t register_count)
{
    enum { MOST_WORDS = 1 << 21 };
    return (uint64_t)graph->block_count * bitset_words(register_count) <= MOST_WORDS;
}

/* The register pressure: the sum of the weights of the live registers. */
struct register_pressure {
    uint32_t most;            /* anywhere */
    uint32_t *at_block_start; /* by block */
};

/* Measures the pressure, for the order that the operations have at the time of the call. */
struct register_pressure liveness_pressure(struct arena *arena, const struct liveness *liveness);

/* For each operation, and each of its operands (results, inputs, then the guard): whether it is a register whose value
 * nothing reads after that operation. */
bool **liveness_dead_operands(struct arena *arena, const struct liveness *liveness);
