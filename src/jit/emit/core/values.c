#include "jit/emit/core/values.h"

#include "ir/float_format.h"

enum { SLOT_BYTES = WARP_SIZE * sizeof(uint32_t) };

static struct host_address piece_at(struct emitter *e, uint32_t slot, unsigned piece)
{
    return address_at(sequence_pinned(&e->sequence, FRAME_REGISTER),
                      (int64_t)slot * SLOT_BYTES + (int64_t)piece * VECTOR_BYTES);
}

static struct host_address scalar_at(struct emitter *e, uint32_t slot)
{
    return address_plus(JIT_WARP_AT(scalars), (int64_t)slot * (int64_t)sizeof(uint64_t));
}

static struct host_address frame_word_at(struct emitter *e, uint32_t slot, host_value lane)
{
    return word_in_array(piece_at(e, slot, 0), lane);
}

/* A register's value, which is put on the list of those that the block has touched. */
static struct value *listed_value(struct emitter *e, uint32_t slot)
{
    if (!e->values[slot].is_listed)
        *LIST_PUSH(&e->scratch, &e->listed) = slot;
    e->values[slot].is_listed = true;
    return &e->values[slot];
}

void values_begin(struct emitter *e, const scalar_list *scalars)
{
    sequence_begin(&e->sequence);
    FOR_EACH_ITEM(slot, &e->listed)
        e->values[*slot] = (struct value){0};
    e->listed.count = 0;
    FOR_EACH_ITEM(scalar, scalars)
        listed_value(e, scalar->slot)->pattern = scalar->pattern;
}

/* Reading. A form that is not in hand is worked out each time, and the sequence finds the repeats. */

static struct lanes in_frame(struct emitter *e, uint32_t slot)
{
    struct lanes word;
    FOR_EACH_PIECE(i)
        word.pieces[i] = sequence_stored(&e->sequence, piece_at(e, slot, i), VECTOR_BYTES);
    return word;
}

static struct lanes word_in_hand(struct emitter *e, const struct value *value, unsigned word)
{
    struct lanes bits = value->words[word];
    if (!value->may_have_odd_nans)
        return bits;
    return lanes_select(e, LANES_WITH(VCMPPS, bits, bits, FLOAT_UNORDERED), NUMBER(CANONICAL_NAN_F32), bits);
}

static host_value base_of(struct emitter *e, const struct value *value, uint32_t slot)
{
    struct sequence *sequence = &e->sequence;
    if (pattern_is_constant(value->pattern))
        return scalar_number(sequence, value->pattern.known);
    if (value->base)
        return value->base;
    if (!value->words[0].pieces[0])
        return sequence_stored(sequence, scalar_at(e, slot), sizeof(uint64_t));
    host_value low = lanes_first_word(e, word_in_hand(e, value, 0), 0);
    if (value->pattern.slots == 1)
        return low;
    host_value high = lanes_first_word(e, value->words[1], 0);
    return scalar_binary(sequence, X86(OR), 8, scalar_shift(sequence, X86(SHL), 8, high, scalar_number(sequence, 32)),
                         low);
}

static struct lanes constant_word(struct emitter *e, struct pattern pattern, unsigned word)
{
    int32_t words[WARP_SIZE];
    FOR_EACH_LANE(lane)
        words[lane] = (int32_t)((pattern.known + (uint64_t)(int64_t)pattern_step(pattern, lane)) >> 32 * word);
    return lanes_table(e, words);
}

/* One word of a base plus each lane's step. */
static struct lanes spread_word(struct emitter *e, host_value base, const int32_t *steps, unsigned word)
{
    struct sequence *sequence = &e->sequence;
    host_value shifted = scalar_shift(sequence, X86(SHR), 8, base, scalar_number(sequence, UINT64_C(32) * word));
    struct lanes spread = lanes_broadcast(e, shifted);
    if (!steps)
        return spread;
    struct lanes table = lanes_table(e, steps);
    struct lanes low = LANES(VPADDD, lanes_broadcast(e, base), table);
    if (!word)
        return low;
    struct lanes carries = lanes_below(e, low, table);
    return LANES(VPSUBD, LANES(VPADDD, spread, SHIFTED(VPSRAD, table, 31)), carries);
}

static struct lanes word_of(struct emitter *e, const struct value *value, uint32_t slot, unsigned word)
{
    if (pattern_is_constant(value->pattern))
        return constant_word(e, value->pattern, word);
    if (value->words[word].pieces[0])
        return word_in_hand(e, value, word);
    if (value->base || word < value->pattern.slots)
        return spread_word(e, base_of(e, value, slot), value->pattern.steps, word);
    return in_frame(e, slot + word);
}

