/* ptxas lays out shared memory, so it knows the alignment of addresses there, and joins neighbouring loads into one. */
#include "ptx/lower/steps.h"

#include "exec/memory/access.h"

#include <stdlib.h>

enum {
    VECTOR_BYTES = 16,     /* the widest load */
    KNOWN_BITS = 4,        /* of an address, which is as many as that width needs */
    UNWRITTEN = UINT8_MAX, /* in place of a count of bits, until a write to the register has been seen */
    MOST_ROUNDS = 16,      /* for residues to settle */
    FARTHEST_OPS = 512,    /* between two loads that are joined */
};

/* Alignment */

/* What is always true of a register's lowest bits. */
struct residue {
    uint8_t bits;  /* how many are known */
    uint8_t value; /* of those */
};

static const struct residue unknown = {0};

static struct residue residue_with(unsigned bits, uint64_t value)
{
    bits = MIN(bits, KNOWN_BITS);
    return (struct residue){.bits = (uint8_t)bits, .value = (uint8_t)(value & low_bits(bits))};
}

/* How many of the lowest bits are known to be 0. */
static unsigned zeros(struct residue a)
{
    return lowest_bit(a.value | bit_at(a.bits));
}

/* The residue of a value that has either of two. */
static struct residue common_part(struct residue a, struct residue b)
{
    if (a.bits == UNWRITTEN)
        return b;
    return residue_with(lowest_bit((a.value ^ b.value) | bit_at(MIN(a.bits, b.bits))), a.value);
}

static struct residue product(struct residue a, struct residue b)
{
    return residue_with(MIN(a.bits + zeros(b), b.bits + zeros(a)), (uint64_t)a.value * b.value);
}

static struct residue sum(struct residue a, struct residue b)
{
    return residue_with(MIN(a.bits, b.bits), (uint64_t)a.value + b.value);
}

/* Dynamic shared memory starts at a multiple of 16, and its constant reads as 0 until the kernel is linked. */
static struct residue residue_of(const struct draft *draft, const struct residue *residues, struct operand operand)
{
    if (operand.file == FILE_FRAME)
        return residues[operand.index];
    return residue_with(KNOWN_BITS, constant_bits(draft->builder, operand));
}

static struct residue result_of_plain_integer(const struct draft *draft, const struct op *op, const struct residue *in)
{
    unsigned known_in_both = MIN(in[0].bits, in[1].bits);
    uint64_t shift = 0;
    switch (op->opcode) {
    case OP_add: return sum(in[0], in[1]);
    case OP_subtract: return sum(in[0], residue_with(in[1].bits, -(uint64_t)in[1].value));
    case OP_shift_left:
        if (!constant_of(draft->builder, op->in[1], &shift))
            return unknown;
        return product(in[0], residue_with(KNOWN_BITS, bit_at(MIN(shift, KNOWN_BITS))));
    case OP_and: return residue_with(MAX(known_in_both, MAX(zeros(in[0]), zeros(in[1]))), in[0].value & in[1].value);
    case OP_or: return residue_with(known_in_both, in[0].value | in[1].value);
    case OP_xor: return residue_with(known_in_both, in[0].value ^ in[1].value);
    case OP_select: return common_part(in[0], in[1]);
    default: return unknown;
    }
}

/* The residue of a pure operation's one result, from those of its inputs. */
static struct residue result_of(const struct draft *draft, const struct op *op, const struct residue *in)
{
    if (op_is_copy(op))
        return in[0];
    switch (op->opcode) {
    case OP_to_generic:
    case OP_from_generic: return in[0];
    case OP_convert: return op_can_evaluate(op) && !op_has(op, MOD_sat) ? in[0] : unknown;
    case OP_multiply: return type_is_float(op->type) ? unknown : product(in[0], in[1]);
    case OP_multiply_add: return sum(product(in[0], in[1]), in[2]);
    default: return op_is_plain_integer(op) ? result_of_plain_integer(draft, op, in) : unknown;
    }
}

