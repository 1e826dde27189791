/* Liveness is found one register at a time, by walking back from the blocks that read it to the blocks that write it.
 * Unlike iterating over sets, that costs nothing for the many registers that stay inside one block. */
#include "ir/analysis/liveness.h"

#include "base/invariant.h"

/* Exact walks take a step for each register in each block where it is live. Only a kernel with far more live registers
 * than a GPU has can use up this allowance, which keeps the time in proportion to the kernel's length. */
enum { STEPS_PER_OP = 128, LEAST_STEPS = 1 << 20 };

/* Blocks in the order of the code, each at most once. */
typedef LIST(uint32_t) block_set;

/* The blocks that name a register. */
struct appearances {
    block_set named_in;
    block_set overwritten_in; /* by an operation with no guard */
    block_set exposed_in;     /* those that read the value which it has at their start */
};

/* What the search knows about a block. */
struct block_state {
    /* Each is one more than the latest register for which it held, so that no walk has to clear them. */
    uint32_t is_live_out_for, stops_walk_for;
    /* The first and the last block of the loops that overlap it or each other; outside loops, the block itself. */
    uint32_t nest_first, nest_last;
    uint32_t pressure_change; /* what estimates add to `pressure_out` here, over the block before */
};

struct search {
    struct arena *arena;
    const struct flow_graph *graph;
    struct liveness *liveness;
    struct appearances *appearances; /* by register */
    struct block_state *states;      /* by block */
    uint32_t *pending;               /* the blocks that a walk has yet to go back from */
    int64_t steps_left;
};

static bool is_followed(const struct liveness *liveness, const struct operand *operand)
{
    return operand->file == FILE_FRAME && operand->index >= liveness->options.first_register;
}

static uint32_t weight_of(const struct liveness *liveness, uint32_t id)
{
    return liveness->options.weights ? liveness->options.weights[id] : 0;
}

static void extend_range(struct live_range *range, uint32_t point)
{
    range->first_point = range->is_used ? MIN(range->first_point, point) : point;
    range->last_point = MAX(range->last_point, point);
    range->is_used = true;
}

static bool ends_with(const block_set *set, uint32_t block)
{
    return set->count && set->items[set->count - 1] == block;
}

static void add_block(struct search *search, block_set *set, uint32_t block)
{
    if (!ends_with(set, block))
        *LIST_PUSH(search->arena, set) = block;
}

/* Notes that an operand names its register at a point of the code. */
static struct appearances *note_appearance(struct search *search, const struct operand *operand, uint32_t point)
{
    INVARIANT(operand->index < search->liveness->options.register_count);
    struct appearances *appearances = &search->appearances[operand->index];
    extend_range(&search->liveness->ranges[operand->index], point);
    add_block(search, &appearances->named_in, search->graph->block_of[point / 2]);
    return appearances;
}

static void scan_op(struct search *search, uint32_t index)
{
    const struct op *op = &search->graph->ops[index];
    uint32_t block = search->graph->block_of[index];
    for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
        if (!is_followed(search->liveness, in))
            continue;
        struct appearances *appearances = note_appearance(search, in, 2 * index);
        if (!ends_with(&appearances->overwritten_in, block))
            add_block(search, &appearances->exposed_in, block);
    }
    for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
        if (!is_followed(search->liveness, out))
            continue;
        struct appearances *appearances = note_appearance(search, out, 2 * index + 1);
        if (op->guard == GUARD_NONE)
            add_block(search, &appearances->overwritten_in, block);
    }
}

static void find_loop_nests(struct search *search)
{
    const struct flow_graph *graph = search->graph;
    for (uint32_t first = 0; first < graph->block_count;) {
        uint32_t last = first;
        /* An edge from a later block closes a loop, and so extends the run of blocks. */
        for (uint32_t block = first; block <= last; block++)
            FOR_EACH_ITEM(predecessor, &graph->blocks[block].predecessors)
                last = MAX(last, *predecessor);
        for (uint32_t block = first; block <= last; block++) {
            search->states[block].nest_first = first;
            search->states[block].nest_last = last;
        }
        first = last + 1;
    }
}

