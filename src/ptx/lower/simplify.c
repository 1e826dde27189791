/* Numbers the values of each block, so that a constant, a copy or a repeated result needs no work. A value is a base
 * and a constant offset, and sums and multiples keep the two apart, so addresses that differ by a constant come to
 * share a register. What is then unused goes. */
#include "ptx/lower/lower.h"

enum { CONSTANT_BASE, DYNAMIC_SHARED_BASE, FIRST_BASE };

struct value {
    uint64_t base, offset;
};

/* What makes a base. It is compared as bytes. */
struct recipe {
    uint64_t block, kind, types;
    const void *detail;
    uint64_t modifiers[COUNT_OF(((struct op *)NULL)->modifiers)];
    struct value inputs[MAX_EVALUATED_INPUTS];
};

enum { RECIPE_SUM = 1, RECIPE_MULTIPLE };

struct holder {
    uint32_t id; /* a virtual register, which may have been overwritten since */
    uint64_t offset;
};

struct numbering {
    struct draft *draft;
    const struct register_use *uses;
    struct {
        struct value value;
        uint32_t block; /* in which it holds that, counted from 1; EVERY_BLOCK for a constant */
    } * registers;
    LIST(struct holder) holders; /* by base */
    struct text_map recipes;
    uint32_t block;
};

#define EVERY_BLOCK UINT32_MAX

static struct value new_base(struct numbering *numbering, uint32_t id)
{
    *LIST_PUSH(&numbering->draft->compiler->scratch, &numbering->holders) = (struct holder){id};
    return (struct value){numbering->holders.count - 1};
}

static uint64_t base_from(struct numbering *numbering, struct recipe recipe)
{
    struct arena *arena = &numbering->draft->compiler->scratch;
    recipe.block = numbering->block;
    uint64_t *base = text_map_find(&numbering->recipes, (struct text){(const char *)&recipe, sizeof recipe});
    if (!base) {
        base = arena_copy(arena, &(uint64_t){new_base(numbering, 0).base}, sizeof *base);
        struct text key = {arena_copy(arena, &recipe, sizeof recipe), sizeof recipe};
        text_map_put(&numbering->recipes, arena, key, base);
    }
    return *base;
}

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

static struct value value_of(struct numbering *numbering, struct operand operand)
{
    uint64_t bits = 0;
    if (constant_of(numbering->draft->compiler, operand, &bits))
        return (struct value){CONSTANT_BASE, bits};
    if (operand.file == FILE_CONSTANTS && operand.slots == 1)
        return (struct value){DYNAMIC_SHARED_BASE};
    if (operand.file == FILE_CONSTANTS || !is_whole(numbering, operand))
        return new_base(numbering, 0);
    if (!is_known(numbering, operand.index))
        assign(numbering, operand.index, new_base(numbering, operand.index));
    return numbering->registers[operand.index].value;
}

/* Null unless a register still holds the base. */
static const struct holder *holder_of(const struct numbering *numbering, uint64_t base)
{
    const struct holder *holder = &numbering->holders.items[base];
    const struct value *held = &numbering->registers[holder->id].value;
    bool holds = holder->id && is_known(numbering, holder->id) && held->base == base && held->offset == holder->offset;
    return holds ? holder : NULL;
}

static struct value sum(struct numbering *numbering, struct value a, struct value b)
{
    if (a.base == CONSTANT_BASE || b.base == CONSTANT_BASE)
        return (struct value){a.base + b.base, a.offset + b.offset};
    struct recipe recipe = {.kind = RECIPE_SUM, .inputs = {{MIN(a.base, b.base)}, {MAX(a.base, b.base)}}};
    return (struct value){base_from(numbering, recipe), a.offset + b.offset};
}

static struct value multiple(struct numbering *numbering, struct value a, uint64_t factor)
{
    struct recipe recipe = {.kind = RECIPE_MULTIPLE, .inputs = {{a.base, factor}}};
    return (struct value){a.base == CONSTANT_BASE ? a.base : base_from(numbering, recipe), a.offset * factor};
}

static bool combine_linearly(struct numbering *numbering, const struct op *op, const struct value *in,
                             struct value *result)
{
    if (!is_plain_integer(op) || op->in_count < 2)
        return false;
    bool by_constant = in[1].base == CONSTANT_BASE, scales = by_constant && op_has(op, MOD_lo);
    if (is_named(op, "add"))
        *result = sum(numbering, in[0], in[1]);
    else if (by_constant && is_named(op, "sub"))
        *result = (struct value){in[0].base, in[0].offset - in[1].offset};
    else if (by_constant && is_named(op, "shl") && in[1].offset < type_bits(op->type))
        *result = multiple(numbering, in[0], bit_at(in[1].offset));
    else if (scales && is_named(op, "mul"))
        *result = multiple(numbering, in[0], in[1].offset);
    else if (scales && is_named(op, "mad"))
        *result = sum(numbering, multiple(numbering, in[0], in[1].offset), in[2]);
    else
        return false;
    result->offset &= low_bits(type_bits(op->type));
    return true;
}

