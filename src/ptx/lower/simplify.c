/* Numbers the values of each block, so that a constant, a copy or a repeated result needs no work. A value is a base
 * and a constant offset, and sums and multiples keep the two apart, so addresses that differ by a constant come to
 * share a register. What is then unused goes. */
#include "ptx/lower/steps.h"

/* The bases that are the same in every block. A constant is its offset from CONSTANT_BASE. */
enum { CONSTANT_BASE, DYNAMIC_SHARED_BASE, FIRST_BASE };

/* Some unknown number, which has a number of its own for a name, plus a constant. */
struct value {
    uint64_t base, offset;
};

enum recipe_kind { RECIPE_OPERATION, RECIPE_SUM, RECIPE_MULTIPLE };

/* What makes a base: equal recipes give the same one. It is compared as bytes, so it has no padding. */
struct recipe {
    uint32_t block;
    uint8_t kind, opcode, space, reaches_cluster;
    uint8_t types[4];
    uint16_t result_slots, input_count;
    const void *detail;
    uint64_t modifiers[COUNT_OF(((struct op *)NULL)->modifiers)];
    struct value inputs[MAX_EVALUATED_INPUTS];
};

/* The register that held a base plus an offset. */
struct holder {
    uint32_t id; /* a virtual register, which may have been overwritten since; or 0 */
    uint64_t offset;
};

/* In place of a block's number, for a register that only ever holds one constant. */
#define EVERY_BLOCK UINT32_MAX

struct register_value {
    struct value value;
    uint32_t block; /* in which the register holds that value, counted from 1 */
};

struct numbering {
    struct draft *draft;
    const struct register_use *uses;
    struct register_value *registers; /* by virtual register */
    LIST(struct holder) holders;      /* by base */
    struct text_map recipes;          /* to their bases */
    uint32_t block;                   /* the one in hand, counted from 1 */
};

/* A value about which nothing is known, but that register `id` holds it, unless that is 0. */
static struct value new_base(struct numbering *numbering, uint32_t id)
{
    *LIST_PUSH(numbering->draft->scratch, &numbering->holders) = (struct holder){.id = id};
    return (struct value){.base = numbering->holders.count - 1};
}

/* The base that a recipe makes in this block. */
static uint64_t base_from(struct numbering *numbering, struct recipe recipe)
{
    struct arena *arena = numbering->draft->scratch;
    recipe.block = numbering->block;
    uint64_t *base = text_map_find(&numbering->recipes, (struct text){(const char *)&recipe, sizeof recipe});
    if (base)
        return *base;
    base = ARENA_NEW(arena, uint64_t, 1);
    *base = new_base(numbering, 0).base;
    struct text key = {arena_copy(arena, &recipe, sizeof recipe), sizeof recipe};
    text_map_put(&numbering->recipes, arena, key, base);
    return *base;
}

/* Whether an operand in the frame is all of a register that can be numbered. */
static bool is_whole(const struct numbering *numbering, struct operand operand)
{
    return operand.index >= LINKAGE_SLOTS && operand.slots <= 2 &&
           operand.slots == numbering->draft->registers.items[operand.index].slots;
}

static bool is_known(const struct numbering *numbering, uint32_t id)
{
    return numbering->registers[id].block >= numbering->block;
}

static void assign(struct numbering *numbering, uint32_t id, struct value value)
{
    numbering->registers[id].value = value;
    numbering->registers[id].block = numbering->block;
}

/* The value of an input. A register that this block has not named yet gets a new base. */
static struct value value_of(struct numbering *numbering, struct operand operand)
{
    uint64_t bits = 0;
    if (constant_of(numbering->draft->builder, operand, &bits))
        return (struct value){.base = CONSTANT_BASE, .offset = bits};
    if (operand.file == FILE_CONSTANTS && operand.slots == 1)
        return (struct value){.base = DYNAMIC_SHARED_BASE};
    if (operand.file == FILE_CONSTANTS || !is_whole(numbering, operand))
        return new_base(numbering, 0);
    if (!is_known(numbering, operand.index))
        assign(numbering, operand.index, new_base(numbering, operand.index));
    return numbering->registers[operand.index].value;
}

/* The register that still holds a base, or null. */
static const struct holder *holder_of(const struct numbering *numbering, uint64_t base)
{
    const struct holder *holder = &numbering->holders.items[base];
    const struct value *held = &numbering->registers[holder->id].value;
    bool holds = holder->id && is_known(numbering, holder->id) && held->base == base && held->offset == holder->offset;
    return holds ? holder : NULL;
}

