/* Orders each block as a list scheduler would for one warp: loads first, then what has the longest way to go, for as
 * long as the registers last. A folded operation travels with the first operation that needs it. */
#include "ptx/lower/lower.h"

#include "exec/memory/places.h"

/* An instruction passes fewer than this many others, so a word holds its dependences. */
enum { WINDOW = 64 };

/* What ptxas plans for. */
enum { GLOBAL_CYCLES = 200, SHARED_CYCLES = 30, SLOW_CYCLES = 20, GUARD_CYCLES = 13, ARITHMETIC_CYCLES = 4 };

#define NO_OP UINT32_MAX

/* What a register holds between two writes. It needs the register until its last read. */
struct value {
    uint32_t reads_left; /* in the block, and one more if it outlives that */
    int weight;
};

struct node {
    uint32_t first, end;      /* in the block's order: its folded operations, and last its instruction */
    uint64_t follows, awaits; /* bit n is the node n before; it needs the results of the latter */
    uint32_t latency, height, ready_cycle;
    uint32_t base_version; /* of an access's address register */
    LIST(struct value *) reads, results;
    bool is_wall, is_placed;
};

struct tracked_register {
    uint32_t next_write, next_use; /* while sinking: operations of the kernel, which may lie beyond the block */
    uint32_t writer, reader;       /* while linking: the latest nodes, counted from 1 through the routine */
    uint64_t readers;              /* bit n is the node n before `reader` */
    struct value *value;
};

struct scheduler {
    struct draft *draft;
    struct op *ops;
    struct tracked_register *registers;
    uint32_t *order; /* of the block's operations */
    struct node *nodes;
    uint32_t nodes_before; /* in earlier blocks */
    const struct block *block;
    int live, budget;
};

static bool reads_parameter(const struct op *op)
{
    return op->is_folded && is_in_constant_bank(op);
}

static bool touches_only_registers(const struct op *op)
{
    return is_pure(op) || reads_parameter(op);
}

/* Nothing passes it. */
static bool is_wall(const struct op *op)
{
    return !touches_only_registers(op) && !is_plain_access(op) &&
           (op->form->timing < TIMING_SHUFFLE || op->timing >= TIMING_BARRIER || op->timing == TIMING_BULK_COPY);
}

static bool only_reads(const struct op *op)
{
    return op->form->timing == TIMING_LOAD && (is_plain_access(op) || op->form->flags & MOVES_MATRICES);
}

static bool is_read_only(const struct op *op)
{
    return op_has(op, MOD_nc) || op->space == SPACE_CONST;
}

static bool may_conflict(const struct op *a, const struct op *b, bool has_same_base)
{
    if (touches_only_registers(a) || touches_only_registers(b) || (only_reads(a) && only_reads(b)))
        return false;
    if (a->timing == TIMING_TENSOR || b->timing == TIMING_TENSOR)
        return op_gathers_lanes(a) || op_gathers_lanes(b);
    if (!is_plain_access(a) || !is_plain_access(b))
        return true;
    if (is_read_only(a) || is_read_only(b))
        return false;
    if (a->space != SPACE_GENERIC && b->space != SPACE_GENERIC && space_window(a->space) != space_window(b->space))
        return false;
    int64_t distance = (int32_t)((uint64_t)a->offset - (uint64_t)b->offset);
    return !has_same_base || a->space != b->space ||
           (distance < op_access_bytes(b) && -distance < (int64_t)op_access_bytes(a));
}

static uint32_t latency_of(const struct op *op)
{
    if (op->is_folded)
        return 0;
    if (op->cost.pipe == PIPE_LSU)
        return op->space == SPACE_SHARED || op->timing == TIMING_SHUFFLE ? SHARED_CYCLES : GLOBAL_CYCLES;
    bool is_slow = op->cost.pipe == UNIT_SFU || op->cost.pipe == UNIT_TENSOR || op->cost.pipe == PIPE_CONTROL;
    return op->type == TYPE_pred || is_named(op, "setp") ? GUARD_CYCLES
                                                         : op->cost.chain * (is_slow ? SLOW_CYCLES : ARITHMETIC_CYCLES);
}

/* For each operation, the one that it goes just before: itself, unless it is folded. One that reads only the constant
 * bank stays, since it would tie its readers' order for nothing. */
