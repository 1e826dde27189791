#include "jit/llvm/values.h"

#include "jit/llvm/builder.h"

static LLVMTypeRef slot_type(const struct emitter *e)
{
    return LLVMVectorType(e->i32, WARP_SIZE);
}

static llvm_value slot_place(struct emitter *e, uint32_t slot)
{
    return llvm_offset(e, e->frame, (int64_t)slot * WARP_SIZE * (int64_t)sizeof(uint32_t));
}

static llvm_value scalar_place(struct emitter *e, uint32_t slot)
{
    return llvm_offset(e, e->scalars, (int64_t)slot * (int64_t)sizeof(uint64_t));
}

/* A register's value, which is put on the list of those that the block has touched. */
static struct value *listed_value(struct emitter *e, uint32_t slot)
{
    if (!e->values[slot].is_listed)
        *LIST_PUSH(&e->scratch, &e->listed) = slot;
    e->values[slot].is_listed = true;
    return &e->values[slot];
}

static struct value *value_of(struct emitter *e, struct operand operand)
{
    if (operand.file == FILE_FRAME)
        return listed_value(e, operand.index);
    const uint32_t *words = e->plan->kernel->constants + (size_t)operand.index * WARP_SIZE;
    struct value *constant = ARENA_NEW(&e->scratch, struct value, 1);
    constant->pattern = (struct pattern){
        .known = words[0] | (uint64_t)words[WARP_SIZE] << 32, .known_bits = ALL_BITS_KNOWN, .slots = 2};
    return constant;
}

void values_begin_block(struct emitter *e)
{
    FOR_EACH_ITEM(slot, &e->listed)
        e->values[*slot] = (struct value){0};
    e->listed.count = 0;
    FOR_EACH_ITEM(scalar, &e->block->scalars)
        listed_value(e, scalar->slot)->pattern = scalar->pattern;
}

static llvm_value base_of(struct emitter *e, struct value *value, uint32_t slot)
{
    LLVMTypeRef type = value->pattern.slots == 2 ? e->i64 : e->i32;
    if (pattern_is_constant(value->pattern))
        return llvm_constant(type, value->pattern.known);
    if (!value->base)
        value->base = llvm_load(e, type, scalar_place(e, slot));
    return value->base;
}

/* One slot of a register that has a pattern, as a vector: the base plus each lane's step. */
static llvm_value patterned_word(struct emitter *e, struct pattern pattern, llvm_value base, unsigned word)
{
    llvm_value low = llvm_splat(e, llvm_resize(e, base, 32, false), WARP_SIZE), high = NULL;
    if (word)
        high = llvm_splat(e, llvm_resize(e, BUILD(LShr, base, llvm_constant(e->i64, 32)), 32, false), WARP_SIZE);
    if (!pattern.steps)
        return word ? high : low;
    llvm_value steps = llvm_constants(e->i32, pattern.steps, WARP_SIZE), sum = BUILD(Add, low, steps);
    if (!word)
        return sum;
    llvm_value carry = llvm_resize(e, BUILD(ICmp, LLVMIntULT, sum, steps), 32, false);
    return BUILD(Add, BUILD(Add, high, BUILD(AShr, steps, llvm_constant(slot_type(e), 31))), carry);
}

static llvm_value word_of(struct emitter *e, struct value *value, uint32_t slot, unsigned word)
{
    if (!value->words[word])
        value->words[word] = word < value->pattern.slots
                                 ? patterned_word(e, value->pattern, base_of(e, value, slot), word)
                                 : llvm_load(e, slot_type(e), slot_place(e, slot + word));
    return value->words[word];
}

llvm_value read_base(struct emitter *e, struct operand operand)
{
    return llvm_resize(e, base_of(e, value_of(e, operand), operand.index), 32U * operand.slots, false);
}

llvm_value read_word(struct emitter *e, struct operand operand, unsigned slot)
{
    return word_of(e, value_of(e, operand), operand.index, slot);
}

llvm_value read_vector(struct emitter *e, struct operand operand)
{
    struct value *value = value_of(e, operand);
    if (operand.slots == 1)
        return word_of(e, value, operand.index, 0);
    if (!value->whole && value->pattern.slots == 2) {
        value->whole = llvm_splat(e, base_of(e, value, operand.index), WARP_SIZE);
        if (value->pattern.steps)
            value->whole = BUILD(Add, value->whole, llvm_constants(e->i64, value->pattern.steps, WARP_SIZE));
    } else if (!value->whole) {
        int32_t picks[2 * WARP_SIZE];
        for (int32_t i = 0; i < 2 * WARP_SIZE; i++)
            picks[i] = i / 2 + i % 2 * WARP_SIZE;
        llvm_value low = word_of(e, value, operand.index, 0), high = word_of(e, value, operand.index, 1);
        value->whole =
            BUILD(BitCast, llvm_shuffle(e, low, high, picks, 2 * WARP_SIZE), LLVMVectorType(e->i64, WARP_SIZE));
    }
    return value->whole;
}

