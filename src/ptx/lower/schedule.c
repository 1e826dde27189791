/* Orders each block as a list scheduler would for one warp: loads first, then what has the longest way to go, for as
 * long as the registers last. What is ordered are nodes: one instruction each, with the folded operations that it is
 * the first to need. */
#include "exec/memory/access.h"
#include "ptx/lower/steps.h"

/* A node passes fewer than this many others, so a word holds its dependences. */
enum { WINDOW = 64 };

/* A shorter block has no choice to make. */
enum { SHORTEST_BLOCK = 3 };

/* What a register holds between two writes. It needs the register until its last read. */
struct value {
    uint32_t reads_left; /* in the block, and one more if it outlives that */
    int weight;
};

/* In each set of nodes, bit n is the node n before this one. */
struct node {
    uint32_t first, end;   /* in the block's `order`: its folded operations, and last its instruction */
    uint64_t follows;      /* the set that must come before it */
    uint64_t awaits;       /* the set whose results it needs */
    uint32_t latency;      /* until its own results, as ptxas plans for it */
    uint32_t height;       /* the latencies of the longest chain of nodes that starts with it */
    uint32_t ready_cycle;  /* when the results that it needs from placed nodes will have come */
    uint32_t base_version; /* of an access: the node that last wrote its address register */
    LIST(struct value *) reads, results;
    bool is_wall; /* nothing passes it */
    bool is_placed;
};

struct tracked_register {
    /* While carriers are found: the next operations that write it and name it, which may lie beyond the block. */
    uint32_t next_write, next_use;
    /* While nodes are linked: the latest that wrote it and read it, counted from 1 through the routine. */
    uint32_t writer, reader;
    uint64_t readers; /* bit n is the node n before `reader` */
    struct value *value;
};

struct scheduler {
    struct draft *draft;
    const struct ptxas_config *ptxas;
    struct tracked_register *registers; /* by virtual register */
    uint32_t nodes_before;              /* in earlier blocks, with a gap of a window before each block */
    int budget;                         /* of registers */

    /* Of the block in hand. */
    const struct basic_block *block;
    uint32_t *order; /* its operations' indices, node by node */
    struct node *nodes;
    uint32_t node_count;
    int live; /* the registers that are live after the nodes placed so far */
};

/* What may pass what */

static bool touches_only_registers(const struct op *op)
{
    bool reads_parameter = op->is_folded && op_reads_constant_bank(op);
    return op_is_pure(op) || reads_parameter;
}

/* Whether nothing may pass an operation: a clock, a hint, a bulk copy, or control. */
static bool is_wall(const struct op *op)
{
    if (touches_only_registers(op))
        return false;
    return op_has_effect(op, EFFECT_ON_ALU | EFFECT_CONTROL) || op->opcode == OP_bulk_copy;
}

static bool only_reads(const struct op *op)
{
    return (op->opcode == OP_load && op_is_plain_access(op)) || op->opcode == OP_load_matrix;
}

static bool is_read_only(const struct op *op)
{
    return op_has(op, MOD_nc) || op->space == SPACE_CONST;
}

/* Whether two operations must keep their order for a reason other than their registers. */
static bool may_conflict(const struct op *a, const struct op *b, bool has_same_base)
{
    if (touches_only_registers(a) || touches_only_registers(b) || (only_reads(a) && only_reads(b)))
        return false;
    if (a->opcode == OP_mma || b->opcode == OP_mma)
        return op_gathers_lanes(a) || op_gathers_lanes(b);
    if (!op_is_plain_access(a) || !op_is_plain_access(b))
        return true;
    if (is_read_only(a) || is_read_only(b))
        return false;
    if (a->space != SPACE_GENERIC && b->space != SPACE_GENERIC && space_window(a->space) != space_window(b->space))
        return false;
    if (!has_same_base || a->space != b->space)
        return true;
    int64_t distance = (int32_t)((uint64_t)a->offset - (uint64_t)b->offset);
    return distance < op_access_bytes(b) && -distance < (int64_t)op_access_bytes(a);
}

/* The latency that ptxas plans for, which is not the one that the timing model will find. */
static uint64_t planned_latency(const struct ptxas_config *ptxas, const struct op *op)
{
    if (op->is_folded)
        return 0;
    if (op->cost.pipe == PIPE_LSU) {
        bool stays_in_sm = op->space == SPACE_SHARED || op->timing == TIMING_SHUFFLE;
        return stays_in_sm ? ptxas->schedule.shared_cycles : ptxas->schedule.global_cycles;
    }
    if (op->type == TYPE_pred || op->opcode == OP_compare)
        return ptxas->schedule.guard_cycles;
    bool is_slow = op->cost.pipe == UNIT_SFU || op->cost.pipe == UNIT_TENSOR || op->cost.pipe == PIPE_CONTROL;
    return op->cost.chain * (is_slow ? ptxas->schedule.slow_cycles : ptxas->schedule.arithmetic_cycles);
}

