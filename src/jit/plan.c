/* Cuts a kernel into blocks and chunks, and follows liveness and patterns through them. */
#include "jit/plan.h"

#include "ptx/lower/lower.h"

#include <stdlib.h>

/* LLVM's time grows faster than the size of a block or a function does. */
enum { LONGEST_BLOCK = 256, CHUNK_OPS = 384 };
enum { LARGEST_PLANNED = 1 << 17, MOST_LIVENESS_BITS = 1 << 27, MOST_SCALARS = 64 };

/* The times that the interpreter goes through a chunk before it is worth compiling. */
enum { HOT_PASSES = 2000 };

struct node {
    LIST(uint32_t) successors;
    uint64_t *written;   /* in the block */
    uint64_t *scattered; /* registers that paths which join here may have written differently */
    bool is_reached, is_stale, diverges;
    uint32_t last_search;
};

struct planner {
    struct plan *plan;
    struct arena scratch;
    struct op *ops;
    struct node *nodes; /* by block */
    size_t words;       /* of a set of registers */
    struct pattern *patterns;
    uint32_t *pending, searches;
    uint64_t effort; /* words of sets, and blocks, that it has gone through */
};

/* Some shapes of code take the searches here a time that grows with the square of their size. Those are interpreted. */
static void spend_effort(struct planner *planner, uint64_t effort)
{
    enum { LEAST_ALLOWED = 1 << 24, ALLOWED_PER_OP = 1024 };
    planner->effort += effort;
    if (planner->effort > LEAST_ALLOWED + (uint64_t)ALLOWED_PER_OP * planner->plan->kernel->ops.count)
        escape_with(planner->scratch.escape, "the kernel is too large to compile");
}

static uint32_t block_number(const struct plan *plan, uint32_t op)
{
    return (uint32_t)(plan->block_at[op] - plan->blocks.items);
}

static enum method first_method(const struct op *op)
{
    if (op->flow != FLOW_NEXT || op->form->flags & USES_STACK)
        return op->flow == FLOW_BRANCH ? METHOD_BRANCH : METHOD_INTERPRETER;
    return op->timing == TIMING_BARRIER && op->guard == GUARD_NONE ? METHOD_BARRIER : METHOD_HANDLER;
}

static void split_blocks(struct planner *planner)
{
    struct plan *plan = planner->plan;
    uint32_t count = (uint32_t)plan->kernel->ops.count;
    bool *starts = ARENA_NEW(&planner->scratch, bool, count + 1), *joins = ARENA_NEW(&planner->scratch, bool, count);
    plan->steps = ARENA_NEW(&plan->arena, struct step, count);
    for (uint32_t i = 0; i < count; i++) {
        struct op *op = &planner->ops[i];
        size_t operands = op->out_count + op_read_count(op), target_count = 0;
        plan->steps[i] = (struct step){first_method(op), ARENA_NEW(&plan->arena, struct pattern, operands),
                                       ARENA_NEW(&plan->arena, bool, operands)};
        starts[i + 1] |= plan->steps[i].method > METHOD_HANDLER;
        for (const uint32_t *targets = branch_targets(op, &target_count); target_count--;)
            starts[targets[target_count]] = true;
        if (op->join != NO_JOIN)
            starts[op->join] = joins[op->join] = true;
    }
    struct plan_block *block = NULL;
    for (uint32_t i = 0; i < count; block->end = ++i)
        if (!block || starts[i] || i - block->first == LONGEST_BLOCK) {
            block = LIST_PUSH(&plan->arena, &plan->blocks);
            *block = (struct plan_block){.first = i, .is_join = joins[i]};
        }
    plan->block_at = ARENA_NEW(&plan->arena, struct plan_block *, count + 1);
    FOR_EACH_ITEM(each, &plan->blocks)
        plan->block_at[each->first] = each;
}

static void connect_blocks(struct planner *planner)
{
    struct plan *plan = planner->plan;
    planner->nodes = ARENA_NEW(&planner->scratch, struct node, plan->blocks.count);
    for (uint32_t i = 0; i < plan->blocks.count; i++) {
        struct node *node = &planner->nodes[i];
        struct op *last = &planner->ops[plan->blocks.items[i].end - 1];
        size_t count = 0;
        for (const uint32_t *targets = branch_targets(last, &count); count--;)
            *LIST_PUSH(&planner->scratch, &node->successors) = block_number(plan, targets[count]);
        if (last->flow == FLOW_NEXT || last->flow == FLOW_CALL || last->guard != GUARD_NONE)
            *LIST_PUSH(&planner->scratch, &node->successors) = i + 1;
        node->written = ARENA_NEW(&planner->scratch, uint64_t, planner->words);
        node->scattered = ARENA_NEW(&planner->scratch, uint64_t, planner->words);
        plan->blocks.items[i].live = ARENA_NEW(&plan->arena, uint64_t, planner->words);
    }
}

