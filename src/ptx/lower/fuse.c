/* Fuses a mul and the adds or subs that use it into fma, which rounds once. This is the one pass that changes values,
 * so it follows ptxas. These rules are read off the listings of ptxas 13.0, for sm_75 to sm_90:
 *
 *   - Neither instruction names a rounding, both agree on .ftz, and the mul has no .sat and no guard.
 *   - Every use of the product is such a sum. One other use stops them all. Between them there may be copies,
 *     negations, products with 1 or -1, and a pack and an unpack that undo each other.
 *   - The sums are in the mul's own stretch of straight code, unless a factor is a constant or a kernel's parameter.
 *   - Products with one use go first, and then the others, in the order of their sums. A sum of two products takes
 *     the one with fewer uses, or else its first. For the other product, that is a use that is no longer a sum. */
#include "ir/float_format.h"
#include "ptx/lower/steps.h"

#include <stdio.h>

/* The result of one mul. */
struct product {
    const struct op *mul;
    uint32_t stretch;          /* of the mul */
    uint32_t sums;             /* that use it */
    bool has_other_use;        /* so it must be rounded, and no further sum takes it */
    bool reaches_far;          /* it may be fused in any stretch */
    bool is_fused;             /* into at least one sum */
    struct operand factors[2]; /* once it is fused: copies, which nothing overwrites */
};

/* How much of a product a register holds. */
enum part { PART_WHOLE, PART_LOW_HALF, PART_HIGH_HALF };

/* What a register or an operand holds: a product, its negation, or with a null `product` anything else. */
struct product_value {
    struct product *product;
    bool is_negated;
    enum part part;
    const struct product_value *packed; /* in place of `product`: the two values that a mov has packed into it */
};

struct register_state {
    struct product_value value;
    uint32_t stretch;          /* of its latest write */
    bool is_read_before_write; /* in some stretch, so its value can come from another */
    bool is_banked;            /* it lies in the constant bank or in the instruction */
    bool is_literal;           /* it is banked, and the compiler knows its value */
    uint64_t literal_bits;     /* where it is a literal */
};

/* An add or a sub of which at least one term is a product. */
struct sum {
    uint32_t index; /* of its operation */
    struct product_value terms[2];
    int fused_term; /* or NOT_FUSED */
};

enum { NOT_FUSED = -1 };

struct fuser {
    struct draft *draft;
    const struct op *ops;
    const struct register_use *uses;
    struct register_state *registers;
    uint32_t *order;             /* of the operations, such that each stretch is together */
    uint32_t *stretches;         /* by operation, counted from 1 */
    struct product **product_at; /* by operation */
    LIST(struct sum) sums;
};

/* Whether an operation is floating-point arithmetic that names no rounding. */
static bool may_fuse(const struct op *op)
{
    return op->timing == TIMING_FLOAT && !op_has(op, MOD_rn) && !op_has(op, MOD_rz) && !op_has(op, MOD_rm) &&
           !op_has(op, MOD_rp);
}

static bool is_fusible_mul(const struct op *op)
{
    return may_fuse(op) && op->opcode == OP_multiply && !op_has(op, MOD_sat) && op->guard == GUARD_NONE;
}

static bool is_fusible_sum(const struct op *op)
{
    return may_fuse(op) && (op->opcode == OP_add || op->opcode == OP_subtract);
}

/* Stretches: ptxas's runs of straight code, which are not quite the flow graph's blocks */

/* Whether ptxas expands a division or a root into code that has branches at first. Only an unsigned division of 32
 * bits has none. */
static bool expands_with_branches(const struct op *op)
{
    bool divides_integers = op->opcode == OP_divide || op->opcode == OP_remainder;
    return op->timing == TIMING_FLOAT_DIVIDE ||
           (op->timing == TIMING_DIVIDE && divides_integers && op->type != TYPE_u32);
}

/* Whether an operation is a membar, or a fence that both releases and acquires. */
static bool is_memory_barrier(const struct op *op)
{
    bool is_one_way = op_has(op, MOD_acquire) || op_has(op, MOD_release);
    return op->timing == TIMING_FENCE && !is_one_way;
}

