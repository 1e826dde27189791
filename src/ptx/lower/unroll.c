/* Unrolls counted loops of one block. The limits are read off ptxas 13.0's listings for loops of many sizes.
 *
 * Where the count is not known, the exit tests of the next turns are made first. If any lane would leave, the whole
 * warp goes on in the loop as it was written, so the same lanes execute the same instructions as without unrolling. */
#include "ptx/lower/lower.h"

#include "exec/warp.h"

enum {
    LARGEST_WHOLE = 800,          /* operations, when a loop disappears */
    LARGEST_WHOLE_OF_TILE = 3000, /* the same for one that reads a tile of shared memory */
    TILE_LOADS = 8,
    LARGEST_PART = 400, /* operations, when it stays */
    MOST_COPIES = 16,
    LARGEST_UNCOUNTED_BODY = 56,
    UNCOUNTED_COPIES = 4,
    LARGEST_CONTROL = 4,
    MOST_TURNS = 2048,
    LARGEST_KERNEL = 1 << 16, /* operations, with those of all that it calls */
};

struct loop {
    const struct op *first, *branch;
    const struct op *control[LARGEST_CONTROL]; /* the operations that decide the branch, in order */
    size_t control_count;
};

struct unroller {
    struct draft *draft;
    const uint32_t *entries;
    op_list ops;
    LIST(uint32_t) places; /* of the old operations, and then of the labels that are added */
    uint32_t *names;       /* each old register's in the present copy, or 0 for its own */
};

static bool writes(const struct op *op, uint32_t id)
{
    for (unsigned i = 0; i < op->out_count; i++)
        if (op->out[i].index == id)
            return true;
    return false;
}

/* A test of a counter that goes up by a constant. */
static bool add_control(struct loop *loop, struct operand operand)
{
    for (const struct op *op = loop->first; operand.file == FILE_FRAME && op < loop->branch; op++) {
        size_t at = 0;
        while (at < loop->control_count && loop->control[at] < op)
            at++;
        if (!writes(op, operand.index) || (at < loop->control_count && loop->control[at] == op))
            continue;
        bool steps = is_named(op, "add") && op->in[1].file == FILE_CONSTANTS;
        if (loop->control_count == LARGEST_CONTROL || op->guard != GUARD_NONE || !can_evaluate(op) ||
            !(steps || is_copy(op) || is_named(op, "setp")))
            return false;
        for (size_t later = loop->control_count++; later > at; later--)
            loop->control[later] = loop->control[later - 1];
        loop->control[at] = op;
        for (unsigned i = 0; i < op->in_count; i++)
            if (!add_control(loop, op->in[i]))
                return false;
    }
    return true;
}

static bool find_loop(const struct unroller *unroller, uint32_t first, struct loop *loop)
{
    const struct op *ops = routine_ops(unroller->draft), *op = &ops[first];
    if (!unroller->entries[first])
        return false;
    for (; op->flow == FLOW_NEXT; op++)
        if (unroller->entries[op + 1 - ops] ||
            !(is_pure(op) || is_plain_access(op) || op->timing == TIMING_TENSOR || op_has(op, MOD_cg)))
            return false;
    *loop = (struct loop){&ops[first], op};
    return op->flow == FLOW_BRANCH && op->target == unroller->draft->routine->entry + first && !op->keeps_loop_rolled &&
           op->guard != GUARD_NONE && add_control(loop, op->in[op->in_count]) && loop->control_count > 1;
}

struct known_values {
    struct {
        struct operand operand;
        uint64_t bits;
    } items[LARGEST_CONTROL * (1 + MAX_EVALUATED_INPUTS)];
    size_t count;
};

static uint64_t *known_value(struct known_values *known, struct operand operand, bool adds)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].operand.index == operand.index)
            return known->items[i].operand.slots == operand.slots ? &known->items[i].bits : NULL;
    known->items[known->count].operand = operand;
    return adds ? &known->items[known->count++].bits : NULL;
}