/* The load must not be deferred, as it could then come after a save of another register to the same slot. */
static host_value load_frame_word(struct emitter *e, uint32_t slot, host_value lane)
{
    enum deferral deferral = e->sequence.deferral;
    e->sequence.deferral = DEFER_NOTHING;
    host_value word = scalar_load(&e->sequence, frame_word_at(e, slot, lane), sizeof(uint32_t), 4, false);
    e->sequence.deferral = deferral;
    return word;
}

host_value load_base_from_frame(struct emitter *e, struct operand operand, host_value lane)
{
    struct sequence *sequence = &e->sequence;
    host_value low = load_frame_word(e, operand.index, lane);
    if (operand.slots == 1)
        return low;
    host_value high = load_frame_word(e, operand.index + 1, lane);
    return scalar_binary(sequence, X86(OR), 8, scalar_shift(sequence, X86(SHL), 8, high, scalar_number(sequence, 32)),
                         low);
}

/* What the present lane holds in a register, as a uniform value. */
static struct value value_for_lane(struct emitter *e, struct value value, struct operand operand)
{
    struct sequence *sequence = &e->sequence;
    if (pattern_is_uniform(value.pattern))
        return value;
    struct value own = {.pattern.slots = value.pattern.slots ?: operand.slots};
    if (value.pattern.slots) {
        unsigned bytes = 4U * value.pattern.slots;
        struct host_address steps = address_at(scalar_pointer(sequence, value.pattern.steps), 0);
        host_value step = scalar_load(sequence, word_in_array(steps, e->lane), sizeof(int32_t), bytes, true);
        own.base = scalar_binary(sequence, X86(ADD), bytes, step, base_of(e, &value, operand.index));
        return own;
    }
    own.base = load_base_from_frame(e, operand, e->lane);
    for (unsigned word = 0; word < operand.slots; word++)
        own.words[word] = lanes_repeat(vector_load(sequence, X86(VBROADCASTSS), VECTOR_BYTES,
                                                   frame_word_at(e, operand.index + word, e->lane), sizeof(uint32_t)));
    return own;
}

struct value peek_value(struct emitter *e, struct operand operand)
{
    if (operand.file == FILE_CONSTANTS)
        return (struct value){.pattern = pattern_of_number(kernel_constant(e->plan->kernel, operand), operand.slots)};
    return e->lane ? value_for_lane(e, e->values[operand.index], operand) : e->values[operand.index];
}

host_value read_base(struct emitter *e, struct operand operand)
{
    struct value value = peek_value(e, operand);
    host_value base = base_of(e, &value, operand.index);
    return operand.slots < value.pattern.slots ? scalar_resize(&e->sequence, base, 4, 4, false) : base;
}

struct lanes read_word(struct emitter *e, struct operand operand, unsigned slot)
{
    struct value value = peek_value(e, operand);
    return word_of(e, &value, operand.index, slot);
}

struct word_pair read_words(struct emitter *e, struct operand operand)
{
    struct word_pair words = {.low = read_word(e, operand, 0)};
    if (operand.slots > 1)
        words.high = read_word(e, operand, 1);
    return words;
}

/* Writing */

/* Lanes that a guard keeps from an operation keep their earlier values. */
static struct value merged_under_guard(struct emitter *e, const struct value *fresh, struct operand out)
{
    struct lanes truths = e->guard;
    struct value merged = {0};
    for (unsigned word = 0; word < out.slots; word++) {
        struct lanes chosen = word_of(e, fresh, 0, word);
        struct lanes kept = read_word(e, out, word);
        merged.words[word] =
            e->op->guard == GUARD_IF ? lanes_select(e, truths, chosen, kept) : lanes_select(e, truths, kept, chosen);
    }
    return merged;
}

void deliver(struct emitter *e, unsigned index, struct value value)
{
    deliver_merged(e, index, e->op->guard == GUARD_NONE ? value : merged_under_guard(e, &value, e->op->out[index]));
}

