/* What the executor needs to know about blocks: how many instructions each counts for, and where branches join. */
#include "ir/passes/passes.h"

void gather_instruction_counts(struct draft *draft, const struct flow_graph *graph)
{
    struct op *ops = draft->ops.items;
    uint32_t counter = 0;
    for (uint32_t index = 0; index < draft_length(draft); index++) {
        /* Other lanes may leave an operation that gathers them than came to it, so what follows is counted apart. */
        if (flow_graph_starts_block(graph, index) || op_gathers_lanes(&ops[index - 1])) {
            counter = index;
            continue;
        }
        ops[counter].counted += ops[index].counted;
        ops[index].counted = 0;
    }
}

void find_joins(struct draft *draft, const struct flow_graph *graph)
{
    const uint32_t *post_dominators = flow_graph_post_dominators(draft->scratch, graph);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        uint32_t join = post_dominators[block];
        if (join != NO_BLOCK && join != graph->block_count)
            draft->ops.items[graph->blocks[block].end - 1].join = graph->blocks[join].first;
    }
}
