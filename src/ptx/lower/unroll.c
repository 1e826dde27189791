/* Unrolls counted loops of one block. The limits are read off ptxas 13.0's listings for loops of many sizes.
 *
 * Where the trip count is not known, the exit tests of the next iterations are made first. If any lane would leave, the
 * whole warp goes on in the loop as it was written, so the same lanes execute the same instructions as without
 * unrolling. */
#include "exec/warp.h"
#include "ptx/lower/steps.h"

enum {
    TILE_LOADS = 8,           /* a loop with this many loads from shared memory reads a tile */
    MOST_COPIES = 16,         /* of the body, in a loop that stays */
    LEAST_COPIES = 4,         /* which is also how many there are where the trip count is not known */
    LARGEST_CONTROL = 4,      /* operations that decide a loop's branch */
    MOST_ITERATIONS = 2048,   /* that are followed to find a trip count */
    LARGEST_KERNEL = 1 << 16, /* operations, with those of all that it calls; no loop is unrolled beyond that */
};

/* A block that branches to itself. */
struct loop {
    uint32_t block;
    const struct op *first, *branch;
    const struct op *control[LARGEST_CONTROL]; /* the operations that decide the branch, in order */
    size_t control_count;
};

struct unroller {
    struct draft *draft;
    const struct flow_graph *graph;
    const struct ptxas_config *ptxas;
    op_list ops; /* the draft's new operations */
    /* Where in those each label is. The first labels are the old operations' indices, and the rest are added. */
    LIST(uint32_t) places;
    uint32_t *names; /* by old register: what it is called in the present copy, or 0 if it has its own name */
};

/* Finding loops */

static bool writes(const struct op *op, uint32_t id)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i].index == id)
            return true;
    return false;
}

/* Whether an operation can be part of a test of a counter that goes up by a constant. */
static bool can_control(const struct op *op)
{
    if (op->guard != GUARD_NONE || !op_can_evaluate(op))
        return false;
    bool steps = op->opcode == OP_add && op->in[1].file == FILE_CONSTANTS;
    return steps || op_is_copy(op) || op->opcode == OP_compare;
}

/* Adds to a loop's control all of its operations that an operand depends on. False if they are not such a test. */
static bool add_control(struct loop *loop, struct operand operand)
{
    if (operand.file != FILE_FRAME)
        return true;
    for (const struct op *op = loop->first; op < loop->branch; op++) {
        size_t at = 0;
        while (at < loop->control_count && loop->control[at] < op)
            at++;
        bool is_listed = at < loop->control_count && loop->control[at] == op;
        if (is_listed || !writes(op, operand.index))
            continue;
        if (loop->control_count == LARGEST_CONTROL || !can_control(op))
            return false;
        for (size_t later = loop->control_count; later > at; later--)
            loop->control[later] = loop->control[later - 1];
        loop->control[at] = op;
        loop->control_count++;
        for (unsigned i = 0; i < op->in_count; i++)
            if (!add_control(loop, op->in[i]))
                return false;
    }
    return true;
}

static bool can_repeat(const struct op *op)
{
    return op_is_pure(op) || op_is_plain_access(op) || op->opcode == OP_mma || op_has(op, MOD_cg);
}

/* Whether a block is a loop that may be unrolled. If so, this describes it. */
static bool find_loop(const struct flow_graph *graph, uint32_t number, struct loop *loop)
{
    const struct basic_block *block = &graph->blocks[number];
    const struct op *branch = &graph->ops[block->end - 1];
    if (branch->flow != FLOW_BRANCH || branch->target != block->first || branch->guard == GUARD_NONE ||
        branch->keeps_loop_rolled)
        return false;
    *loop = (struct loop){.block = number, .first = &graph->ops[block->first], .branch = branch};
    for (const struct op *op = loop->first; op < branch; op++)
        if (!can_repeat(op))
            return false;
    bool is_counted = add_control(loop, branch->in[branch->in_count]);
    return is_counted && loop->control_count > 1;
}

/* Trip counts, which are found by running a loop's control */

struct known_value {
    struct operand operand;
    uint64_t bits;
};

/* The registers that a loop's control has named so far. */
struct known_values {
    struct known_value items[LARGEST_CONTROL * (1 + MAX_EVALUATED_INPUTS)];
    size_t count;
};

/* The entry for an operand's register, or null. It may be of another width than the operand. */
static struct known_value *find_known(struct known_values *known, struct operand operand)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].operand.index == operand.index)
            return &known->items[i];
    return NULL;
}

/* Gives a register a value. False if it has been named with another width. */
static bool set_known(struct known_values *known, struct operand operand, uint64_t bits)
{
    struct known_value *entry = find_known(known, operand);
    if (entry && entry->operand.slots != operand.slots)
        return false;
    if (!entry)
        entry = &known->items[known->count++];
    *entry = (struct known_value){.operand = operand, .bits = bits};
    return true;
}