static void find_carriers(struct scheduler *scheduler, uint32_t *carriers)
{
    const struct block *block = scheduler->block;
    uint32_t wall = block->end - 1;
    for (uint32_t i = block->end; i-- > block->first;) {
        const struct op *op = &scheduler->ops[i];
        uint32_t needed_by = wall;
        bool sinks = op->is_folded && touches_only_registers(op) && i < wall;
        for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
            const struct tracked_register *tracked =
                operand->file == FILE_FRAME ? &scheduler->registers[operand->index] : NULL;
            uint32_t next = !tracked ? NO_OP : operand < op->in ? tracked->next_use : tracked->next_write;
            needed_by = next > i && next < block->end ? MIN(needed_by, next) : needed_by;
        }
        sinks = sinks && !scheduler->draft->registers.items[op->out[0].index].is_banked;
        uint32_t carrier = carriers[i - block->first] = sinks ? needed_by : i;
        wall = is_wall(op) ? i : wall;
        for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
            if (operand->file != FILE_FRAME)
                continue;
            struct tracked_register *tracked = &scheduler->registers[operand->index];
            tracked->next_use = tracked->next_use > i ? MIN(tracked->next_use, carrier) : carrier;
            if (operand < op->in)
                tracked->next_write = carrier;
        }
    }
}

static uint32_t make_nodes(struct scheduler *scheduler)
{
    struct arena *arena = &scheduler->draft->compiler->scratch;
    uint32_t first = scheduler->block->first, length = scheduler->block->end - first, count = 0;
    uint32_t *carriers = ARENA_NEW(arena, uint32_t, length), *places = ARENA_NEW(arena, uint32_t, length);
    find_carriers(scheduler, carriers);
    for (uint32_t i = 0; i < length; i++)
        places[carriers[i] - first]++;
    scheduler->order = ARENA_NEW(arena, uint32_t, length);
    scheduler->nodes = ARENA_NEW(arena, struct node, length);
    for (uint32_t i = 0, start = 0; i < length; i++)
        if (places[i]) {
            scheduler->nodes[count++] = (struct node){start, start + places[i]};
            places[i] = start;
            start = scheduler->nodes[count - 1].end;
        }
    for (uint32_t i = 0; i < length; i++)
        scheduler->order[places[carriers[i] - first]++] = first + i;
    return count;
}

static const struct op *op_at(const struct scheduler *scheduler, uint32_t place)
{
    return &scheduler->ops[scheduler->order[place]];
}

static uint64_t shifted(uint64_t nodes, uint32_t by)
{
    return by < WINDOW ? nodes << by : 0;
}

static struct value *new_value(const struct scheduler *scheduler, uint32_t id)
{
    struct value value = {0, (int)register_weight(scheduler->draft, id)};
    return scheduler->registers[id].value = arena_copy(&scheduler->draft->compiler->scratch, &value, sizeof value);
}

static void link_registers(struct scheduler *scheduler, const struct op *op, struct node *node, uint32_t number)
{
    struct arena *arena = &scheduler->draft->compiler->scratch;
    for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
        if (in->file != FILE_FRAME)
            continue;
        struct tracked_register *tracked = &scheduler->registers[in->index];
        node->awaits |= shifted(1, number - tracked->writer);
        node->base_version = in == op->in ? tracked->writer : node->base_version;
        if (MAX(tracked->writer, tracked->reader) <= scheduler->nodes_before)
            new_value(scheduler, in->index);
        tracked->readers = shifted(tracked->readers, number - tracked->reader) | 1;
        tracked->reader = number;
        (*LIST_PUSH(arena, &node->reads) = tracked->value)->reads_left++;
    }
    for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
        struct tracked_register *tracked = &scheduler->registers[out->index];
        node->follows |= shifted(1, number - tracked->writer) | shifted(tracked->readers, number - tracked->reader);
        if (op->guard == GUARD_NONE)
            *LIST_PUSH(arena, &node->results) = new_value(scheduler, out->index);
        else if (MAX(tracked->writer, tracked->reader) <= scheduler->nodes_before)
            new_value(scheduler, out->index);
        tracked->writer = number;
    }
}

static void link_node(struct scheduler *scheduler, uint32_t index)
{
    struct node *node = &scheduler->nodes[index];
    for (uint32_t place = node->first; place < node->end; place++)
        link_registers(scheduler, op_at(scheduler, place), node, scheduler->nodes_before + index + 1);
    const struct op *op = op_at(scheduler, node->end - 1);
    uint64_t earlier = low_bits(index + 1) & ~UINT64_C(1);
    FOR_EACH_BIT(distance, touches_only_registers(op) ? 0 : earlier) {
        const struct op *other = op_at(scheduler, node[-distance].end - 1);
        bool has_same_base = op->in_count && other->in_count && op->in[0].index == other->in[0].index &&
                             op->in[0].file == other->in[0].file &&
                             (op->in[0].file == FILE_CONSTANTS || node->base_version == node[-distance].base_version);
        node->follows |= may_conflict(op, other, has_same_base) ? bit_at(distance) : 0;
    }
    node->is_wall = is_wall(op);
    /* The last operation stays after those at which lanes gather, so that there is one to hold their count. */
    FOR_EACH_BIT(distance, node->end == scheduler->block->end - scheduler->block->first ? earlier : 0)
        node->follows |= op_gathers_lanes(op_at(scheduler, node[-distance].end - 1)) ? bit_at(distance) : 0;
    node->awaits &= earlier;
    node->follows = (node->is_wall ? UINT64_MAX : node->follows | node->awaits) & earlier;
    node->height = node->latency = latency_of(op);
}