/* Making nodes */

/* Whether an operation goes down to the first that needs it. One that reads only the constant bank stays, since it
 * would tie its readers' order for nothing. */
static bool sinks(const struct scheduler *scheduler, const struct op *op)
{
    return op->is_folded && touches_only_registers(op) &&
           !scheduler->draft->registers.items[op->out[0].index].is_banked;
}

/* The first operation up to `wall` that names a result of the one at `index`, or overwrites one of its inputs. */
static uint32_t first_to_need(const struct scheduler *scheduler, uint32_t index, uint32_t wall)
{
    const struct op *op = &scheduler->draft->ops.items[index];
    uint32_t first = wall;
    for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
        if (operand->file != FILE_FRAME)
            continue;
        const struct tracked_register *tracked = &scheduler->registers[operand->index];
        uint32_t next = operand < op->in ? tracked->next_use : tracked->next_write;
        if (next > index)
            first = MIN(first, next);
    }
    return first;
}

/* Notes that the operation at `index` names its registers where its carrier stands. */
static void note_next_uses(struct scheduler *scheduler, uint32_t index, uint32_t carrier)
{
    const struct op *op = &scheduler->draft->ops.items[index];
    for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
        if (operand->file != FILE_FRAME)
            continue;
        struct tracked_register *tracked = &scheduler->registers[operand->index];
        tracked->next_use = tracked->next_use > index ? MIN(tracked->next_use, carrier) : carrier;
        if (operand < op->in)
            tracked->next_write = carrier;
    }
}

/* For each operation of the block, its carrier: the one that it goes just before, or itself if it does not sink. */
static const uint32_t *find_carriers(struct scheduler *scheduler)
{
    const struct basic_block *block = scheduler->block;
    uint32_t *carriers = ARENA_NEW(scheduler->draft->scratch, uint32_t, block->end - block->first);
    uint32_t wall = block->end - 1;
    for (uint32_t index = block->end; index-- > block->first;) {
        const struct op *op = &scheduler->draft->ops.items[index];
        uint32_t carrier = index < wall && sinks(scheduler, op) ? first_to_need(scheduler, index, wall) : index;
        carriers[index - block->first] = carrier;
        note_next_uses(scheduler, index, carrier);
        if (is_wall(op))
            wall = index;
    }
    return carriers;
}

/* Makes a node for each carrier, by a counting sort of the block's operations. */
static void make_nodes(struct scheduler *scheduler)
{
    struct arena *arena = scheduler->draft->scratch;
    uint32_t first = scheduler->block->first;
    uint32_t length = scheduler->block->end - first;
    const uint32_t *carriers = find_carriers(scheduler);
    uint32_t *carried = ARENA_NEW(arena, uint32_t, length);    /* by carrier: how many it has */
    uint32_t *next_place = ARENA_NEW(arena, uint32_t, length); /* by carrier: where in `order` its next goes */
    for (uint32_t i = 0; i < length; i++)
        carried[carriers[i] - first]++;
    scheduler->nodes = ARENA_NEW(arena, struct node, length);
    scheduler->node_count = 0;
    for (uint32_t i = 0, start = 0; i < length; i++) {
        if (!carried[i])
            continue;
        scheduler->nodes[scheduler->node_count++] = (struct node){.first = start, .end = start + carried[i]};
        next_place[i] = start;
        start += carried[i];
    }
    scheduler->order = ARENA_NEW(arena, uint32_t, length);
    for (uint32_t i = 0; i < length; i++)
        scheduler->order[next_place[carriers[i] - first]++] = first + i;
}

/* Linking nodes by their dependences */

static const struct op *op_at(const struct scheduler *scheduler, uint32_t place)
{
    return &scheduler->draft->ops.items[scheduler->order[place]];
}

static const struct op *instruction_of(const struct scheduler *scheduler, const struct node *node)
{
    return op_at(scheduler, node->end - 1);
}

/* A set of nodes, as the node `by` later sees it. */
static uint64_t shifted(uint64_t nodes, uint32_t by)
{
    return by < WINDOW ? nodes << by : 0;
}

static struct value *new_value(const struct scheduler *scheduler, uint32_t id)
{
    struct value *value = ARENA_NEW(scheduler->draft->scratch, struct value, 1);
    value->weight = (int)register_weight(scheduler->draft, id);
    scheduler->registers[id].value = value;
    return value;
}

