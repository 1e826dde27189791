/* ptxas lays out shared memory, so it knows the alignment of addresses there, and joins neighbouring loads into one. */
#include "ptx/lower/lower.h"

#include "exec/memory/places.h"

#include <stdlib.h>

enum { VECTOR_BYTES = 16, KNOWN_BITS = 4, UNWRITTEN = UINT8_MAX, MOST_ROUNDS = 16, FARTHEST_OPS = 512 };

/* What is always true of a register's lowest bits. */
struct residue {
    uint8_t bits, value;
};

static struct residue residue_with(unsigned bits, uint64_t value)
{
    bits = MIN(bits, KNOWN_BITS);
    return (struct residue){(uint8_t)bits, (uint8_t)(value & low_bits(bits))};
}

static unsigned zeros(struct residue a)
{
    return lowest_bit(a.value | bit_at(a.bits));
}

static struct residue common_part(struct residue a, struct residue b)
{
    return a.bits == UNWRITTEN ? b
                               : residue_with(lowest_bit((a.value ^ b.value) | bit_at(MIN(a.bits, b.bits))), a.value);
}

static struct residue product(struct residue a, struct residue b)
{
    return residue_with(MIN(a.bits + zeros(b), b.bits + zeros(a)), (uint64_t)a.value * b.value);
}

static struct residue sum(struct residue a, struct residue b)
{
    return residue_with(MIN(a.bits, b.bits), (uint64_t)a.value + b.value);
}

/* Dynamic shared memory starts at a multiple of 16, and its constant reads as 0 until then. */
static struct residue residue_of(const struct draft *draft, const struct residue *residues, struct operand operand)
{
    return operand.file == FILE_FRAME ? residues[operand.index]
                                      : residue_with(KNOWN_BITS, draft->compiler->constants.items[operand.index / 2]);
}

static struct residue result_of(const struct draft *draft, const struct op *op, const struct residue *in)
{
    uint64_t shift = 0;
    bool multiplies = op->form->timing == TIMING_MULTIPLY && !op_has(op, MOD_hi) && !(op->form->flags & USES_CARRY);
    if (is_copy(op) || is_named(op, "cvta") || (is_named(op, "cvt") && can_evaluate(op) && !op_has(op, MOD_sat)))
        return in[0];
    if (multiplies && is_named(op, "mul"))
        return product(in[0], in[1]);
    if (multiplies && is_named(op, "mad"))
        return sum(product(in[0], in[1]), in[2]);
    if (!is_plain_integer(op))
        return (struct residue){0};
    if (is_named(op, "add"))
        return sum(in[0], in[1]);
    if (is_named(op, "sub"))
        return sum(in[0], residue_with(in[1].bits, -(uint64_t)in[1].value));
    if (is_named(op, "shl") && constant_of(draft->compiler, op->in[1], &shift))
        return product(in[0], residue_with(KNOWN_BITS, bit_at(MIN(shift, KNOWN_BITS))));
    if (is_named(op, "and"))
        return residue_with(MAX(MIN(in[0].bits, in[1].bits), MAX(zeros(in[0]), zeros(in[1]))),
                            in[0].value & in[1].value);
    if (is_named(op, "or") || is_named(op, "xor"))
        return residue_with(MIN(in[0].bits, in[1].bits),
                            is_named(op, "or") ? in[0].value | in[1].value : in[0].value ^ in[1].value);
    return is_named(op, "selp") ? common_part(in[0], in[1]) : (struct residue){0};
}

/* Returns whether it has learnt anything. */
static bool learn_from(const struct draft *draft, const struct op *op, struct residue *residues)
{
    struct residue in[MAX_EVALUATED_INPUTS] = {0};
    bool follows = is_pure(op) && op->out_count == 1 && op->in_count && op->in_count <= MAX_EVALUATED_INPUTS;
    for (unsigned i = 0; follows && i < op->in_count; i++)
        if ((in[i] = residue_of(draft, residues, op->in[i])).bits == UNWRITTEN)
            return false;
    bool has_learnt = false;
    for (unsigned i = 0; i < op->out_count; i++) {
        struct residue *known = &residues[op->out[i].index];
        struct residue now = common_part(*known, follows ? result_of(draft, op, in) : (struct residue){0});
        has_learnt |= now.bits != known->bits;
        *known = now;
    }
    return has_learnt;
}