/* Whether ptxas ends a block at an operation. It sees a branch round a guarded access. */
static bool ends_stretch(const struct op *op)
{
    bool is_guarded_access = op->guard != GUARD_NONE && !op_is_pure(op);
    return op->flow != FLOW_NEXT || is_guarded_access || expands_with_branches(op) || is_memory_barrier(op);
}

/* The operation that comes after this one in its stretch, or 0. A jump that is the only way to its target joins them.
 */
static uint32_t next_in_stretch(const struct flow_graph *graph, uint32_t index)
{
    const struct op *op = &graph->ops[index];
    if (op->flow != FLOW_BRANCH || op->guard != GUARD_NONE)
        return ends_stretch(op) || flow_graph_starts_block(graph, index + 1) ? 0 : index + 1;
    bool is_only_way = graph->blocks[graph->block_of[op->target]].predecessors.count == 1;
    return is_only_way ? op->target : 0;
}

static void find_stretches(struct fuser *fuser)
{
    const struct flow_graph *graph = draft_flow_graph(fuser->draft);
    uint32_t count = 0;
    for (uint32_t first = 0; first < graph->op_count; first++)
        /* Operation 0 is the first to get a stretch, so the loop stops there. */
        for (uint32_t index = first; !fuser->stretches[index]; index = next_in_stretch(graph, index)) {
            fuser->stretches[index] = first + 1;
            fuser->order[count++] = index;
        }
}

/* Registers */

static bool is_banked(const struct fuser *fuser, struct operand operand)
{
    return operand.file == FILE_CONSTANTS || fuser->registers[operand.index].is_banked;
}

static bool is_literal(const struct fuser *fuser, struct operand operand)
{
    return operand.file == FILE_CONSTANTS || fuser->registers[operand.index].is_literal;
}

static uint64_t literal_bits(const struct fuser *fuser, struct operand operand)
{
    uint64_t bits = 0;
    if (operand.file == FILE_FRAME)
        return fuser->registers[operand.index].literal_bits;
    return constant_of(fuser->draft->builder, operand, &bits) ? bits : 0;
}

/* Whether ptxas works an operation out itself. It does no arithmetic on floats of 16 bits. */
static bool folds_to_literal(const struct fuser *fuser, const struct op *op)
{
    for (unsigned i = 0; i < op->in_count; i++)
        if (!is_literal(fuser, op->in[i]))
            return false;
    if (op_can_evaluate(op))
        return true;
    if (op->out_count != 1 || op->out[0].slots > 2)
        return false;
    bool is_arithmetic =
        op->opcode == OP_add || op->opcode == OP_subtract || op->opcode == OP_multiply || op->opcode == OP_negate;
    return op_is_copy(op) || op->opcode == OP_convert ||
           (is_arithmetic && (op->type == TYPE_f32 || op->type == TYPE_f64));
}

/* The literal that an operation gives. It only shows which factors are 1 or -1, so the floating-point modes of this
 * thread do not matter. */
static uint64_t folded_bits(const struct fuser *fuser, const struct op *op)
{
    uint64_t inputs[MAX_EVALUATED_INPUTS] = {0};
    for (unsigned i = 0; i < op->in_count; i++)
        inputs[i] = literal_bits(fuser, op->in[i]);
    return op_is_copy(op) ? inputs[0] : evaluate_once(op, inputs);
}

/* Notes which of an operation's results are banked or literal. */
static void survey_results(struct fuser *fuser, const struct op *op, uint32_t stretch)
{
    bool reads_bank =
        (op_is_copy(op) || (op->opcode == OP_load && op_reads_constant_bank(op))) && is_banked(fuser, op->in[0]);
    bool folds = folds_to_literal(fuser, op);
    for (const struct operand *out = op->out; out < op->out + op->out_count; out++) {
        struct register_state *state = &fuser->registers[out->index];
        state->stretch = stretch;
        state->is_banked = (reads_bank || folds) && fuser->uses[out->index].writes == 1;
        state->is_literal = state->is_banked && folds;
        state->literal_bits = state->is_literal ? folded_bits(fuser, op) : 0;
    }
}

/* Finds the registers that hold constants, and those whose values pass between stretches. */
static void survey_registers(struct fuser *fuser)
{
    for (uint32_t place = 0; place < draft_length(fuser->draft); place++) {
        const struct op *op = &fuser->ops[fuser->order[place]];
        uint32_t stretch = fuser->stretches[fuser->order[place]];
        for (const struct operand *in = op->in; in < op->in + op->in_count; in++)
            if (in->file == FILE_FRAME && fuser->registers[in->index].stretch != stretch)
                fuser->registers[in->index].is_read_before_write = true;
        if (op->guard == GUARD_NONE)
            survey_results(fuser, op, stretch);
    }
}