/* Merges what an operation writes into the residues of its results. Returns whether any has changed. */
static bool learn_from(const struct draft *draft, const struct op *op, struct residue *residues)
{
    struct residue result = unknown;
    if (op_is_pure(op) && op->out_count == 1 && op->in_count && op->in_count <= MAX_EVALUATED_INPUTS) {
        struct residue in[MAX_EVALUATED_INPUTS] = {0};
        for (unsigned i = 0; i < op->in_count; i++) {
            in[i] = residue_of(draft, residues, op->in[i]);
            if (in[i].bits == UNWRITTEN)
                return false;
        }
        result = result_of(draft, op, in);
    }
    bool has_changed = false;
    for (unsigned i = 0; i < op->out_count; i++) {
        struct residue *known = &residues[op->out[i].index];
        struct residue merged = common_part(*known, result);
        has_changed |= merged.bits != known->bits;
        *known = merged;
    }
    return has_changed;
}

/* Gives up on the registers that are still unwritten once the rest have settled, and returns whether there were any.
 * Those are made only from themselves, and so from what they held before their first writes. */
static bool give_up_on_unwritten(const struct draft *draft, struct residue *residues)
{
    bool found_any = false;
    for (size_t id = 0; id < draft->registers.count; id++)
        if (residues[id].bits == UNWRITTEN) {
            residues[id] = unknown;
            found_any = true;
        }
    return found_any;
}

/* The residue of each virtual register, or null if they do not settle soon. */
static const struct residue *find_residues(struct draft *draft)
{
    const struct register_use *uses = draft_count_uses(draft);
    struct residue *residues = ARENA_NEW(draft->scratch, struct residue, draft->registers.count);
    for (size_t id = 0; id < draft->registers.count; id++)
        residues[id].bits = uses[id].writes ? UNWRITTEN : 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool has_changed = false;
        FOR_EACH_ITEM(op, &draft->ops)
            has_changed |= learn_from(draft, op, residues);
        if (!has_changed)
            has_changed = give_up_on_unwritten(draft, residues);
        if (!has_changed)
            return residues;
    }
    return NULL;
}

/* Joining loads */

struct load {
    uint64_t base; /* names its address register's value: the register, and the operation that last wrote that */
    int64_t offset;
    uint32_t index;      /* of its operation */
    uint32_t first_free; /* the first operation since which nothing has named its result */
};

struct widener {
    struct draft *draft;
    const struct residue *residues;
    LIST(struct load) loads; /* since the last operation that might write shared memory */
    /* By virtual register: one past the latest operation that wrote it, and that named it. */
    uint32_t *after_write, *after_use;
};

static int by_address(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    if (a->base != b->base)
        return a->base < b->base ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static const char *vector_mnemonic(unsigned element_bytes, unsigned count)
{
    if (element_bytes == 8)
        return "ld.shared.v2.b64";
    return count == 2 ? "ld.shared.v2.b32" : "ld.shared.v4.b32";
}

/* Joins the first of some sorted loads into one of `bytes`, which takes the place of the earliest. Returns how many it
 * has joined, which is 0 if they do not fit together. */
static size_t join(struct widener *widener, const struct load *loads, size_t left, unsigned bytes)
{
    struct op *ops = widener->draft->ops.items;
    const struct op *lowest = &ops[loads->index];
    unsigned each = op_access_bytes(lowest);
    unsigned count = bytes / each;
    struct residue base = residue_of(widener->draft, widener->residues, lowest->in[0]);
    if (count < 2 || count > left || bit_at(base.bits) < bytes || (base.value + loads->offset) % bytes)
        return 0;
    struct operand results[VECTOR_BYTES / 4];
    uint32_t first = UINT32_MAX, last = 0, first_free = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct op *op = &ops[loads[i].index];
        if (loads[i].base != loads->base || loads[i].offset != loads->offset + (int64_t)(i * each) ||
            op_access_bytes(op) != each)
            return 0;
        results[i] = op->out[0];
        first = MIN(first, loads[i].index);
        last = MAX(last, loads[i].index);
        first_free = MAX(first_free, loads[i].first_free);
    }
    if (first_free > first || last - first > FARTHEST_OPS)
        return 0;
    for (unsigned i = 0; i < count; i++)
        op_drop(&ops[loads[i].index]);
    recast(widener->draft, &ops[first], vector_mnemonic(each, count), count, results, 1, ops[first].in);
    ops[first].offset = loads->offset;
    return count;
}