/* From the operations that fall into the loop. */
static bool find_first_value(const struct unroller *unroller, const struct loop *loop, struct operand operand,
                             uint64_t *bits)
{
    const struct op *ops = routine_ops(unroller->draft);
    for (const struct op *op = loop->first; op-- > ops && op->flow == FLOW_NEXT;) {
        if (writes(op, operand.index))
            return is_copy(op) && op->guard == GUARD_NONE && op->out[0].slots == operand.slots &&
                   constant_of(unroller->draft->compiler, op->in[0], bits);
        if (unroller->entries[op - ops])
            break;
    }
    return false;
}

static bool step_control(const struct unroller *unroller, const struct loop *loop, const struct op *op,
                         struct known_values *known)
{
    uint64_t inputs[MAX_EVALUATED_INPUTS] = {0};
    for (unsigned i = 0; i < op->in_count; i++) {
        if (op->in[i].file == FILE_CONSTANTS && constant_of(unroller->draft->compiler, op->in[i], &inputs[i]))
            continue;
        bool is_new = !known_value(known, op->in[i], false);
        uint64_t *bits = op->in[i].file == FILE_FRAME ? known_value(known, op->in[i], true) : NULL;
        if (!bits || (is_new && !find_first_value(unroller, loop, op->in[i], bits)))
            return false;
        inputs[i] = *bits;
    }
    uint64_t *result = known_value(known, op->out[0], true);
    if (result)
        *result = evaluate_op(op, inputs);
    return result;
}

/* 0 if it is not known. */
static uint32_t count_turns(const struct unroller *unroller, const struct loop *loop)
{
    struct known_values known = {0};
    bool has_one_way_in = unroller->entries[loop->first - routine_ops(unroller->draft)] == 1;
    for (uint32_t turns = 1; has_one_way_in && turns <= MOST_TURNS; turns++) {
        for (size_t i = 0; i < loop->control_count; i++)
            if (!step_control(unroller, loop, loop->control[i], &known))
                return 0;
        const uint64_t *predicate = known_value(&known, loop->branch->in[loop->branch->in_count], false);
        if (!predicate || (*predicate != 0) != (loop->branch->guard == GUARD_IF))
            return predicate ? turns : 0;
    }
    return 0;
}

/* The results of all but the last copy get registers of their own, so that the copies can overlap. */
static struct op *copy_op(struct unroller *unroller, const struct op *op, bool renames)
{
    struct draft *draft = unroller->draft;
    struct op *copy = LIST_PUSH(&draft->compiler->scratch, &unroller->ops);
    *copy = *op;
    copy->out = arena_copy(&draft->compiler->kernel->arena, op->out,
                           (op->out_count + op->in_count + 1U) * sizeof(struct operand));
    copy->in = copy->out + op->out_count;
    for (struct operand *in = copy->in; in < copy->in + op_read_count(copy); in++)
        if (in->file == FILE_FRAME && unroller->names[in->index])
            in->index = unroller->names[in->index];
    for (struct operand *out = copy->out; out < copy->out + copy->out_count; out++) {
        uint32_t *name = &unroller->names[out->index];
        struct virtual_register kind = draft->registers.items[out->index];
        *name = renames ? (uint32_t)draft->registers.count : 0;
        if (renames)
            *LIST_PUSH(&draft->compiler->scratch, &draft->registers) = kind;
        out->index = *name ?: out->index;
    }
    return copy;
}

/* A register that is written under a guard, or only in part, keeps some of its earlier value. */
static bool can_rename(const struct unroller *unroller, const struct loop *loop)
{
    for (const struct op *op = loop->first; op < loop->branch; op++)
        for (unsigned i = 0; i < op->out_count; i++)
            if (op->guard != GUARD_NONE || op->out[i].slots != unroller->draft->registers.items[op->out[i].index].slots)
                return false;
    return true;
}

static void copy_turns(struct unroller *unroller, const struct loop *loop, uint32_t turns)
{
    bool renames = can_rename(unroller, loop);
    size_t start = unroller->ops.count;
    for (uint32_t turn = 1; turn <= turns; turn++)
        for (const struct op *op = loop->first; op < loop->branch; op++)
            copy_op(unroller, op, renames && turn < turns);
    unroller->ops.items[start].counted += turns * loop->branch->counted;
}

static struct op *copy_branch(struct unroller *unroller, const struct loop *loop, uint32_t label)
{
    struct op *branch = copy_op(unroller, loop->branch, false);
    branch->counted = 0;
    branch->keeps_loop_rolled = true;
    branch->target = unroller->draft->routine->entry + label;
    return branch;
}