/* Finds the constant that the block which falls into a loop gives a register. False if it gives none. */
static bool find_first_value(const struct unroller *unroller, const struct loop *loop, struct operand operand,
                             uint64_t *bits)
{
    if (loop->block == 0 || loop->first[-1].flow != FLOW_NEXT)
        return false;
    const struct basic_block *before = &unroller->graph->blocks[loop->block - 1];
    for (uint32_t index = before->end; index-- > before->first;) {
        const struct op *op = &unroller->graph->ops[index];
        if (writes(op, operand.index))
            return op_is_copy(op) && op->guard == GUARD_NONE && op->out[0].slots == operand.slots &&
                   constant_of(unroller->draft->builder, op->in[0], bits);
    }
    return false;
}

/* Finds the value of an input of a loop's control. False if that is not known. */
static bool read_known(const struct unroller *unroller, const struct loop *loop, struct known_values *known,
                       struct operand operand, uint64_t *bits)
{
    if (operand.file == FILE_CONSTANTS)
        return constant_of(unroller->draft->builder, operand, bits);
    const struct known_value *entry = find_known(known, operand);
    if (entry) {
        *bits = entry->bits;
        return entry->operand.slots == operand.slots;
    }
    if (!find_first_value(unroller, loop, operand, bits))
        return false;
    return set_known(known, operand, *bits);
}

/* Runs one operation of a loop's control. False if an input is not known. */
static bool step_control(const struct unroller *unroller, const struct loop *loop, const struct op *op,
                         struct known_values *known)
{
    uint64_t inputs[MAX_EVALUATED_INPUTS] = {0};
    for (unsigned i = 0; i < op->in_count; i++)
        if (!read_known(unroller, loop, known, op->in[i], &inputs[i]))
            return false;
    return set_known(known, op->out[0], evaluate_once(op, inputs));
}

/* How many times a loop's body runs, or 0 if that is not known. */
static uint32_t trip_count(const struct unroller *unroller, const struct loop *loop)
{
    /* Only the loop's own branch may lead to it. */
    if (unroller->graph->blocks[loop->block].branches_in != 1)
        return 0;
    struct known_values known = {0};
    struct operand guard = loop->branch->in[loop->branch->in_count];
    for (uint32_t iterations = 1; iterations <= MOST_ITERATIONS; iterations++) {
        for (size_t i = 0; i < loop->control_count; i++)
            if (!step_control(unroller, loop, loop->control[i], &known))
                return 0;
        const struct known_value *predicate = find_known(&known, guard);
        if (!predicate)
            return 0;
        bool repeats = (predicate->bits != 0) == (loop->branch->guard == GUARD_IF);
        if (!repeats)
            return iterations;
    }
    return 0;
}

/* Copying */

/* Adds a copy of an operation. If it `renames`, its results get registers of their own, so that copies can overlap. */
static struct op *copy_op(struct unroller *unroller, const struct op *op, bool renames)
{
    struct draft *draft = unroller->draft;
    struct op *copy = LIST_PUSH(draft->scratch, &unroller->ops);
    *copy = *op;
    draft_give_operands(draft, copy, op->out_count, op->out, op->in_count, op->in);
    copy->in[op->in_count] = op->in[op->in_count];
    for (struct operand *in = copy->in; in < copy->in + op_read_count(copy); in++)
        if (in->file == FILE_FRAME && unroller->names[in->index])
            in->index = unroller->names[in->index];
    for (struct operand *out = copy->out; out < copy->out + copy->out_count; out++) {
        if (!renames) {
            unroller->names[out->index] = 0;
            continue;
        }
        struct virtual_register kind = draft->registers.items[out->index];
        uint32_t name = (uint32_t)draft->registers.count;
        *LIST_PUSH(draft->scratch, &draft->registers) = kind;
        unroller->names[out->index] = name;
        out->index = name;
    }
    return copy;
}

/* A register that is written under a guard, or only in part, keeps some of its earlier value, and so its name. */
static bool can_rename(const struct unroller *unroller, const struct loop *loop)
{
    for (const struct op *op = loop->first; op < loop->branch; op++)
        for (unsigned i = 0; i < op->out_count; i++)
            if (op->guard != GUARD_NONE || op->out[i].slots != unroller->draft->registers.items[op->out[i].index].slots)
                return false;
    return true;
}

/* Adds copies of a loop's body, which count for its branches too. The last copy writes the loop's own registers. */
static void copy_body(struct unroller *unroller, const struct loop *loop, uint32_t copies)
{
    bool renames = can_rename(unroller, loop);
    size_t start = unroller->ops.count;
    for (uint32_t copy = 1; copy <= copies; copy++)
        for (const struct op *op = loop->first; op < loop->branch; op++)
            copy_op(unroller, op, renames && copy < copies);
    unroller->ops.items[start].counted += copies * loop->branch->counted;
}

/* Adds a copy of a loop's branch that goes to a label, and counts for nothing. */
static struct op *copy_branch(struct unroller *unroller, const struct loop *loop, uint32_t label)
{
    struct op *branch = copy_op(unroller, loop->branch, false);
    branch->counted = 0;
    branch->keeps_loop_rolled = true;
    branch->target = label;
    return branch;
}

/* The handler of a branch that all of a path's lanes take if any does. */
static void branch_together(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)mask;
    warp->next = &warp->code[op->target];
}