static struct value sum(struct numbering *numbering, struct value a, struct value b)
{
    uint64_t offset = a.offset + b.offset;
    if (a.base == CONSTANT_BASE)
        return (struct value){.base = b.base, .offset = offset};
    if (b.base == CONSTANT_BASE)
        return (struct value){.base = a.base, .offset = offset};
    struct recipe recipe = {.kind = RECIPE_SUM,
                            .inputs = {{.base = MIN(a.base, b.base)}, {.base = MAX(a.base, b.base)}}};
    return (struct value){.base = base_from(numbering, recipe), .offset = offset};
}

static struct value multiple(struct numbering *numbering, struct value a, uint64_t factor)
{
    struct recipe recipe = {.kind = RECIPE_MULTIPLE, .inputs = {{.base = a.base}, {.offset = factor}}};
    uint64_t base = a.base == CONSTANT_BASE ? CONSTANT_BASE : base_from(numbering, recipe);
    return (struct value){.base = base, .offset = a.offset * factor};
}

/* Gives the result of a sum or of a multiple, with its offset apart from its base. False for any other operation. */
static bool combine_linearly(struct numbering *numbering, const struct op *op, const struct value *in,
                             struct value *result)
{
    if (!op_is_plain_integer(op) || op->in_count < 2)
        return false;
    bool by_constant = in[1].base == CONSTANT_BASE;
    bool scales = by_constant && op_has(op, MOD_lo);
    if (op->opcode == OP_add)
        *result = sum(numbering, in[0], in[1]);
    else if (op->opcode == OP_subtract && by_constant)
        *result = (struct value){.base = in[0].base, .offset = in[0].offset - in[1].offset};
    else if (op->opcode == OP_shift_left && by_constant && in[1].offset < type_bits(op->type))
        *result = multiple(numbering, in[0], bit_at(in[1].offset));
    else if (op->opcode == OP_multiply && scales)
        *result = multiple(numbering, in[0], in[1].offset);
    else if (op->opcode == OP_multiply_add && scales)
        *result = sum(numbering, multiple(numbering, in[0], in[1].offset), in[2]);
    else
        return false;
    result->offset &= low_bits(type_bits(op->type));
    return true;
}

static struct recipe recipe_of(struct numbering *numbering, const struct op *op)
{
    struct recipe recipe = {.kind = RECIPE_OPERATION,
                            .opcode = op->opcode,
                            .space = op->space,
                            .reaches_cluster = op->reaches_cluster,
                            .types = {op->type, op->middle_types[0], op->middle_types[1], op->last_type},
                            .result_slots = op->out[0].slots,
                            .input_count = op->in_count,
                            .detail = op->detail};
    memcpy(recipe.modifiers, op->modifiers, sizeof op->modifiers);
    for (unsigned i = 0; i < op->in_count; i++)
        recipe.inputs[i] = value_of(numbering, op->in[i]);
    return recipe;
}

/* The value that a pure operation with one result gives. */
static struct value result_of(struct numbering *numbering, const struct op *op)
{
    struct recipe recipe = recipe_of(numbering, op);
    if (op_is_copy(op))
        return recipe.inputs[0];
    uint64_t constants[MAX_EVALUATED_INPUTS] = {0};
    bool is_constant = true;
    for (unsigned i = 0; i < op->in_count; i++) {
        constants[i] = recipe.inputs[i].offset;
        is_constant &= recipe.inputs[i].base == CONSTANT_BASE;
    }
    if (is_constant && op_can_evaluate(op))
        return (struct value){.base = CONSTANT_BASE, .offset = evaluate_once(op, constants)};
    struct value result;
    bool is_linear = combine_linearly(numbering, op, recipe.inputs, &result);
    return is_linear ? result : (struct value){.base = base_from(numbering, recipe)};
}

/* Replaces an input by the constant that it holds, or by the first register that holds the same. */
static void forward_operand(struct numbering *numbering, struct operand *operand)
{
    if (operand->file != FILE_FRAME || !is_whole(numbering, *operand))
        return;
    struct value value = value_of(numbering, *operand);
    const struct holder *holder = holder_of(numbering, value.base);
    if (value.base == CONSTANT_BASE)
        *operand = constant_operand(numbering->draft->builder, value.offset, operand->slots);
    else if (holder && holder->offset == value.offset)
        operand->index = holder->id;
}

/* Moves the constant part of an access's address into its offset. A 32-bit address wraps only in a space that has
 * 32-bit addresses. */