/* The optimiser drops whichever forms nothing uses. */
struct value value_from(struct emitter *e, llvm_value bits)
{
    LLVMTypeRef type = LLVMTypeOf(bits);
    if (type == e->i32 || type == e->i64)
        return (struct value){.pattern.slots = type == e->i64 ? 2 : 1, .base = bits};
    if (type == slot_type(e))
        return (struct value){.words = {bits}};
    struct value value = {.whole = bits};
    for (int32_t word = 0; word < 2; word++) {
        int32_t picks[WARP_SIZE];
        FOR_EACH_LANE(lane)
            picks[lane] = 2 * (int32_t)lane + word;
        value.words[word] =
            llvm_shuffle(e, BUILD(BitCast, bits, LLVMVectorType(e->i32, 2 * WARP_SIZE)), NULL, picks, WARP_SIZE);
    }
    return value;
}

void deliver(struct emitter *e, unsigned index, struct value value)
{
    struct operand out = e->op->out[index];
    struct pattern pattern = e->op_plan->patterns[index];
    if (e->is_chosen || (value.base && !pattern.slots)) {
        struct value vector = {0};
        for (unsigned word = 0; word < out.slots; word++) {
            llvm_value fresh = word_of(e, &value, 0, word);
            vector.words[word] = e->is_chosen ? BUILD(Select, e->is_chosen, fresh, read_word(e, out, word)) : fresh;
        }
        value = vector;
    }
    value.pattern = pattern;
    value.slots = out.slots;
    value.is_unsaved = true;
    value.is_listed = true;
    *listed_value(e, out.index) = value;
}

void forget_value(struct emitter *e, uint32_t slot)
{
    e->values[slot] = (struct value){.is_listed = e->values[slot].is_listed};
}

void forget_dead_values(struct emitter *e)
{
    const struct op *op = e->op;
    for (unsigned i = 0; i < op->out_count; i++)
        if (e->op_plan->is_dead_after[i])
            forget_value(e, op->out[i].index);
    for (unsigned i = 0; i < op_read_count(op); i++)
        if (e->op_plan->is_dead_after[op->out_count + i])
            forget_value(e, op->in[i].index);
}

void forget_across_call(struct emitter *e)
{
    FOR_EACH_ITEM(slot, &e->listed) {
        struct value *value = &e->values[*slot];
        value->words[0] = value->words[1] = value->whole = value->number = NULL;
    }
}

/* Lanes on other paths may be using the same slots. */
static void write_to_frame(struct emitter *e, struct value *value, uint32_t slot, unsigned slots)
{
    for (unsigned word = 0; word < slots; word++) {
        llvm_value place = slot_place(e, slot + word), fresh = word_of(e, value, slot, word);
        llvm_store(e, BUILD(Select, e->is_active, fresh, llvm_load(e, slot_type(e), place)), place);
    }
}

static void write_to_scalars(struct emitter *e, struct value *value, uint32_t slot)
{
    llvm_store(e, llvm_resize(e, base_of(e, value, slot), 64, false), scalar_place(e, slot));
}

void save_values(struct emitter *e)
{
    FOR_EACH_ITEM(slot, &e->listed) {
        struct value *value = &e->values[*slot];
        if (value->is_unsaved && !value->pattern.slots)
            write_to_frame(e, value, *slot, value->slots);
        else if (value->is_unsaved && !pattern_is_constant(value->pattern))
            write_to_scalars(e, value, *slot);
        value->is_unsaved = false;
    }
}

void spread_to_frame(struct emitter *e, struct operand operand)
{
    struct value *value = operand.file == FILE_FRAME ? &e->values[operand.index] : NULL;
    if (!value || !value->pattern.slots || value->is_spread)
        return;
    write_to_frame(e, value, operand.index, value->pattern.slots);
    value->is_spread = true;
}

scalar_list list_scalars(struct emitter *e, const uint64_t *wanted)
{
    scalar_list scalars = {0};
    FOR_EACH_ITEM(slot, &e->listed) {
        const struct value *value = &e->values[*slot];
        if (value->pattern.slots && !value->is_spread && (!wanted || bitset_has(wanted, *slot)))
            *LIST_PUSH(&e->plan->arena, &scalars) = (struct register_pattern){.slot = *slot, .pattern = value->pattern};
    }
    return scalars;
}

/* It works on copies, since the branch's other way must not use what it computes. */
void save_values_for(struct emitter *e, const struct plan_block *block)
{
    FOR_EACH_ITEM(slot, &e->listed) {
        struct value value = e->values[*slot];
        struct pattern expected = {0};
        if (!value.pattern.slots || !bitset_has(block->live, *slot))
            continue;
        FOR_EACH_ITEM(scalar, &block->scalars)
            if (scalar->slot == *slot)
                expected = scalar->pattern;
        if (!expected.slots && !value.is_spread)
            write_to_frame(e, &value, *slot, value.pattern.slots);
        else if (expected.slots && pattern_is_constant(value.pattern) && !pattern_is_constant(expected))
            write_to_scalars(e, &value, *slot);
    }
}