/* Adds the exit tests of the coming iterations, each of which sends the whole warp to a label if a lane would leave. */
static void copy_exit_tests(struct unroller *unroller, const struct loop *loop, uint32_t label)
{
    size_t start = unroller->ops.count;
    for (int iteration = 1; iteration < LEAST_COPIES; iteration++) {
        for (size_t i = 0; i < loop->control_count; i++)
            copy_op(unroller, loop->control[i], true);
        struct op *leaves = copy_branch(unroller, loop, label);
        leaves->run = branch_together;
        leaves->branches_together = true;
        leaves->guard = leaves->guard == GUARD_IF ? GUARD_UNLESS : GUARD_IF;
    }
    /* On hardware, the loop's one branch does for all of this. */
    for (size_t i = start; i < unroller->ops.count; i++) {
        unroller->ops.items[i].counted = 0;
        unroller->ops.items[i].is_folded = true;
    }
    for (size_t i = 0; i < loop->control_count; i++)
        unroller->names[loop->control[i]->out[0].index] = 0;
}

/* Adds an unrolled loop, and after it the loop as it was written, for the iterations that remain. */
static void unroll_with_remainder(struct unroller *unroller, const struct loop *loop)
{
    const struct basic_block *block = &unroller->graph->blocks[loop->block];
    uint32_t remainder = (uint32_t)unroller->places.count;
    *LIST_PUSH(unroller->draft->scratch, &unroller->places) = 0;
    copy_exit_tests(unroller, loop, remainder);
    copy_body(unroller, loop, LEAST_COPIES);
    copy_branch(unroller, loop, block->first);
    struct op *skips_remainder = copy_branch(unroller, loop, block->end);
    skips_remainder->guard = GUARD_NONE;

    unroller->places.items[remainder] = (uint32_t)unroller->ops.count;
    copy_body(unroller, loop, 1);
    copy_branch(unroller, loop, remainder);
}

static bool reads_tile(const struct loop *loop)
{
    uint32_t shared_loads = 0;
    for (const struct op *op = loop->first; op < loop->branch; op++)
        shared_loads += op->opcode == OP_load && op->space == SPACE_SHARED;
    return shared_loads >= TILE_LOADS;
}

/* Adds a loop's operations, unrolled. False if it is too large for that, and so nothing has been added. */
static bool unroll(struct unroller *unroller, const struct loop *loop)
{
    const struct ptxas_config *ptxas = unroller->ptxas;
    uint32_t iterations = trip_count(unroller, loop);
    uint64_t size = (uint64_t)(loop->branch - loop->first) + 1 - loop->control_count;
    if (iterations && iterations * size <= (reads_tile(loop) ? ptxas->unroll.whole_tile : ptxas->unroll.whole)) {
        copy_body(unroller, loop, iterations);
        return true;
    }
    if (size > ptxas->unroll.body)
        return false;
    for (uint32_t copies = MOST_COPIES; iterations && copies >= LEAST_COPIES; copies--) {
        if (iterations % copies || copies * size > ptxas->unroll.partial)
            continue;
        copy_body(unroller, loop, copies);
        copy_branch(unroller, loop, loop->branch->target);
        return true;
    }
    if (LEAST_COPIES * size > ptxas->unroll.partial)
        return false;
    unroll_with_remainder(unroller, loop);
    return true;
}

static bool has_loop(const struct flow_graph *graph)
{
    struct loop loop;
    FOR_EACH_ITEM(each, &graph->loops)
        if (find_loop(graph, each->last_block, &loop))
            return true;
    return false;
}

/* Adds a block's operations, and returns whether it has unrolled them. */
static bool add_block(struct unroller *unroller, uint32_t number)
{
    const struct basic_block *block = &unroller->graph->blocks[number];
    unroller->places.items[block->first] = (uint32_t)unroller->ops.count;
    bool has_room = unroller->draft->builder->placed_ops + unroller->ops.count < LARGEST_KERNEL;
    struct loop loop;
    if (has_room && find_loop(unroller->graph, number, &loop) && unroll(unroller, &loop))
        return true;
    for (uint32_t index = block->first; index < block->end; index++)
        *LIST_PUSH(unroller->draft->scratch, &unroller->ops) = unroller->graph->ops[index];
    return false;
}

bool unroll_loops(struct draft *draft, const struct ptxas_config *ptxas)
{
    const struct flow_graph *graph = draft_flow_graph(draft);
    if (!has_loop(graph))
        return false;
    struct unroller unroller = {.draft = draft,
                                .graph = graph,
                                .ptxas = ptxas,
                                .names = ARENA_NEW(draft->scratch, uint32_t, draft->registers.count)};
    unroller.places.items = ARENA_NEW(draft->scratch, uint32_t, draft_length(draft));
    unroller.places.count = unroller.places.capacity = draft_length(draft);
    bool has_unrolled = false;
    for (uint32_t block = 0; block < graph->block_count; block++)
        has_unrolled |= add_block(&unroller, block);
    draft->ops = unroller.ops;
    draft_renumber_targets(draft, unroller.places.items);
    return has_unrolled;
}