static void forward_address(struct numbering *numbering, struct op *op)
{
    struct operand *address = &op->in[0];
    if (address->file != FILE_FRAME || !is_whole(numbering, *address) ||
        (address->slots == 1 && op->space != SPACE_SHARED))
        return;
    struct value value = value_of(numbering, *address);
    const struct holder *holder = holder_of(numbering, value.base);
    if (value.base == CONSTANT_BASE && op->space == SPACE_SHARED) {
        op->offset = (uint32_t)((uint64_t)op->offset + value.offset);
        *address = constant_operand(numbering->draft->builder, 0, 2);
    }
    if (!holder)
        return;
    uint64_t distance = value.offset - holder->offset;
    op->offset += address->slots == 1 ? (int32_t)distance : (int64_t)distance;
    address->index = holder->id;
}

/* Makes an operation compute its result from a constant, or from the register that holds the result's base. */
static void shorten(struct numbering *numbering, struct op *op, struct value result)
{
    struct draft *draft = numbering->draft;
    const struct holder *holder = holder_of(numbering, result.base);
    if (op_is_copy(op) || (!holder && result.base != CONSTANT_BASE))
        return;
    uint8_t slots = op->out[0].slots;
    const char *move = slots == 2 ? "mov.b64" : "mov.b32";
    uint64_t distance = (result.offset - (holder ? holder->offset : 0)) & low_bits(UINT64_C(32) * slots);
    struct operand constant = constant_operand(draft->builder, distance, slots);
    if (!holder) {
        recast(draft, op, move, 1, op->out, 1, &constant);
        return;
    }
    struct operand base = {.index = holder->id, .file = FILE_FRAME, .slots = slots};
    if (distance)
        recast(draft, op, slots == 2 ? "add.s64" : "add.s32", 1, op->out, 2, (struct operand[]){base, constant});
    else
        recast(draft, op, move, 1, op->out, 1, &base);
}

static void forward_inputs(struct numbering *numbering, struct op *op)
{
    bool is_access = op_is_plain_access(op);
    if (is_access)
        forward_address(numbering, op);
    else if (!op_is_pure(op))
        return;
    for (unsigned i = is_access ? 1 : 0; i < op->in_count; i++)
        forward_operand(numbering, &op->in[i]);
}

static bool can_number(const struct numbering *numbering, const struct op *op)
{
    return op_is_pure(op) && op->guard == GUARD_NONE && op->out_count == 1 && is_whole(numbering, op->out[0]) &&
           op->in_count <= MAX_EVALUATED_INPUTS;
}

static void number_op(struct numbering *numbering, struct op *op)
{
    forward_inputs(numbering, op);
    if (!can_number(numbering, op)) {
        for (unsigned i = 0; i < op->out_count; i++)
            numbering->registers[op->out[i].index].block = 0;
        return;
    }
    uint32_t id = op->out[0].index;
    struct value result = result_of(numbering, op);
    shorten(numbering, op, result);
    assign(numbering, id, result);
    if (result.base == CONSTANT_BASE && numbering->uses[id].writes == 1)
        numbering->registers[id].block = EVERY_BLOCK;
    else if (result.base != CONSTANT_BASE && !holder_of(numbering, result.base))
        numbering->holders.items[result.base] = (struct holder){.id = id, .offset = result.offset};
}

void drop_dead_ops(struct draft *draft)
{
    const struct flow_graph *graph = draft_flow_graph(draft);
    struct op *ops = draft->ops.items;
    struct register_use *uses = draft_count_uses(draft);
    for (uint32_t i = draft_length(draft) - 1; i-- > 0;) {
        bool is_dead = op_is_pure(&ops[i]);
        for (unsigned out = 0; out < ops[i].out_count; out++)
            is_dead &= !uses[ops[i].out[out].index].reads;
        if (!is_dead)
            continue;
        for (const struct operand *in = ops[i].in; in < ops[i].in + op_read_count(&ops[i]); in++)
            if (in->file == FILE_FRAME)
                uses[in->index].reads--;
        /* A block's last operation stays, to hold the count of those that go. */
        if (flow_graph_starts_block(graph, i + 1))
            recast(draft, &ops[i], "pmevent", 0, NULL, 0, NULL);
        else
            op_drop(&ops[i]);
    }
    draft_remove_dropped_ops(draft);
}

void simplify(struct draft *draft)
{
    struct numbering numbering = {.draft = draft,
                                  .uses = draft_count_uses(draft),
                                  .registers =
                                      ARENA_NEW(draft->scratch, struct register_value, draft->registers.count)};
    while (numbering.holders.count < FIRST_BASE)
        new_base(&numbering, 0);
    const struct flow_graph *graph = draft_flow_graph(draft);
    struct op *ops = draft->ops.items;
    for (uint32_t i = 0; i < draft_length(draft); i++) {
        if (flow_graph_starts_block(graph, i)) {
            numbering.block++;
            numbering.holders.items[DYNAMIC_SHARED_BASE].id = 0;
        }
        number_op(&numbering, &ops[i]);
    }
    drop_dead_ops(draft);
}