static struct value result_of(struct numbering *numbering, const struct op *op)
{
    struct recipe recipe = {.kind = (uintptr_t)op->form, .detail = op->detail};
    uint64_t constants[MAX_EVALUATED_INPUTS] = {0};
    bool is_constant = true;
    for (unsigned i = 0; i < op->in_count; i++) {
        recipe.inputs[i] = value_of(numbering, op->in[i]);
        constants[i] = recipe.inputs[i].offset;
        is_constant &= recipe.inputs[i].base == CONSTANT_BASE;
    }
    struct value result;
    if (is_copy(op))
        return recipe.inputs[0];
    if (is_constant && can_evaluate(op))
        return (struct value){CONSTANT_BASE, evaluate_op(op, constants)};
    if (combine_linearly(numbering, op, recipe.inputs, &result))
        return result;
    uint8_t kinds[] = {op->type,  op->last_type,    op->middle_types[0], op->middle_types[1], op->reaches_cluster,
                       op->space, op->out[0].slots, op->in_count};
    memcpy(&recipe.types, kinds, sizeof kinds);
    memcpy(recipe.modifiers, op->modifiers, sizeof op->modifiers);
    return (struct value){base_from(numbering, recipe)};
}

static void forward_operand(struct numbering *numbering, struct operand *operand)
{
    if (operand->file != FILE_FRAME || !is_whole(numbering, *operand))
        return;
    struct value value = value_of(numbering, *operand);
    const struct holder *holder = holder_of(numbering, value.base);
    if (value.base == CONSTANT_BASE)
        *operand = constant_operand(numbering->draft->compiler, value.offset, operand->slots);
    else if (holder && holder->offset == value.offset)
        operand->index = holder->id;
}

/* A 32-bit address wraps only in a space that has 32-bit addresses. */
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
        *address = constant_operand(numbering->draft->compiler, 0, 2);
    }
    if (!holder)
        return;
    uint64_t distance = value.offset - holder->offset;
    op->offset += address->slots == 1 ? (int32_t)distance : (int64_t)distance;
    address->index = holder->id;
}

/* Computes a result from a constant, or from the register that holds its base. */
static void shorten(struct numbering *numbering, struct op *op, struct value result)
{
    struct compiler *compiler = numbering->draft->compiler;
    const struct holder *holder = holder_of(numbering, result.base);
    uint8_t slots = op->out[0].slots;
    if (is_copy(op) || (!holder && result.base != CONSTANT_BASE))
        return;
    uint64_t distance = (result.offset - (holder ? holder->offset : 0)) & low_bits(UINT64_C(32) * slots);
    struct operand in[] = {{holder ? holder->id : 0, FILE_FRAME, slots}, constant_operand(compiler, distance, slots)};
    if (holder && distance)
        recast(numbering->draft, op, slots == 2 ? "add.s64" : "add.s32", 1, op->out, 2, in);
    else
        recast(numbering->draft, op, slots == 2 ? "mov.b64" : "mov.b32", 1, op->out, 1, &in[!holder]);
}

static void number_op(struct numbering *numbering, struct op *op)
{
    bool is_access = is_plain_access(op);
    if (is_access)
        forward_address(numbering, op);
    for (unsigned i = is_access; i < op->in_count && (is_access || is_pure(op)); i++)
        forward_operand(numbering, &op->in[i]);
    if (!is_pure(op) || op->guard != GUARD_NONE || op->out_count != 1 || !is_whole(numbering, op->out[0]) ||
        op->in_count > MAX_EVALUATED_INPUTS) {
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
        numbering->holders.items[result.base] = (struct holder){id, result.offset};
}

void drop_dead_ops(struct draft *draft)
{
    const uint32_t *entries = count_entries(draft);
    struct op *ops = routine_ops(draft);
    struct register_use *uses = count_uses(draft);
    for (uint32_t i = routine_length(draft) - 1; i-- > 0;) {
        bool is_dead = is_pure(&ops[i]);
        for (unsigned out = 0; out < ops[i].out_count; out++)
            is_dead &= !uses[ops[i].out[out].index].reads;
        if (!is_dead)
            continue;
        for (const struct operand *in = ops[i].in; in < ops[i].in + op_read_count(&ops[i]); in++)
            if (in->file == FILE_FRAME)
                uses[in->index].reads--;
        if (starts_block(ops, entries, i + 1))
            recast(draft, &ops[i], "pmevent", 0, NULL, 0, NULL);
        else
            ops[i].run = NULL;
    }
    remove_dropped_ops(draft);
}

void simplify(struct draft *draft)
{
    struct numbering numbering = {draft, count_uses(draft)};
    numbering.registers = arena_array(&draft->compiler->scratch, draft->registers.count, sizeof *numbering.registers);
    while (numbering.holders.count < FIRST_BASE)
        new_base(&numbering, 0);
    const uint32_t *entries = count_entries(draft);
    struct op *ops = routine_ops(draft);
    for (uint32_t i = 0; i < routine_length(draft); i++) {
        if (starts_block(ops, entries, i)) {
            numbering.block++;
            numbering.holders.items[DYNAMIC_SHARED_BASE].id = 0;
        }
        number_op(&numbering, &ops[i]);
    }
    drop_dead_ops(draft);
}