static void note_live_in(struct search *search, uint32_t block, uint32_t id)
{
    extend_range(&search->liveness->ranges[id], 2 * search->graph->blocks[block].first);
    if (search->liveness->options.keeps_sets)
        bitset_add(search->liveness->blocks[block].live_in, id);
}

static void note_live_out(struct search *search, uint32_t block, uint32_t id)
{
    if (search->states[block].is_live_out_for == id + 1)
        return;
    search->states[block].is_live_out_for = id + 1;
    extend_range(&search->liveness->ranges[id], 2 * search->graph->blocks[block].end - 1);
    search->liveness->blocks[block].pressure_out += weight_of(search->liveness, id);
}

/* Walks back from each block that needs a register's earlier value, as far as the blocks that overwrite it. */
static void spread_exactly(struct search *search, uint32_t id)
{
    const struct appearances *appearances = &search->appearances[id];
    struct block_state *states = search->states;
    size_t pending_count = 0;
    FOR_EACH_ITEM(block, &appearances->overwritten_in)
        states[*block].stops_walk_for = id + 1;
    FOR_EACH_ITEM(block, &appearances->exposed_in) {
        states[*block].stops_walk_for = id + 1;
        search->pending[pending_count++] = *block;
    }
    while (pending_count) {
        uint32_t block = search->pending[--pending_count];
        const struct block_list *predecessors = &search->graph->blocks[block].predecessors;
        note_live_in(search, block, id);
        search->steps_left -= predecessors->count;
        FOR_EACH_ITEM(predecessor, predecessors) {
            note_live_out(search, *predecessor, id);
            if (states[*predecessor].stops_walk_for != id + 1)
                search->pending[pending_count++] = *predecessor;
            states[*predecessor].stops_walk_for = id + 1;
        }
    }
    FOR_EACH_ITEM(block, &appearances->named_in)
        if (states[*block].is_live_out_for == id + 1)
            *LIST_PUSH(search->arena, &search->liveness->blocks[*block].live_out) = id;
}

/* Takes a register to be live from the first block that names it to the last, and all through any loops round those
 * two. That may keep it longer than it is needed, but takes no walk. */
static void spread_by_estimate(struct search *search, uint32_t id)
{
    struct liveness *liveness = search->liveness;
    const block_set *named_in = &search->appearances[id].named_in;
    uint32_t first = search->states[named_in->items[0]].nest_first;
    uint32_t last = search->states[named_in->items[named_in->count - 1]].nest_last;
    extend_range(&liveness->ranges[id], 2 * search->graph->blocks[first].first);
    extend_range(&liveness->ranges[id], 2 * search->graph->blocks[last].end - 1);
    search->states[first].pressure_change += weight_of(liveness, id);
    search->states[last + 1].pressure_change -= weight_of(liveness, id);
    FOR_EACH_ITEM(block, named_in)
        *LIST_PUSH(search->arena, &liveness->blocks[*block].live_out) = id;
    for (uint32_t block = first; liveness->options.keeps_sets && block <= last; block++)
        note_live_in(search, block, id);
}

static void spread_all(struct search *search)
{
    struct liveness *liveness = search->liveness;
    for (uint32_t id = 0; id < liveness->options.register_count; id++) {
        if (!search->appearances[id].exposed_in.count)
            continue;
        if (search->steps_left > 0)
            spread_exactly(search, id);
        else
            spread_by_estimate(search, id);
    }
    uint32_t estimated_pressure = 0;
    for (uint32_t block = 0; block < search->graph->block_count; block++) {
        estimated_pressure += search->states[block].pressure_change;
        liveness->blocks[block].pressure_out += estimated_pressure;
    }
}

const struct liveness *liveness_find(struct arena *arena, const struct flow_graph *graph,
                                     struct liveness_options options)
{
    uint32_t blocks = graph->block_count + 1;
    struct liveness *liveness = ARENA_NEW(arena, struct liveness, 1);
    *liveness = (struct liveness){.graph = graph,
                                  .options = options,
                                  .ranges = ARENA_NEW(arena, struct live_range, options.register_count),
                                  .blocks = ARENA_NEW(arena, struct block_liveness, blocks)};
    for (uint32_t block = 0; options.keeps_sets && block < blocks; block++)
        liveness->blocks[block].live_in = ARENA_NEW(arena, uint64_t, bitset_words(options.register_count));