/* Uses */

static bool holds_product(struct product_value value)
{
    return value.product || value.packed;
}

/* Notes that the products in a value are used by something that is no sum, and so must be rounded. */
static void note_other_use(struct product_value value)
{
    if (value.product)
        value.product->has_other_use = true;
    if (!value.packed)
        return;
    note_other_use(value.packed[0]);
    note_other_use(value.packed[1]);
}

/* What an operand holds when a stretch reads it. Only a register with one write is known to hold the same value in
 * other stretches. */
static struct product_value value_in(const struct fuser *fuser, struct operand operand, uint32_t stretch)
{
    if (operand.file != FILE_FRAME)
        return (struct product_value){0};
    const struct register_state *state = &fuser->registers[operand.index];
    bool is_certain = state->stretch == stretch || fuser->uses[operand.index].writes == 1;
    return is_certain ? state->value : (struct product_value){0};
}

/* The product of the mul at an index, or null where ptxas works out the rounded product itself. */
static struct product *new_product(struct fuser *fuser, uint32_t index)
{
    const struct op *mul = &fuser->ops[index];
    if (folds_to_literal(fuser, mul))
        return NULL;
    struct product product = {.mul = mul,
                              .stretch = fuser->stretches[index],
                              .reaches_far = is_banked(fuser, mul->in[0]) || is_banked(fuser, mul->in[1])};
    fuser->product_at[index] = arena_copy(fuser->draft->scratch, &product, sizeof product);
    return fuser->product_at[index];
}

/* What arithmetic finds in an operand: a whole product, or else nothing that it could fuse. */
static struct product_value whole_value(struct product_value value)
{
    if (!value.packed && value.part == PART_WHOLE)
        return value;
    note_other_use(value);
    return (struct product_value){0};
}

/* Notes the add or sub at an index as a use of the products that it reads. */
static void add_sum(struct fuser *fuser, uint32_t index)
{
    const struct op *op = &fuser->ops[index];
    uint32_t stretch = fuser->stretches[index];
    struct sum sum = {.index = index, .fused_term = NOT_FUSED};
    for (size_t i = 0; i < COUNT_OF(sum.terms); i++)
        sum.terms[i] = whole_value(value_in(fuser, op->in[i], stretch));
    if (op->opcode == OP_subtract)
        sum.terms[1].is_negated = !sum.terms[1].is_negated;
    for (size_t i = 0; i < COUNT_OF(sum.terms); i++) {
        struct product *product = sum.terms[i].product;
        if (!product)
            continue;
        bool agrees = product->mul->type == op->type && op_has(product->mul, MOD_ftz) == op_has(op, MOD_ftz);
        bool is_in_reach = product->stretch == stretch || product->reaches_far;
        product->has_other_use |= !agrees || !is_in_reach || product == sum.terms[1 - i].product;
        product->sums++;
    }
    if (sum.terms[0].product || sum.terms[1].product)
        *LIST_PUSH(fuser->draft->scratch, &fuser->sums) = sum;
}

/* Whether a neg of a mul's product can become a sign on fma's operand, where it costs nothing. */
static bool only_negates(const struct op *op, const struct op *mul)
{
    if (op->type != mul->type || op->type == TYPE_bf16x2)
        return false;
    return !op_has(op, MOD_ftz) || (op_has(mul, MOD_ftz) && op->type == TYPE_f32);
}

/* Whether all that a value holds was multiplied in this stretch. */
static bool is_from_stretch(struct product_value value, uint32_t stretch)
{
    if (value.packed)
        return is_from_stretch(value.packed[0], stretch) && is_from_stretch(value.packed[1], stretch);
    return !value.product || value.product->stretch == stretch;
}

/* What an operation may pass on from an input to its result. A copy in another stretch may be from an earlier iteration
 * of a loop than the factors are, so it is a use like any other. */