/* Joins what it can of the listed loads, and empties the list. */
static void join_all(struct widener *widener)
{
    if (widener->loads.count)
        qsort(widener->loads.items, widener->loads.count, sizeof(struct load), by_address);
    for (size_t i = 0, count = widener->loads.count; i < count;) {
        size_t joined = join(widener, &widener->loads.items[i], count - i, VECTOR_BYTES);
        if (!joined)
            joined = join(widener, &widener->loads.items[i], count - i, VECTOR_BYTES / 2);
        i += MAX(joined, 1);
    }
    widener->loads.count = 0;
}

/* Whether an operation loads one whole register of 32 or 64 bits from shared memory. */
static bool is_candidate(const struct op *op)
{
    return op->opcode == OP_load && op->space == SPACE_SHARED && op_is_plain_access(op) && op->guard == GUARD_NONE &&
           op->out_count == 1 && op->out[0].slots <= 2 && op_access_bytes(op) == 4U * op->out[0].slots;
}

/* Whether a load from shared memory may move up past an operation. */
static bool spares_shared_memory(const struct op *op)
{
    return op_is_pure(op) || op->opcode == OP_mma ||
           (op_is_plain_access(op) && (op->opcode == OP_load || op->space == SPACE_GLOBAL));
}

static void list_load(struct widener *widener, uint32_t index)
{
    const struct op *op = &widener->draft->ops.items[index];
    uint64_t version = op->in[0].file == FILE_FRAME ? widener->after_write[op->in[0].index] : UINT32_MAX;
    *LIST_PUSH(widener->draft->scratch, &widener->loads) =
        (struct load){.base = version << 32 | op->in[0].index,
                      .offset = op->offset,
                      .index = index,
                      .first_free = widener->after_use[op->out[0].index]};
}

static void note_operands(struct widener *widener, uint32_t index)
{
    const struct op *op = &widener->draft->ops.items[index];
    for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++)
        if (operand->file == FILE_FRAME)
            widener->after_use[operand->index] = index + 1;
    for (unsigned i = 0; i < op->out_count; i++)
        widener->after_write[op->out[i].index] = index + 1;
}

void widen_shared_loads(struct draft *draft)
{
    size_t candidates = 0;
    FOR_EACH_ITEM(op, &draft->ops)
        candidates += is_candidate(op);
    const struct residue *residues = candidates > 1 ? find_residues(draft) : NULL;
    if (!residues)
        return;
    const struct flow_graph *graph = draft_flow_graph(draft);
    struct widener widener = {.draft = draft,
                              .residues = residues,
                              .after_write = ARENA_NEW(draft->scratch, uint32_t, draft->registers.count),
                              .after_use = ARENA_NEW(draft->scratch, uint32_t, draft->registers.count)};
    for (uint32_t index = 0; index < draft_length(draft); index++) {
        const struct op *op = &draft->ops.items[index];
        if (flow_graph_starts_block(graph, index) || !spares_shared_memory(op))
            join_all(&widener);
        /* A block's last operation cannot be dropped. */
        if (is_candidate(op) && !flow_graph_starts_block(graph, index + 1))
            list_load(&widener, index);
        note_operands(&widener, index);
    }
    draft_remove_dropped_ops(draft);
}
