/* Packs virtual registers into slots. Each register gets one interval of the code that covers everywhere it is live,
 * and a linear scan gives registers whose intervals do not meet the same slots. Operation i reads at point 2i and
 * writes at 2i + 1, so a result may take the place of an operand. */
#include "ptx/compile/compiler.h"

enum { WIDEST_SLOTS = 4 };

struct lifetime {
    uint32_t start, end;
    bool is_used;
    uint32_t last_written_in, last_exposed_in; /* blocks, counted from 1 */
    LIST(uint32_t) written_in, exposed_in;     /* blocks that overwrite it; blocks that read an earlier value */
    LIST(uint32_t) named_in;
    uint32_t slot;
    struct lifetime *next_starting, *next_ending;
};

static void cover(struct lifetime *life, uint32_t point)
{
    life->start = life->is_used ? MIN(life->start, point) : point;
    life->end = MAX(life->end, point);
    life->is_used = true;
}

static bool is_virtual(const struct operand *operand)
{
    return operand->file == FILE_FRAME && operand->index >= LINKAGE_SLOTS;
}

static void scan_block(struct draft *draft, uint32_t index, struct lifetime *lives)
{
    struct arena *arena = &draft->compiler->scratch;
    const struct block *block = &draft->blocks.items[index];
    for (uint32_t i = block->first; i < block->end; i++) {
        const struct op *op = &draft->compiler->kernel->ops.items[i];
        for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
            struct lifetime *life = is_virtual(operand) ? &lives[operand->index] : NULL;
            if (life && (!life->named_in.count || life->named_in.items[life->named_in.count - 1] != index))
                *LIST_PUSH(arena, &life->named_in) = index;
        }
        for (const struct operand *in = op->in; in < op->in + op_read_count(op); in++) {
            struct lifetime *life = is_virtual(in) ? &lives[in->index] : NULL;
            if (!life)
                continue;
            cover(life, 2 * i);
            if (life->last_written_in != index + 1 && life->last_exposed_in != index + 1)
                *LIST_PUSH(arena, &life->exposed_in) = index;
            life->last_exposed_in = index + 1;
        }
        for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
            struct lifetime *life = &lives[out->index];
            cover(life, 2 * i + 1);
            /* A guarded write may leave the earlier value in place. */
            if (op->guard == GUARD_NONE && life->last_written_in != index + 1) {
                *LIST_PUSH(arena, &life->written_in) = index;
                life->last_written_in = index + 1;
            }
        }
    }
}

/* Finds the blocks through which each register is live. */
struct spreader {
    struct draft *draft;
    uint32_t *outlived_by, *stops_for; /* by block: the last register for which that held */
    uint32_t *pending;
    int64_t steps_left; /* for exact walks */
    /* By block: the first and the last of the loops that overlap it or each other, or else itself twice. */
    uint32_t *loops_first, *loops_last;
    uint32_t *weight_changes; /* by block: what `live_at_end` gains there, over the block before, from the rough way */
};

/* Walks backwards from each block that needs a register's earlier value, as far as the blocks that write it. */
static void spread_exactly(struct spreader *spreader, uint32_t id, struct lifetime *life)
{
    struct draft *draft = spreader->draft;
    struct block *blocks = draft->blocks.items;
    uint32_t *outlived_by = spreader->outlived_by, *stops_for = spreader->stops_for, *pending = spreader->pending;
    size_t count = 0;
    FOR_EACH_ITEM(block, &life->written_in)
        stops_for[*block] = id;
    FOR_EACH_ITEM(block, &life->exposed_in) {
        stops_for[*block] = id;
        pending[count++] = *block;
    }
    while (count) {
        const struct block *block = &blocks[pending[--count]];
        cover(life, 2 * block->first);
        spreader->steps_left -= (int64_t)block->predecessors.count;
        FOR_EACH_ITEM(predecessor, &block->predecessors) {
            cover(life, 2 * blocks[*predecessor].end - 1);
            if (stops_for[*predecessor] != id)
                pending[count++] = *predecessor;
            blocks[*predecessor].live_at_end += outlived_by[*predecessor] == id ? 0 : register_weight(draft, id);
            stops_for[*predecessor] = outlived_by[*predecessor] = id;
        }
    }
    FOR_EACH_ITEM(block, &life->named_in)
        if (outlived_by[*block] == id)
            *LIST_PUSH(&draft->compiler->scratch, &blocks[*block].outliving) = id;
}

static void find_loop_extents(struct spreader *spreader)
{
    const struct block *blocks = spreader->draft->blocks.items;
    uint32_t count = (uint32_t)spreader->draft->blocks.count;
    for (uint32_t first = 0, last = 0; first < count; first = ++last) {
        /* An edge from a later block closes a loop, and so extends the run of blocks. */
        for (uint32_t index = first; index <= last; index++)
            FOR_EACH_ITEM(predecessor, &blocks[index].predecessors)
                last = MAX(last, *predecessor);
        for (uint32_t index = first; index <= last; index++) {
            spreader->loops_first[index] = first;
            spreader->loops_last[index] = last;
        }
    }
}

/* Takes a register to be live from the first block that names it to the last, and all through any loops round those
 * two. That may keep it longer than it is needed, but takes no walk. */
static void spread_roughly(struct spreader *spreader, uint32_t id, struct lifetime *life)
{
    struct draft *draft = spreader->draft;
    struct block *blocks = draft->blocks.items;
    uint32_t first = spreader->loops_first[life->named_in.items[0]];
    uint32_t last = spreader->loops_last[life->named_in.items[life->named_in.count - 1]];
    cover(life, 2 * blocks[first].first);
    cover(life, 2 * blocks[last].end - 1);
    spreader->weight_changes[first] += register_weight(draft, id);
    spreader->weight_changes[last + 1] -= register_weight(draft, id);
    FOR_EACH_ITEM(block, &life->named_in)
        *LIST_PUSH(&draft->compiler->scratch, &blocks[*block].outliving) = id;
}