/* Returns whether the registers live at the block's start have changed. */
static bool walk_backwards(struct planner *planner, uint32_t index, uint64_t *live)
{
    struct plan_block *blocks = planner->plan->blocks.items, *block = &blocks[index];
    memset(live, 0, planner->words * sizeof *live);
    FOR_EACH_ITEM(successor, &planner->nodes[index].successors)
        for (size_t word = 0; word < planner->words; word++)
            live[word] |= blocks[*successor].live[word];
    for (uint32_t at = block->end; at-- > block->first;) {
        const struct op *op = &planner->ops[at];
        for (unsigned i = 0; i < op->out_count + op_read_count(op); i++)
            planner->plan->steps[at].is_dead_after[i] =
                op->out[i].file == FILE_FRAME && !bitset_has(live, op->out[i].index);
        for (unsigned i = 0; i < op->out_count; i++) {
            bitset_add(planner->nodes[index].written, op->out[i].index);
            if (op->guard == GUARD_NONE)
                bitset_remove(live, op->out[i].index);
        }
        for (unsigned i = 0; i < op_read_count(op); i++)
            if (op->in[i].file == FILE_FRAME)
                bitset_add(live, op->in[i].index);
    }
    bool changed = memcmp(block->live, live, planner->words * sizeof *live) != 0;
    memcpy(block->live, live, planner->words * sizeof *live);
    return changed;
}

static void find_liveness(struct planner *planner)
{
    uint64_t *live = ARENA_NEW(&planner->scratch, uint64_t, planner->words);
    for (bool changed = true; changed;) {
        changed = false;
        spend_effort(planner, planner->plan->kernel->ops.count + planner->plan->blocks.count * planner->words);
        for (uint32_t i = (uint32_t)planner->plan->blocks.count; i-- > 0;)
            changed |= walk_backwards(planner, i, live);
    }
}

/* Keeps, of a block's scalars, what also holds on one more way in. With no patterns, only drops the scattered ones. */
static void merge_into(struct planner *planner, uint32_t index, const struct pattern *patterns)
{
    struct plan_block *block = &planner->plan->blocks.items[index];
    struct node *node = &planner->nodes[index];
    if (patterns && !node->is_reached) {
        node->is_reached = node->is_stale = true;
        FOR_EACH_MEMBER(slot, block->live, planner->words)
            if (patterns[slot].slots && block->scalars.count < MOST_SCALARS)
                *LIST_PUSH(&planner->plan->arena, &block->scalars) = (struct scalar){(uint32_t)slot, patterns[slot]};
    }
    size_t kept = 0;
    FOR_EACH_ITEM(scalar, &block->scalars) {
        struct pattern both = patterns ? pattern_merged(scalar->pattern, patterns[scalar->slot]) : scalar->pattern;
        bool stays = both.slots && !bitset_has(node->scattered, scalar->slot);
        node->is_stale |= !stays || both.known_bits != scalar->pattern.known_bits;
        if (stays)
            block->scalars.items[kept++] = (struct scalar){scalar->slot, both};
    }
    block->scalars.count = kept;
}

/* Lanes that part at the end of a block bring their own values of whatever is written before they join. */
static void scatter_until_join(struct planner *planner, uint32_t from, uint32_t join)
{
    uint32_t search = ++planner->searches, count = 0;
    planner->nodes[join].last_search = search;
    for (planner->pending[count++] = from; count;) {
        const struct node *node = &planner->nodes[planner->pending[--count]];
        spend_effort(planner, planner->words);
        FOR_EACH_ITEM(successor, &node->successors) {
            if (planner->nodes[*successor].last_search == search)
                continue;
            planner->nodes[*successor].last_search = search;
            planner->pending[count++] = *successor;
            for (size_t word = 0; word < planner->words; word++)
                planner->nodes[join].scattered[word] |= planner->nodes[*successor].written[word];
        }
    }
    merge_into(planner, join, NULL);
}

static void walk_forwards(struct planner *planner, uint32_t index)
{
    struct plan *plan = planner->plan;
    const struct plan_block *block = &plan->blocks.items[index];
    struct pattern *patterns = planner->patterns;
    FOR_EACH_MEMBER(slot, block->live, planner->words)
        patterns[slot] = (struct pattern){0};
    FOR_EACH_ITEM(scalar, &block->scalars)
        patterns[scalar->slot] = scalar->pattern;
    for (uint32_t at = block->first; at < block->end; at++) {
        const struct op *op = &planner->ops[at];
        struct step *step = &plan->steps[at];
        for (unsigned i = op->out_count; i < op->out_count + op_read_count(op); i++) {
            struct operand in = op->out[i];
            const uint32_t *words = plan->kernel->constants + (size_t)in.index * WARP_SIZE;
            step->patterns[i] =
                in.file == FILE_FRAME
                    ? pattern_narrowed(patterns[in.index], in.slots)
                    : pattern_constant(words[0] | (in.slots > 1 ? (uint64_t)words[WARP_SIZE] << 32 : 0), in.slots);
        }
        predict(plan, op, step);
        for (unsigned i = 0; i < op->out_count; i++)
            patterns[op->out[i].index] = step->patterns[i];
    }
    struct node *node = &planner->nodes[index];
    const struct op *last = &planner->ops[block->end - 1];
    bool is_uniform = last->flow == FLOW_BRANCH &&
                      (last->guard == GUARD_NONE || last->branches_together ||
                       pattern_is_uniform(plan->steps[block->end - 1].patterns[last->out_count + last->in_count]));
    if (last->join != NO_JOIN && node->successors.count > 1 && !is_uniform && !node->diverges) {
        node->diverges = true;
        scatter_until_join(planner, index, block_number(plan, last->join));
    }
    FOR_EACH_ITEM(successor, &node->successors)
        merge_into(planner, *successor, patterns);
}