/* Counts the node's reads as done. Returns the registers that it takes, less those that it frees. */
static int count_as_placed(const struct node *node)
{
    int growth = 0;
    FOR_EACH_ITEM(value, &node->results)
        growth += (*value)->reads_left ? (*value)->weight : 0;
    FOR_EACH_ITEM(value, &node->reads)
        growth -= --(*value)->reads_left ? 0 : (*value)->weight;
    return growth;
}

static bool fits(const struct scheduler *scheduler, const struct node *node)
{
    int growth = count_as_placed(node);
    FOR_EACH_ITEM(value, &node->reads)
        (*value)->reads_left++;
    return growth <= 0 || scheduler->live + growth <= scheduler->budget;
}

static bool goes_before(const struct node *a, const struct node *b, uint32_t cycle)
{
    if (a->ready_cycle > cycle || b->ready_cycle > cycle)
        return a->ready_cycle < b->ready_cycle;
    bool a_loads = a->latency >= SHARED_CYCLES, b_loads = b->latency >= SHARED_CYCLES;
    return a_loads != b_loads ? a_loads : a->height > b->height;
}

/* The oldest node can always go. */
static struct node *pick(struct scheduler *scheduler, struct node *oldest, const struct node *end, uint32_t cycle)
{
    struct node *best = oldest;
    uint64_t unplaced = 1;
    for (struct node *node = oldest + 1; node < end && node < oldest + WINDOW && !node[-1].is_wall; node++) {
        unplaced = unplaced << 1 | !node->is_placed;
        if (!node->is_placed && !(node->follows & unplaced) && goes_before(node, best, cycle) && fits(scheduler, node))
            best = node;
    }
    return best;
}

static void schedule_block(struct scheduler *scheduler, struct op *sorted)
{
    uint32_t count = make_nodes(scheduler), cycle = 0;
    struct node *nodes = scheduler->nodes, *end = nodes + count;
    for (uint32_t index = 0; index < count; index++)
        link_node(scheduler, index);
    FOR_EACH_ITEM(id, &scheduler->block->outliving)
        scheduler->registers[*id].value->reads_left++;
    for (struct node *node = end; node-- > nodes;)
        FOR_EACH_BIT(distance, node->awaits)
            node[-distance].height = MAX(node[-distance].height, node[-distance].latency + node->height);
    for (struct node *oldest = nodes; oldest < end;) {
        struct node *node = pick(scheduler, oldest, end, cycle);
        node->is_placed = true;
        scheduler->live += count_as_placed(node);
        cycle = MAX(cycle, node->ready_cycle);
        for (struct node *later = node + 1; later < end && later < node + WINDOW; later++)
            if (later->awaits >> (later - node) & 1)
                later->ready_cycle = MAX(later->ready_cycle, cycle + node->latency);
        cycle += node->latency != 0;
        for (uint32_t place = node->first; place < node->end; place++)
            *sorted++ = *op_at(scheduler, place);
        while (oldest < end && oldest->is_placed)
            oldest++;
    }
    scheduler->nodes_before += count + WINDOW;
}

/* Each count of PTX instructions stays at the block's start, or just after the operation at which lanes gather. */
static void carry_counts_over(const struct op *written, struct op *sorted, uint32_t length)
{
    for (uint32_t i = 0; i < length; i++)
        sorted[i].counted = 0;
    sorted->counted = written->counted;
    for (uint32_t from = 0, to = 0; from + 1 < length; from++) {
        if (!op_gathers_lanes(&written[from]))
            continue;
        while (!op_gathers_lanes(&sorted[to++]))
            continue;
        sorted[to].counted = written[from + 1].counted;
    }
}

void schedule_blocks(struct draft *draft, uint32_t most_live)
{
    struct arena *arena = &draft->compiler->scratch;
    struct scheduler scheduler = {draft, draft->compiler->kernel->ops.items,
                                  ARENA_NEW(arena, struct tracked_register, draft->registers.count),
                                  .nodes_before = WINDOW, .budget = (int)most_live};
    struct op *sorted = ARENA_NEW(arena, struct op, routine_length(draft));
    FOR_EACH_ITEM(block, &draft->blocks) {
        if (block->end - block->first < 3)
            continue;
        struct op *ops = &scheduler.ops[block->first];
        scheduler.block = block;
        scheduler.live = (int)block->live_at_start;
        schedule_block(&scheduler, sorted);
        carry_counts_over(ops, sorted, block->end - block->first);
        memcpy(ops, sorted, (block->end - block->first) * sizeof *ops);
    }
}