/* Null if they do not settle soon. */
static const struct residue *find_residues(struct draft *draft, const struct register_use *uses)
{
    struct residue *residues = ARENA_NEW(&draft->compiler->scratch, struct residue, draft->registers.count);
    for (size_t id = 0; id < draft->registers.count; id++)
        residues[id].bits = uses[id].writes ? UNWRITTEN : 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool has_learnt = false;
        for (const struct op *op = routine_ops(draft); op < routine_ops(draft) + routine_length(draft); op++)
            has_learnt |= learn_from(draft, op, residues);
        /* What is left is made only from itself, and so from what it held before its first write. */
        for (size_t id = 0, has_settled = !has_learnt; has_settled && id < draft->registers.count; id++)
            if (residues[id].bits == UNWRITTEN) {
                residues[id].bits = 0;
                has_learnt = true;
            }
        if (!has_learnt)
            return residues;
    }
    return NULL;
}

struct load {
    uint64_t base; /* its register, and the operation that last wrote that */
    int64_t offset;
    uint32_t index, first_free; /* its own, and the first operation since which nothing has named its result */
};

struct widener {
    struct draft *draft;
    const struct residue *residues;
    LIST(struct load) loads; /* since the last operation that might write shared memory */
};

static int by_address(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    if (a->base != b->base)
        return a->base < b->base ? -1 : 1;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (a->index > b->index) - (a->index < b->index);
}

/* Returns how many loads, from the first on, it has joined. */
static size_t join(struct widener *widener, const struct load *loads, size_t left, unsigned bytes)
{
    struct op *ops = routine_ops(widener->draft), *lowest = &ops[loads->index];
    unsigned each = op_access_bytes(lowest), count = bytes / each;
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
        ops[loads[i].index].run = NULL;
    const char *opcode = each == 8 ? "ld.shared.v2.b64" : count == 2 ? "ld.shared.v2.b32" : "ld.shared.v4.b32";
    recast(widener->draft, &ops[first], opcode, count, results, 1, ops[first].in);
    ops[first].offset = loads->offset;
    return count;
}

static void join_all(struct widener *widener)
{
    if (widener->loads.count)
        qsort(widener->loads.items, widener->loads.count, sizeof(struct load), by_address);
    for (size_t i = 0, count = widener->loads.count; i < count;)
        i += join(widener, &widener->loads.items[i], count - i, VECTOR_BYTES)
                 ?: join(widener, &widener->loads.items[i], count - i, VECTOR_BYTES / 2) ?: 1;
    widener->loads.count = 0;
}

static bool is_candidate(const struct op *op)
{
    return op->timing == TIMING_LOAD && op->space == SPACE_SHARED && is_plain_access(op) && op->guard == GUARD_NONE &&
           op->out_count == 1 && op->out[0].slots <= 2 && op_access_bytes(op) == 4U * op->out[0].slots;
}

static bool spares_shared_memory(const struct op *op)
{
    return is_pure(op) || op->timing == TIMING_TENSOR ||
           (is_plain_access(op) && (op->timing == TIMING_LOAD || op->space == SPACE_GLOBAL));
}

void widen_shared_loads(struct draft *draft)
{
    struct arena *arena = &draft->compiler->scratch;
    struct op *ops = routine_ops(draft);
    size_t candidates = 0;
    for (uint32_t i = 0; i < routine_length(draft); i++)
        candidates += is_candidate(&ops[i]);
    struct widener widener = {draft, candidates > 1 ? find_residues(draft, count_uses(draft)) : NULL};
    if (!widener.residues)
        return;
    const uint32_t *entries = count_entries(draft);
    uint32_t *after_write = ARENA_NEW(arena, uint32_t, draft->registers.count);
    uint32_t *after_use = ARENA_NEW(arena, uint32_t, draft->registers.count);
    for (uint32_t i = 0; i < routine_length(draft); i++) {
        const struct op *op = &ops[i];
        if (starts_block(ops, entries, i) || !spares_shared_memory(op))
            join_all(&widener);
        if (is_candidate(op) && !starts_block(ops, entries, i + 1)) {
            uint64_t version = op->in[0].file == FILE_FRAME ? after_write[op->in[0].index] : UINT32_MAX;
            *LIST_PUSH(arena, &widener.loads) =
                (struct load){version << 32 | op->in[0].index, op->offset, i, after_use[op->out[0].index]};
        }
        for (const struct operand *operand = op->out; operand < op->in + op_read_count(op); operand++)
            if (operand->file == FILE_FRAME)
                after_use[operand->index] = i + 1;
        for (unsigned out = 0; out < op->out_count; out++)
            after_write[op->out[out].index] = i + 1;
    }
    remove_dropped_ops(draft);
}