static struct product_value passed_on(const struct fuser *fuser, uint32_t index, unsigned input)
{
    const struct op *op = &fuser->ops[index];
    struct product_value value = value_in(fuser, op->in[input], fuser->stretches[index]);
    if (op->guard == GUARD_NONE && is_from_stretch(value, fuser->stretches[index]))
        return value;
    note_other_use(value);
    return (struct product_value){0};
}

static struct product_value follow_negation(const struct fuser *fuser, uint32_t index)
{
    struct product_value value = whole_value(passed_on(fuser, index, 0));
    if (value.product && only_negates(&fuser->ops[index], value.product->mul))
        return (struct product_value){.product = value.product, .is_negated = !value.is_negated};
    note_other_use(value);
    return (struct product_value){0};
}

/* 1 or -1 if a mul's factor is that literal; else 0. ptxas does not look into a pair. */
static int unit_sign(const struct fuser *fuser, const struct op *mul, unsigned input)
{
    if (type_elements(mul->type) > 1 || !is_literal(fuser, mul->in[input]))
        return 0;
    double value = float_decode(mul->type, literal_bits(fuser, mul->in[input]) & low_bits(type_bits(mul->type)));
    return (value == 1) - (value == -1);
}

/* Whether an operation is a mul by 1 or -1, which ptxas takes for a copy or a negation. */
static bool multiplies_by_unit(const struct fuser *fuser, const struct op *op)
{
    bool is_float_mul = op->timing == TIMING_FLOAT && op->opcode == OP_multiply;
    return is_float_mul && !op_has(op, MOD_sat) && (unit_sign(fuser, op, 0) || unit_sign(fuser, op, 1));
}

static struct product_value follow_unit_mul(const struct fuser *fuser, uint32_t index)
{
    const struct op *op = &fuser->ops[index];
    unsigned unit = unit_sign(fuser, op, 1) ? 1 : 0;
    struct product_value value = whole_value(passed_on(fuser, index, 1 - unit));
    const struct op *mul = value.product ? value.product->mul : NULL;
    if (!mul || mul->type != op->type || op_has(mul, MOD_ftz) != op_has(op, MOD_ftz)) {
        note_other_use(value);
        return (struct product_value){0};
    }
    value.is_negated ^= unit_sign(fuser, op, unit) < 0;
    return value;
}

/* What the pack at an index gives. Two halves of one product make it whole again. */
static struct product_value follow_pack(const struct fuser *fuser, uint32_t index)
{
    struct product_value halves[] = {passed_on(fuser, index, 0), passed_on(fuser, index, 1)};
    bool are_of_one_value = halves[0].product == halves[1].product && halves[0].is_negated == halves[1].is_negated;
    if (are_of_one_value && halves[0].part == PART_LOW_HALF && halves[1].part == PART_HIGH_HALF)
        return (struct product_value){.product = halves[0].product, .is_negated = halves[0].is_negated};
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        halves[i] = whole_value(halves[i]);
    if (!halves[0].product && !halves[1].product)
        return (struct product_value){0};
    return (struct product_value){.packed = arena_copy(fuser->draft->scratch, halves, sizeof halves)};
}

/* Whether an operation is a mov that splits a register into two halves. */
static bool is_unpack(const struct op *op)
{
    return op->opcode == OP_unpack && op->out_count == 2;
}

/* What the low (0) or the high (1) half of a value holds. */
static struct product_value half_of(struct product_value value, unsigned half)
{
    if (value.packed)
        return value.packed[half];
    value = whole_value(value);
    if (value.product)
        value.part = half ? PART_HIGH_HALF : PART_LOW_HALF;
    return value;
}

/* Notes what an operation does with the products that it reads, and gives what its results hold between them. */
static struct product_value follow_inputs(struct fuser *fuser, uint32_t index)
{
    const struct op *op = &fuser->ops[index];
    if (is_fusible_sum(op)) {
        add_sum(fuser, index);
        return (struct product_value){0};
    }
    if (op_is_copy(op) || is_unpack(op))
        return passed_on(fuser, index, 0);
    if (op->opcode == OP_pack && op->in_count == 2)
        return follow_pack(fuser, index);
    if (op->opcode == OP_negate)
        return follow_negation(fuser, index);
    if (multiplies_by_unit(fuser, op))
        return follow_unit_mul(fuser, index);
    for (unsigned i = 0; i < op->in_count; i++)
        note_other_use(value_in(fuser, op->in[i], fuser->stretches[index]));
    return (struct product_value){.product = is_fusible_mul(op) ? new_product(fuser, index) : NULL};
}