/* Exact walks take a step for each register in each block where it is live. Only a kernel with far more live registers
 * than a GPU has can use up the allowance, which keeps the time in proportion to the kernel's length. */
static void spread_liveness(struct draft *draft, struct lifetime *lives)
{
    enum { STEPS_PER_OP = 128, LEAST_STEPS = 1 << 20 };
    struct arena *arena = &draft->compiler->scratch;
    size_t count = draft->blocks.count;
    int64_t length = draft->routine->end - draft->routine->entry;
    struct spreader spreader = {.draft = draft,
                                .outlived_by = ARENA_NEW(arena, uint32_t, count),
                                .stops_for = ARENA_NEW(arena, uint32_t, count),
                                .pending = ARENA_NEW(arena, uint32_t, count),
                                .steps_left = LEAST_STEPS + STEPS_PER_OP * length,
                                .loops_first = ARENA_NEW(arena, uint32_t, count),
                                .loops_last = ARENA_NEW(arena, uint32_t, count),
                                .weight_changes = ARENA_NEW(arena, uint32_t, count + 1)};
    find_loop_extents(&spreader);
    for (uint32_t id = LINKAGE_SLOTS; id < draft->registers.count; id++) {
        if (!lives[id].exposed_in.count)
            continue;
        if (spreader.steps_left > 0)
            spread_exactly(&spreader, id, &lives[id]);
        else
            spread_roughly(&spreader, id, &lives[id]);
    }
    for (uint32_t index = 0, weight = 0; index < count; index++) {
        weight += spreader.weight_changes[index];
        draft->blocks.items[index].live_at_end += weight;
    }
}

static void assign_slots(struct draft *draft, struct lifetime *lives)
{
    struct arena *arena = &draft->compiler->scratch;
    struct routine *routine = draft->routine;
    uint32_t origin = 2 * routine->entry, points = 2 * routine->end - origin;
    struct lifetime **starting = ARENA_NEW(arena, struct lifetime *, points);
    struct lifetime **ending = ARENA_NEW(arena, struct lifetime *, points);
    for (struct lifetime *life = lives; life < lives + draft->registers.count; life++) {
        if (!life->is_used)
            continue;
        life->next_starting = starting[life->start - origin];
        life->next_ending = ending[life->end - origin];
        starting[life->start - origin] = ending[life->end - origin] = life;
    }

    LIST(uint32_t) vacant[WIDEST_SLOTS + 1] = {0};
    routine->frame_slots = draft->compiler->kernel->has_stack ? LINKAGE_SLOTS : 0;
    for (uint32_t point = 0; point < points; point++) {
        for (struct lifetime *life = starting[point]; life; life = life->next_starting) {
            struct virtual_register kind = draft->registers.items[life - lives];
            bool reuses = vacant[kind.slots].count > 0;
            life->slot = reuses ? vacant[kind.slots].items[--vacant[kind.slots].count] : routine->frame_slots;
            routine->frame_slots += reuses ? 0 : kind.slots;
        }
        for (struct lifetime *life = ending[point]; life; life = life->next_ending) {
            struct virtual_register kind = draft->registers.items[life - lives];
            *LIST_PUSH(arena, &vacant[kind.slots]) = life->slot;
        }
    }
}

static struct lifetime *find_lifetimes(struct draft *draft)
{
    struct lifetime *lives = ARENA_NEW(&draft->compiler->scratch, struct lifetime, draft->registers.count);
    for (uint32_t block = 0; block < draft->blocks.count; block++) {
        draft->blocks.items[block].outliving.count = draft->blocks.items[block].live_at_end = 0;
        scan_block(draft, block, lives);
    }
    spread_liveness(draft, lives);
    return lives;
}

void find_live_ends(struct draft *draft)
{
    find_lifetimes(draft);
}

/* `live_in` holds, for each register, the last block in which it was found live. */
static uint32_t most_live_in(struct draft *draft, struct block *block, const struct block **live_in)
{
    const struct op *ops = draft->compiler->kernel->ops.items;
    uint32_t live = block->live_at_end, most = live;
    FOR_EACH_ITEM(id, &block->outliving)
        live_in[*id] = block;
    for (const struct op *op = &ops[block->end]; op-- > &ops[block->first]; most = MAX(most, live))
        for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++) {
            bool is_read = operand >= op->in;
            if (!is_virtual(operand) || (live_in[operand->index] == block) == is_read ||
                (!is_read && op->guard != GUARD_NONE))
                continue;
            live_in[operand->index] = is_read ? block : NULL;
            live += is_read ? register_weight(draft, operand->index) : -register_weight(draft, operand->index);
        }
    block->live_at_start = live;
    return most;
}

uint32_t most_live_registers(struct draft *draft)
{
    const struct block **live_in = ARENA_NEW(&draft->compiler->scratch, const struct block *, draft->registers.count);
    uint32_t most = 0;
    FOR_EACH_ITEM(block, &draft->blocks) {
        uint32_t own = most_live_in(draft, block, live_in);
        most = MAX(most, own);
    }
    return most;
}

void pack_registers(struct draft *draft)
{
    struct lifetime *lives = find_lifetimes(draft);
    assign_slots(draft, lives);
    struct op *ops = draft->compiler->kernel->ops.items;
    for (struct op *op = ops + draft->routine->entry; op < ops + draft->routine->end; op++)
        for (struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++)
            if (is_virtual(operand))
                operand->index = lives[operand->index].slot;
}