static void branch_together(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)mask;
    warp->next = &warp->code[op->target];
}

static void unroll_with_tests(struct unroller *unroller, const struct loop *loop, uint32_t head)
{
    uint32_t rest = (uint32_t)unroller->places.count;
    *LIST_PUSH(&unroller->draft->compiler->scratch, &unroller->places) = 0;
    size_t start = unroller->ops.count;
    for (int turn = 1; turn < UNCOUNTED_COPIES; turn++) {
        for (size_t i = 0; i < loop->control_count; i++)
            copy_op(unroller, loop->control[i], true);
        struct op *leaves = copy_branch(unroller, loop, rest);
        leaves->run = branch_together;
        leaves->branches_together = true;
        leaves->guard = leaves->guard == GUARD_IF ? GUARD_UNLESS : GUARD_IF;
    }
    /* On hardware, the loop's one branch does for all of this. */
    for (struct op *op = &unroller->ops.items[start]; op < unroller->ops.items + unroller->ops.count; op++) {
        op->counted = 0;
        op->is_folded = true;
    }
    for (size_t i = 0; i < loop->control_count; i++)
        unroller->names[loop->control[i]->out[0].index] = 0;
    copy_turns(unroller, loop, UNCOUNTED_COPIES);
    copy_branch(unroller, loop, head);
    copy_branch(unroller, loop, (uint32_t)(loop->branch + 1 - routine_ops(unroller->draft)))->guard = GUARD_NONE;
    unroller->places.items[rest] = (uint32_t)unroller->ops.count;
    copy_turns(unroller, loop, 1);
    copy_branch(unroller, loop, rest);
}

static bool unroll(struct unroller *unroller, const struct loop *loop, uint32_t head)
{
    uint32_t size = (uint32_t)(loop->branch - loop->first), turns = count_turns(unroller, loop), shared_loads = 0;
    for (const struct op *op = loop->first; op < loop->branch; op++)
        shared_loads += op->timing == TIMING_LOAD && op->space == SPACE_SHARED;
    uint32_t work = size + 1 - (uint32_t)loop->control_count, copies = MOST_COPIES;
    if (turns && turns * work <= (shared_loads >= TILE_LOADS ? LARGEST_WHOLE_OF_TILE : LARGEST_WHOLE)) {
        copy_turns(unroller, loop, turns);
        return true;
    }
    if (work > LARGEST_UNCOUNTED_BODY)
        return false;
    while (copies >= UNCOUNTED_COPIES && (!turns || turns % copies || copies * work > LARGEST_PART))
        copies--;
    if (copies < UNCOUNTED_COPIES) {
        unroll_with_tests(unroller, loop, head);
        return true;
    }
    copy_turns(unroller, loop, copies);
    copy_branch(unroller, loop, head);
    return true;
}

static bool has_loop(const struct unroller *unroller)
{
    struct loop loop;
    for (uint32_t i = 0; i < routine_length(unroller->draft); i++)
        if (find_loop(unroller, i, &loop))
            return true;
    return false;
}

bool unroll_loops(struct draft *draft)
{
    struct arena *arena = &draft->compiler->scratch;
    struct unroller unroller = {draft, count_entries(draft)};
    if (!has_loop(&unroller))
        return false;
    uint32_t length = routine_length(draft);
    unroller.names = ARENA_NEW(arena, uint32_t, draft->registers.count);
    while (unroller.places.count < length)
        *LIST_PUSH(arena, &unroller.places) = 0;
    bool unrolled_any = false;
    for (uint32_t i = 0; i < length; i++) {
        struct loop loop;
        unroller.places.items[i] = (uint32_t)unroller.ops.count;
        if (draft->routine->entry + unroller.ops.count < LARGEST_KERNEL && find_loop(&unroller, i, &loop) &&
            unroll(&unroller, &loop, i)) {
            i += (uint32_t)(loop.branch - loop.first);
            unrolled_any = true;
        } else {
            *LIST_PUSH(arena, &unroller.ops) = routine_ops(draft)[i];
        }
    }
    replace_ops(draft, &unroller.ops, unroller.places.items);
    return unrolled_any;
}