/* Notes what an operation's results hold. Reads in other stretches are seen only if the register has one write, and
 * they come after it. */
static void follow_outputs(struct fuser *fuser, uint32_t index, struct product_value result)
{
    const struct op *op = &fuser->ops[index];
    for (unsigned i = 0; i < op->out_count; i++) {
        struct register_state *state = &fuser->registers[op->out[i].index];
        if (op->guard != GUARD_NONE)
            note_other_use(value_in(fuser, op->out[i], fuser->stretches[index]));
        /* Its last value in an earlier stretch may have gone on to a read that is not followed. */
        if (state->is_read_before_write && state->stretch != fuser->stretches[index])
            note_other_use(state->value);
        state->value = is_unpack(op) ? half_of(result, i) : result;
        state->stretch = fuser->stretches[index];
    }
}

/* Follows every product to its uses, and lists the sums among those. */
static void find_sums(struct fuser *fuser)
{
    struct draft *draft = fuser->draft;
    uint32_t *reads_after_write = ARENA_NEW(draft->scratch, uint32_t, draft->registers.count);
    for (uint32_t place = 0; place < draft_length(draft); place++) {
        const struct op *op = &fuser->ops[fuser->order[place]];
        for (const struct operand *in = op->in; in < op->in + op->in_count; in++)
            if (in->file == FILE_FRAME && holds_product(fuser->registers[in->index].value))
                reads_after_write[in->index]++;
        follow_outputs(fuser, fuser->order[place], follow_inputs(fuser, fuser->order[place]));
    }
    for (size_t id = 0; id < draft->registers.count; id++) {
        bool is_followed = fuser->uses[id].writes == 1 && reads_after_write[id] == fuser->uses[id].reads;
        if (fuser->registers[id].is_read_before_write && !is_followed)
            note_other_use(fuser->registers[id].value);
    }
}

/* Choosing */

/* Picks the term that a sum fuses, if one has no more than `most_sums` uses and all of those are sums. */
static void choose_term(struct sum *sum, uint32_t most_sums)
{
    if (sum->fused_term != NOT_FUSED)
        return;
    for (int i = 0; i < (int)COUNT_OF(sum->terms); i++) {
        const struct product *product = sum->terms[i].product;
        if (!product || product->has_other_use || product->sums > most_sums)
            continue;
        sum->fused_term = i;
        most_sums = product->sums - 1;
    }
    if (sum->fused_term == NOT_FUSED)
        return;
    sum->terms[sum->fused_term].product->is_fused = true;
    note_other_use(sum->terms[1 - sum->fused_term]);
}

/* Rewriting. The mul and its copies stay, and go later if nothing reads them. */

/* Adds an operation that stands for no PTX of its own, on the line of `beside`. Gives its result. */
static struct operand add_helper(struct draft *draft, op_list *ops, const struct op *beside, const char *mnemonic,
                                 struct operand in)
{
    struct operand out = draft_new_register(draft, beside->type);
    struct op *op = LIST_PUSH(draft->scratch, ops);
    *op = op_beside(beside);
    recast(draft, op, mnemonic, 1, &out, 1, &in);
    return out;
}

/* A mnemonic of the operation's type. An operation keeps its mnemonic's text, so that lasts as long as the kernel. */
static const char *mnemonic_for(struct draft *draft, const char *words, const struct op *op)
{
    char mnemonic[32];
    int length = snprintf(mnemonic, sizeof mnemonic, "%s.%s", words, ptx_types[op->type].name);
    return arena_string(&draft->builder->kernel->arena, mnemonic, (size_t)length);
}

/* Copies the factors of a product, which may be overwritten before its sums read them. */
static void keep_factors(struct draft *draft, op_list *ops, struct product *product)
{
    for (size_t i = 0; i < COUNT_OF(product->factors); i++) {
        struct operand factor = product->mul->in[i];
        const char *move = factor.slots == 2 ? "mov.b64" : "mov.b32";
        product->factors[i] = factor.file == FILE_FRAME ? add_helper(draft, ops, product->mul, move, factor) : factor;
    }
}