static bool is_new_to_block(const struct scheduler *scheduler, const struct tracked_register *tracked)
{
    return MAX(tracked->writer, tracked->reader) <= scheduler->nodes_before;
}

/* Adds the dependences of one of a node's operations through registers. `number` counts the node in its routine. */
static void link_registers(struct scheduler *scheduler, const struct op *op, struct node *node, uint32_t number)
{
    struct arena *arena = scheduler->draft->scratch;
    for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
        if (in->file != FILE_FRAME)
            continue;
        struct tracked_register *tracked = &scheduler->registers[in->index];
        node->awaits |= shifted(1, number - tracked->writer);
        if (in == op->in)
            node->base_version = tracked->writer;
        if (is_new_to_block(scheduler, tracked))
            new_value(scheduler, in->index);
        tracked->readers = shifted(tracked->readers, number - tracked->reader) | 1;
        tracked->reader = number;
        tracked->value->reads_left++;
        *LIST_PUSH(arena, &node->reads) = tracked->value;
    }
    for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
        struct tracked_register *tracked = &scheduler->registers[out->index];
        node->follows |= shifted(1, number - tracked->writer) | shifted(tracked->readers, number - tracked->reader);
        if (op->guard == GUARD_NONE)
            *LIST_PUSH(arena, &node->results) = new_value(scheduler, out->index);
        else if (is_new_to_block(scheduler, tracked))
            new_value(scheduler, out->index);
        tracked->writer = number;
    }
}

/* Whether the first inputs of two nodes' instructions hold the same value. */
static bool have_same_base(const struct scheduler *scheduler, const struct node *a, const struct node *b)
{
    const struct op *one = instruction_of(scheduler, a);
    const struct op *other = instruction_of(scheduler, b);
    if (!one->in_count || !other->in_count)
        return false;
    if (one->in[0].file != other->in[0].file || one->in[0].index != other->in[0].index)
        return false;
    return one->in[0].file == FILE_CONSTANTS || a->base_version == b->base_version;
}

static void link_node(struct scheduler *scheduler, uint32_t index)
{
    struct node *node = &scheduler->nodes[index];
    for (uint32_t place = node->first; place < node->end; place++)
        link_registers(scheduler, op_at(scheduler, place), node, scheduler->nodes_before + index + 1);
    const struct op *op = instruction_of(scheduler, node);
    uint64_t earlier = low_bits(index + 1) & ~UINT64_C(1);
    if (!touches_only_registers(op))
        FOR_EACH_BIT(distance, earlier) {
            const struct node *other = node - distance;
            if (may_conflict(op, instruction_of(scheduler, other), have_same_base(scheduler, node, other)))
                node->follows |= bit_at(distance);
        }
    /* The last operation stays after those at which lanes gather, so that there is one to hold their count. */
    if (index + 1 == scheduler->node_count)
        FOR_EACH_BIT(distance, earlier)
            if (op_gathers_lanes(instruction_of(scheduler, node - distance)))
                node->follows |= bit_at(distance);
    node->is_wall = is_wall(op);
    node->awaits &= earlier;
    node->follows = node->is_wall ? earlier : (node->follows | node->awaits) & earlier;
    node->latency = (uint32_t)planned_latency(scheduler->ptxas, op);
    node->height = node->latency;
}

static void find_heights(struct scheduler *scheduler)
{
    for (uint32_t index = scheduler->node_count; index-- > 0;) {
        const struct node *node = &scheduler->nodes[index];
        FOR_EACH_BIT(distance, node->awaits) {
            struct node *awaited = &scheduler->nodes[index - distance];
            awaited->height = MAX(awaited->height, awaited->latency + node->height);
        }
    }
}

/* Placing nodes */

/* Counts a node's reads as done. Returns the registers that it takes, less those that it frees. */
static int count_as_placed(const struct node *node)
{
    int growth = 0;
    FOR_EACH_ITEM(value, &node->results)
        if ((*value)->reads_left)
            growth += (*value)->weight;
    FOR_EACH_ITEM(value, &node->reads) {
        (*value)->reads_left--;
        if (!(*value)->reads_left)
            growth -= (*value)->weight;
    }
    return growth;
}

/* Whether the budget of registers allows a node to go next. It counts the node as placed, and takes that back. */
static bool fits(const struct scheduler *scheduler, const struct node *node)
{
    int growth = count_as_placed(node);
    FOR_EACH_ITEM(value, &node->reads)
        (*value)->reads_left++;
    return growth <= 0 || scheduler->live + growth <= scheduler->budget;
}