static void find_patterns(struct planner *planner)
{
    struct node *nodes = planner->nodes;
    uint32_t count = (uint32_t)planner->plan->blocks.count;
    planner->patterns = ARENA_NEW(&planner->scratch, struct pattern, 64 * planner->words);
    planner->pending = ARENA_NEW(&planner->scratch, uint32_t, count + 1);
    /* A block that nothing has led to is a function's first, or dead. It starts with no scalars. */
    for (uint32_t start = 0; start < count; start++) {
        bool goes_on = !nodes[start].is_reached;
        nodes[start].is_reached = true;
        for (nodes[start].is_stale |= goes_on; goes_on;) {
            goes_on = false;
            spend_effort(planner, count);
            for (uint32_t i = 0; i < count; i++)
                if (nodes[i].is_stale) {
                    nodes[i].is_stale = false;
                    walk_forwards(planner, i);
                    goes_on = true;
                }
        }
    }
}

static void defer_loads(struct plan *plan)
{
    for (uint32_t i = 0; i + 1 < plan->kernel->ops.count; i++) {
        struct step *step = &plan->steps[i];
        if (step[0].method == METHOD_HANDLER && step[1].method == METHOD_HANDLER && !plan->block_at[i + 1] &&
            step->deferred + 1 < LONGEST_GROUP && can_defer_load(&plan->kernel->ops.items[i])) {
            step[0].method = METHOD_DEFERRED;
            step[1].deferred = step[0].deferred + 1;
        }
    }
}

static void form_chunks(struct plan *plan)
{
    struct plan_block *blocks = plan->blocks.items;
    for (uint32_t first = 0, end = 0; first < plan->blocks.count; first = end) {
        while (end < plan->blocks.count && (end == first || blocks[end].end - blocks[first].first <= CHUNK_OPS))
            end++;
        bool is_all = first == 0 && end == plan->blocks.count;
        *LIST_PUSH(&plan->arena, &plan->chunks) = (struct chunk){
            first, end, .coldness = is_all ? 0 : (int64_t)HOT_PASSES * (blocks[end - 1].end - blocks[first].first)};
    }
    FOR_EACH_ITEM(chunk, &plan->chunks)
        for (uint32_t i = chunk->first_block; i < chunk->end_block; i++) {
            blocks[i].chunk = chunk;
            blocks[i].place = i - chunk->first_block;
        }
}

static bool generic_is_global(const struct kernel *kernel)
{
    FOR_EACH_ITEM(op, &kernel->ops)
        if (is_named(op, "cvta") && op->space != SPACE_GLOBAL && op->space != SPACE_CONST)
            return false;
    return true;
}

static bool try_plan(struct planner *planner, struct error *error)
{
    struct plan *plan = planner->plan;
    struct escape escape = {.error = error};
    if (setjmp(escape.target))
        return false;
    planner->scratch.escape = plan->arena.escape = &escape;
    if (plan->kernel->ops.count <= LARGEST_PLANNED)
        split_blocks(planner);
    if (!plan->blocks.count || plan->blocks.count * planner->words * 64 > MOST_LIVENESS_BITS)
        escape_with(&escape, "the kernel is too large to compile");
    connect_blocks(planner);
    find_liveness(planner);
    find_patterns(planner);
    defer_loads(plan);
    form_chunks(plan);
    plan->arena.escape = NULL;
    return true;
}

struct plan *plan_create(const struct kernel *kernel, struct extent block, struct error *error)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan) {
        error_write(error, "out of memory");
        return NULL;
    }
    *plan = (struct plan){.kernel = kernel, .block = block, .generic_is_global = generic_is_global(kernel)};
    struct planner planner = {plan, .ops = kernel->ops.items, .words = bitset_words(kernel->most_frame_slots)};
    bool is_planned = try_plan(&planner, error);
    arena_free(&planner.scratch);
    if (is_planned)
        return plan;
    plan_free(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (plan)
        arena_free(&plan->arena);
    free(plan);
}