static struct operand negated(struct draft *draft, op_list *ops, const struct op *sum, struct operand value)
{
    uint64_t bits = 0;
    uint64_t sign = bit_at(type_bits(sum->type) - 1);
    if (type_elements(sum->type) == 1 && constant_of(draft->builder, value, &bits))
        return constant_operand(draft->builder, bits ^ sign, value.slots);
    return add_helper(draft, ops, sum, mnemonic_for(draft, "neg", sum), value);
}

static const char *fma_words(const struct op *sum)
{
    if (op_has(sum, MOD_sat))
        return op_has(sum, MOD_ftz) ? "fma.rn.ftz.sat" : "fma.rn.sat";
    return op_has(sum, MOD_ftz) ? "fma.rn.ftz" : "fma.rn";
}

static void add_fma(struct draft *draft, op_list *ops, const struct op *op, const struct sum *sum)
{
    struct product_value term = sum->terms[sum->fused_term];
    struct operand in[] = {term.product->factors[0], term.product->factors[1], op->in[1 - sum->fused_term]};
    if (term.is_negated)
        in[1] = negated(draft, ops, op, in[1]);
    if (sum->fused_term == 0 && op->opcode == OP_subtract)
        in[2] = negated(draft, ops, op, in[2]);
    struct op *fma = LIST_PUSH(draft->scratch, ops);
    *fma = *op;
    recast(draft, fma, mnemonic_for(draft, fma_words(op), op), 1, op->out, COUNT_OF(in), in);
    fma->guard = op->guard;
    fma->in[fma->in_count] = op->in[op->in_count];
}

static void rewrite(struct fuser *fuser)
{
    struct draft *draft = fuser->draft;
    struct arena *arena = draft->scratch;
    uint32_t length = draft_length(draft);
    const struct sum **fused_at = ARENA_NEW(arena, const struct sum *, length);
    FOR_EACH_ITEM(sum, &fuser->sums)
        fused_at[sum->index] = sum->fused_term == NOT_FUSED ? NULL : sum;
    /* A sum may stand before its mul in the text, so the copies of all factors are made first. */
    op_list *copies = ARENA_NEW(arena, op_list, length);
    for (uint32_t i = 0; i < length; i++)
        if (fuser->product_at[i] && fuser->product_at[i]->is_fused)
            keep_factors(draft, &copies[i], fuser->product_at[i]);
    uint32_t *places = ARENA_NEW(arena, uint32_t, length);
    op_list ops = {0};
    for (uint32_t i = 0; i < length; i++) {
        places[i] = (uint32_t)ops.count;
        FOR_EACH_ITEM(copy, &copies[i])
            *LIST_PUSH(arena, &ops) = *copy;
        if (fused_at[i])
            add_fma(draft, &ops, &fuser->ops[i], fused_at[i]);
        else
            *LIST_PUSH(arena, &ops) = fuser->ops[i];
    }
    draft->ops = ops;
    draft_renumber_targets(draft, places);
}

static bool has_fusible_mul(const struct draft *draft)
{
    bool has_mul = false, has_sum = false;
    FOR_EACH_ITEM(op, &draft->ops) {
        has_mul |= is_fusible_mul(op);
        has_sum |= is_fusible_sum(op);
    }
    return has_mul && has_sum;
}

void fuse_products(struct draft *draft)
{
    if (!has_fusible_mul(draft))
        return;
    /* A use that is dead stops nothing. */
    drop_dead_ops(draft);
    struct arena *arena = draft->scratch;
    uint32_t length = draft_length(draft);
    struct fuser fuser = {.draft = draft,
                          .ops = draft->ops.items,
                          .uses = draft_count_uses(draft),
                          .registers = ARENA_NEW(arena, struct register_state, draft->registers.count),
                          .order = ARENA_NEW(arena, uint32_t, length),
                          .stretches = ARENA_NEW(arena, uint32_t, length),
                          .product_at = ARENA_NEW(arena, struct product *, length)};
    find_stretches(&fuser);
    survey_registers(&fuser);
    find_sums(&fuser);
    /* Products with one use go first. */
    FOR_EACH_ITEM(sum, &fuser.sums)
        choose_term(sum, 1);
    FOR_EACH_ITEM(sum, &fuser.sums)
        choose_term(sum, UINT32_MAX);
    if (fuser.sums.count)
        rewrite(&fuser);
}