void deliver_merged(struct emitter *e, unsigned index, struct value value)
{
    struct operand out = e->op->out[index];
    value.pattern = e->op_plan->patterns[index];
    value.slots = out.slots;
    value.is_unsaved = true;
    value.is_spread = false;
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

/* Saving */

/* Lanes on other paths may be using the same slots. */
static struct lanes word_to_save(struct emitter *e, const struct value *value, uint32_t slot, unsigned word)
{
    struct lanes fresh = word_of(e, value, slot, word);
    if (e->version == VERSION_WHOLE)
        return fresh;
    return lanes_select(e, lanes_from_mask(e, e->active), fresh, in_frame(e, slot + word));
}

/* A vector is then read from what was saved, which is the same for the active lanes, and can leave its register without
 * a spill. */
static void write_to_frame(struct emitter *e, struct value *value, uint32_t slot, unsigned slots)
{
    struct lanes words[2] = {0};
    for (unsigned word = 0; word < slots; word++) {
        words[word] = word_to_save(e, value, slot, word);
        FOR_EACH_PIECE(i)
            sequence_save(&e->sequence, piece_at(e, slot + word, i), VECTOR_BYTES, words[word].pieces[i]);
    }
    if (value->pattern.slots)
        return;
    memcpy(value->words, words, sizeof words);
    value->may_have_odd_nans = false;
}

static void write_to_scalars(struct emitter *e, const struct value *value, uint32_t slot)
{
    sequence_save(&e->sequence, scalar_at(e, slot), sizeof(uint64_t), base_of(e, value, slot));
}

void save_value(struct emitter *e, uint32_t slot)
{
    struct value *value = &e->values[slot];
    if (!value->is_unsaved)
        return;
    if (!value->pattern.slots)
        write_to_frame(e, value, slot, value->slots);
    else if (!pattern_is_constant(value->pattern))
        write_to_scalars(e, value, slot);
    value->is_unsaved = false;
}

void save_values(struct emitter *e)
{
    FOR_EACH_ITEM(slot, &e->listed)
        save_value(e, *slot);
}

void save_vectors_in_groups(struct emitter *e)
{
    struct unsaved_word {
        uint32_t slot;
        struct lanes lanes;
    };
    LIST(struct unsaved_word) words = {0};
    FOR_EACH_ITEM(slot, &e->listed) {
        struct value *value = &e->values[*slot];
        if (!value->is_unsaved || value->pattern.slots)
            continue;
        for (unsigned word = 0; word < value->slots; word++)
            *LIST_PUSH(&e->scratch, &words) = (struct unsaved_word){*slot + word, word_to_save(e, value, *slot, word)};
        value->is_unsaved = false;
    }
    FOR_EACH_PIECE(piece)
        for (size_t first = 0; first < words.count; first += GROUPED_RESULTS) {
            size_t end = MIN(first + GROUPED_RESULTS, words.count);
            for (size_t i = first; i < end; i++)
                sequence_demand(&e->sequence, words.items[i].lanes.pieces[piece]);
            for (size_t i = first; i < end; i++)
                sequence_save(&e->sequence, piece_at(e, words.items[i].slot, piece), VECTOR_BYTES,
                              words.items[i].lanes.pieces[piece]);
        }
}

void put_in_frame(struct emitter *e, struct operand operand)
{
    if (operand.file != FILE_FRAME)
        return;
    struct value *value = &e->values[operand.index];
    if (!value->pattern.slots) {
        save_value(e, operand.index);
    } else if (!value->is_spread) {
        write_to_frame(e, value, operand.index, value->pattern.slots);
        value->is_spread = true;
    }
}

void displace_from_frame(struct emitter *e, struct operand operand)
{
    for (unsigned word = 0; word < operand.slots; word++)
        FOR_EACH_PIECE(i)
            sequence_displace(&e->sequence, piece_at(e, operand.index + word, i), VECTOR_BYTES);
}

void make_nans_canonical(struct emitter *e, uint32_t slot)
{
    write_to_frame(e, &(struct value){.words = {in_frame(e, slot)}, .may_have_odd_nans = true}, slot, 1);
}

scalar_list list_scalars(struct emitter *e)
{
    scalar_list scalars = {0};
    FOR_EACH_ITEM(slot, &e->listed)
        scalars.capacity += e->values[*slot].pattern.slots != 0;
    scalars.items = ARENA_NEW(e->lasting, struct register_pattern, scalars.capacity);
    FOR_EACH_ITEM(slot, &e->listed)
        if (e->values[*slot].pattern.slots)
            scalars.items[scalars.count++] =
                (struct register_pattern){.slot = *slot, .pattern = e->values[*slot].pattern};
    return scalars;
}

static struct pattern expected_by(const struct plan_block *block, uint32_t slot)
{
    FOR_EACH_ITEM(scalar, &block->scalars)
        if (scalar->slot == slot)
            return scalar->pattern;
    return (struct pattern){0};
}

void convert_values_for(struct emitter *e, const struct plan_block *block)
{
    FOR_EACH_ITEM(slot, &e->listed) {
        struct value *value = &e->values[*slot];
        if (!value->pattern.slots || !bitset_has(block->live, *slot))
            continue;
        struct pattern expected = expected_by(block, *slot);
        if (!expected.slots)
            write_to_frame(e, value, *slot, value->pattern.slots);
        else if (pattern_is_constant(value->pattern) && !pattern_is_constant(expected))
            write_to_scalars(e, value, *slot);
    }
}