    struct search search = {.arena = arena,
                            .graph = graph,
                            .liveness = liveness,
                            .appearances = ARENA_NEW(arena, struct appearances, options.register_count),
                            .states = ARENA_NEW(arena, struct block_state, blocks),
                            .pending = ARENA_NEW(arena, uint32_t, blocks),
                            .steps_left = LEAST_STEPS + (int64_t)STEPS_PER_OP * graph->op_count};
    for (uint32_t index = 0; index < graph->op_count; index++)
        scan_op(&search, index);
    find_loop_nests(&search);
    spread_all(&search);
    return liveness;
}

/* Inside a block */

/* The registers that are live at a point, as that moves from a block's end to its start. */
struct backward_walk {
    const struct liveness *liveness;
    uint32_t *live_in_block; /* by register: equal to `mark` while it is live, so that no block has to clear them */
    uint32_t mark;
    uint32_t pressure;
};

static struct backward_walk walk_create(struct arena *arena, const struct liveness *liveness)
{
    return (struct backward_walk){.liveness = liveness,
                                  .live_in_block = ARENA_NEW(arena, uint32_t, liveness->options.register_count)};
}

static void walk_from_end(struct backward_walk *walk, uint32_t block)
{
    walk->mark = block + 1;
    walk->pressure = walk->liveness->blocks[block].pressure_out;
    FOR_EACH_ITEM(id, &walk->liveness->blocks[block].live_out)
        walk->live_in_block[*id] = walk->mark;
}

static bool is_live(const struct backward_walk *walk, const struct operand *operand)
{
    return walk->live_in_block[operand->index] == walk->mark;
}

static void walk_back_over(struct backward_walk *walk, const struct op *op)
{
    for (const struct operand *out = op->out; out < op->out + op->out_count; out++)
        if (op->guard == GUARD_NONE && is_followed(walk->liveness, out) && is_live(walk, out)) {
            walk->live_in_block[out->index] = 0;
            walk->pressure -= weight_of(walk->liveness, out->index);
        }
    for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++)
        if (is_followed(walk->liveness, in) && !is_live(walk, in)) {
            walk->live_in_block[in->index] = walk->mark;
            walk->pressure += weight_of(walk->liveness, in->index);
        }
}

struct register_pressure liveness_pressure(struct arena *arena, const struct liveness *liveness)
{
    const struct flow_graph *graph = liveness->graph;
    struct register_pressure pressure = {.at_block_start = ARENA_NEW(arena, uint32_t, graph->block_count)};
    struct backward_walk walk = walk_create(arena, liveness);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        walk_from_end(&walk, block);
        pressure.most = MAX(pressure.most, walk.pressure);
        for (uint32_t index = graph->blocks[block].end; index-- > graph->blocks[block].first;) {
            walk_back_over(&walk, &graph->ops[index]);
            pressure.most = MAX(pressure.most, walk.pressure);
        }
        pressure.at_block_start[block] = walk.pressure;
    }
    return pressure;
}

bool **liveness_dead_operands(struct arena *arena, const struct liveness *liveness)
{
    const struct flow_graph *graph = liveness->graph;
    bool **is_dead = ARENA_NEW(arena, bool *, graph->op_count);
    struct backward_walk walk = walk_create(arena, liveness);
    for (uint32_t block = 0; block < graph->block_count; block++) {
        walk_from_end(&walk, block);
        for (uint32_t index = graph->blocks[block].end; index-- > graph->blocks[block].first;) {
            const struct op *op = &graph->ops[index];
            unsigned operand_count = op->out_count + op_read_count(op);
            is_dead[index] = ARENA_NEW(arena, bool, operand_count);
            for (unsigned i = 0; i < operand_count; i++)
                is_dead[index][i] = is_followed(liveness, &op->out[i]) && !is_live(&walk, &op->out[i]);
            walk_back_over(&walk, op);
        }
    }
    return is_dead;
}