static bool goes_before(const struct scheduler *scheduler, const struct node *a, const struct node *b, uint32_t cycle)
{
    if (a->ready_cycle > cycle || b->ready_cycle > cycle)
        return a->ready_cycle < b->ready_cycle;
    bool a_loads = a->latency >= scheduler->ptxas->schedule.shared_cycles;
    bool b_loads = b->latency >= scheduler->ptxas->schedule.shared_cycles;
    return a_loads != b_loads ? a_loads : a->height > b->height;
}

/* The node to place next. The oldest that is unplaced can always go. */
static struct node *pick(struct scheduler *scheduler, struct node *oldest, uint32_t cycle)
{
    const struct node *end = scheduler->nodes + scheduler->node_count;
    struct node *best = oldest;
    uint64_t unplaced = 1;
    for (struct node *node = oldest + 1; node < end && node - oldest < WINDOW && !node[-1].is_wall; node++) {
        unplaced = unplaced << 1 | !node->is_placed;
        bool can_go = !node->is_placed && !(node->follows & unplaced);
        if (can_go && goes_before(scheduler, node, best, cycle) && fits(scheduler, node))
            best = node;
    }
    return best;
}

/* Writes the block's operations to `sorted`, in their new order. */
static void place_nodes(struct scheduler *scheduler, struct op *sorted)
{
    const struct node *end = scheduler->nodes + scheduler->node_count;
    uint32_t cycle = 0;
    for (struct node *oldest = scheduler->nodes; oldest < end;) {
        struct node *node = pick(scheduler, oldest, cycle);
        node->is_placed = true;
        scheduler->live += count_as_placed(node);
        cycle = MAX(cycle, node->ready_cycle);
        for (struct node *later = node + 1; later < end && later - node < WINDOW; later++)
            if (later->awaits & bit_at((uint64_t)(later - node)))
                later->ready_cycle = MAX(later->ready_cycle, cycle + node->latency);
        if (node->latency)
            cycle++;
        for (uint32_t place = node->first; place < node->end; place++)
            *sorted++ = *op_at(scheduler, place);
        while (oldest < end && oldest->is_placed)
            oldest++;
    }
}

/* Keeps each count of PTX instructions at the block's start, or just after the operation at which lanes gather. */
static void carry_counts_over(const struct op *written, struct op *sorted, uint32_t length)
{
    for (uint32_t i = 0; i < length; i++)
        sorted[i].counted = 0;
    sorted->counted = written->counted;
    for (uint32_t from = 0, to = 0; from + 1 < length; from++) {
        if (!op_gathers_lanes(&written[from]))
            continue;
        while (!op_gathers_lanes(&sorted[to]))
            to++;
        to++;
        sorted[to].counted = written[from + 1].counted;
    }
}

/* `sorted` is room for the block's operations. */
static void schedule_block(struct scheduler *scheduler, const struct block_liveness *liveness, struct op *sorted)
{
    make_nodes(scheduler);
    for (uint32_t index = 0; index < scheduler->node_count; index++)
        link_node(scheduler, index);
    FOR_EACH_ITEM(id, &liveness->live_out)
        scheduler->registers[*id].value->reads_left++;
    find_heights(scheduler);
    place_nodes(scheduler, sorted);
    scheduler->nodes_before += scheduler->node_count + WINDOW;

    struct op *ops = &scheduler->draft->ops.items[scheduler->block->first];
    uint32_t length = scheduler->block->end - scheduler->block->first;
    carry_counts_over(ops, sorted, length);
    memcpy(ops, sorted, length * sizeof *ops);
}

void schedule_blocks(struct draft *draft, const struct liveness *liveness, const struct ptxas_config *ptxas,
                     uint32_t budget)
{
    const struct flow_graph *graph = liveness->graph;
    struct register_pressure pressure = liveness_pressure(draft->scratch, liveness);
    struct scheduler scheduler = {.draft = draft,
                                  .ptxas = ptxas,
                                  .registers =
                                      ARENA_NEW(draft->scratch, struct tracked_register, draft->registers.count),
                                  .nodes_before = WINDOW,
                                  .budget = (int)budget};
    struct op *sorted = ARENA_NEW(draft->scratch, struct op, draft_length(draft));
    for (uint32_t block = 0; block < graph->block_count; block++) {
        scheduler.block = &graph->blocks[block];
        scheduler.live = (int)pressure.at_block_start[block];
        if (scheduler.block->end - scheduler.block->first >= SHORTEST_BLOCK)
            schedule_block(&scheduler, &liveness->blocks[block], sorted);
    }
}
