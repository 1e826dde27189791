#include "jit/x86/sequence.h"

#include "base/invariant.h"

_Static_assert(sizeof(struct host_instruction) == 8 * sizeof(uint64_t), "an instruction has no padding");

enum { LEAST_TABLE_SIZE = 256 };

/* Finding equal instructions */

static uint64_t hash_instruction(const struct host_instruction *instruction)
{
    uint64_t words[sizeof *instruction / sizeof(uint64_t)];
    memcpy(words, instruction, sizeof words);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash * UINT64_C(0x9e3779b97f4a7c15) + words[i];
    return scramble(hash);
}

/* The place in the table that holds an equal instruction, or else an empty one for this. */
static host_value *find_in_table(const struct sequence *sequence, const struct host_instruction *instruction)
{
    for (uint64_t index = hash_instruction(instruction);; index++) {
        host_value *place = &sequence->table[index & (sequence->table_size - 1)];
        if (!*place || memcmp(sequence_source(sequence, *place), instruction, sizeof *instruction) == 0)
            return place;
    }
}

static void grow_table(struct sequence *sequence)
{
    const host_value *old = sequence->table;
    size_t old_size = sequence->table_size;
    sequence->table_size = MAX(4 * old_size, LEAST_TABLE_SIZE);
    sequence->table = ARENA_NEW(sequence->assembler->arena, host_value, sequence->table_size);
    for (size_t i = 0; i < old_size; i++)
        if (old[i])
            *find_in_table(sequence, sequence_source(sequence, old[i])) = old[i];
}

/* Whether a value is still there, as it is not once its arm or its loop has ended. */
static bool is_in_scope(const struct sequence *sequence, host_value value)
{
    for (uint32_t depth = 0; depth <= sequence->depth; depth++)
        if (sequence->open_regions[depth] == sequence->entries.items[value].region)
            return true;
    return false;
}

/* Adding instructions */

static bool takes_no_instruction(enum action action)
{
    return action == ACTION_PINNED || action == ACTION_NUMBER || action == ACTION_CONSTANT || action == ACTION_STORED;
}

static bool is_pure(enum action action)
{
    return action == ACTION_COMPUTE || action == ACTION_BROADCAST;
}

static host_value append(struct sequence *sequence, const struct host_instruction *instruction)
{
    bool is_everywhere = takes_no_instruction(instruction->action);
    /* A deferred entry may come between a comparison and its use, so it must leave the flags alone. */
    bool keeps_flags = instruction->result_bytes >= HALF_VECTOR_BYTES || instruction->address.base;
    bool may_wait = is_pure(instruction->action) && keeps_flags && !sequence->depth;
    *LIST_PUSH(sequence->assembler->arena, &sequence->entries) =
        (struct sequence_entry){.instruction = *instruction,
                                .region = is_everywhere ? 0 : sequence->open_regions[sequence->depth],
                                .deferral = may_wait ? sequence->deferral : DEFER_NOTHING};
    return (host_value)sequence->entries.count - 1;
}

static host_value find_or_append(struct sequence *sequence, const struct host_instruction *instruction)
{
    if (2 * sequence->entries.count >= sequence->table_size)
        grow_table(sequence);
    host_value *place = find_in_table(sequence, instruction);
    if (!*place || !is_in_scope(sequence, *place))
        *place = append(sequence, instruction);
    return *place;
}

void sequence_begin(struct sequence *sequence)
{
    INVARIANT(!sequence->depth);
    if (sequence->table)
        memset(sequence->table, 0, sequence->table_size * sizeof *sequence->table);
    sequence->entries.count = 0;
    append(sequence, &(struct host_instruction){.action = ACTION_NONE});
}

host_value sequence_add(struct sequence *sequence, const struct host_instruction *instruction)
{
    enum action action = instruction->action;
    if (action == ACTION_COMPUTE && instruction->address.base) {
        struct host_instruction load = *instruction;
        load.epoch = sequence->epoch;
        return find_or_append(sequence, &load);
    }
    if (is_pure(action) || takes_no_instruction(action))
        return find_or_append(sequence, instruction);
    if (action == ACTION_EFFECT || action == ACTION_CALL)
        sequence->epoch++;
    return append(sequence, instruction);
}

host_value sequence_pinned(struct sequence *sequence, enum x86_register name)
{
    return sequence_add(sequence,
                        &(struct host_instruction){.action = ACTION_PINNED, .number = name, .result_bytes = 8});
}

/* Stored values */

static struct host_instruction stored_at(struct host_address address, unsigned bytes)
{
    return (struct host_instruction){.action = ACTION_STORED, .address = address, .result_bytes = (uint8_t)bytes};
}

host_value sequence_stored(struct sequence *sequence, struct host_address address, unsigned bytes)
{
    struct host_instruction stored = stored_at(address, bytes);
    host_value first = find_or_append(sequence, &stored);
    return sequence->entries.items[first].successor ?: first;
}

/* Displaces the value at an address, and makes later reads of the address give another. */
static void replace_stored(struct sequence *sequence, struct host_address address, unsigned bytes, host_value successor)
{
    INVARIANT(!sequence->depth);
    host_value displaced = sequence_stored(sequence, address, bytes);
    append(sequence, &(struct host_instruction){.action = ACTION_DISPLACE, .number = displaced, .address = address});
    struct host_instruction stored = stored_at(address, bytes);
    host_value first = find_or_append(sequence, &stored);
    sequence->entries.items[first].successor = successor;
}

void sequence_save(struct sequence *sequence, struct host_address address, unsigned bytes, host_value value)
{
    if (sequence_stored(sequence, address, bytes) == value)
        return;
    replace_stored(sequence, address, bytes, value);
    append(sequence,
           &(struct host_instruction){.action = ACTION_SAVE,
                                      .mnemonic = bytes == VECTOR_BYTES ? X86(VMOVDQU) : X86(MOV),
                                      .operands = {OPERAND(ADDRESS, 0, bytes), OPERAND(REGISTER, value, bytes)},
                                      .address = address});
}

void sequence_displace(struct sequence *sequence, struct host_address address, unsigned bytes)
{
    struct host_instruction stored = stored_at(address, bytes);
    replace_stored(sequence, address, bytes, append(sequence, &stored));
}

void sequence_demand(struct sequence *sequence, host_value value)
{
    append(sequence, &(struct host_instruction){.action = ACTION_DEMAND, .number = value});
}

host_value sequence_call(struct sequence *sequence, uintptr_t function, const host_value *arguments, unsigned count)
{
    struct host_instruction call = {.action = ACTION_CALL, .number = (int64_t)function, .result_bytes = 8};
    for (unsigned i = 0; i < count; i++)
        call.operands[i] = OPERAND(ANY, arguments[i], 8);
    return sequence_add(sequence, &call);
}

void sequence_end_with(struct sequence *sequence, enum x86_register name, host_value value)
{
    struct host_operand to = OPERAND(REGISTER, sequence_pinned(sequence, name), 4);
    append(sequence, &(struct host_instruction){
                         .action = ACTION_EFFECT, .mnemonic = X86(MOV), .operands = {to, OPERAND(ANY, value, 4)}});
}

/* Control */

static const struct {
    enum relation opposite;
    ZydisMnemonic jump_unless;
} relations[RELATIONS] = {
    [IS_EQUAL] = {IS_UNEQUAL, X86(JNZ)},   [IS_UNEQUAL] = {IS_EQUAL, X86(JZ)},
    [IS_LESS] = {IS_AT_LEAST, X86(JNL)},   [IS_AT_LEAST] = {IS_LESS, X86(JL)},
    [IS_GREATER] = {IS_AT_MOST, X86(JLE)}, [IS_AT_MOST] = {IS_GREATER, X86(JNLE)},
    [IS_BELOW] = {IS_NOT_BELOW, X86(JNB)}, [IS_NOT_BELOW] = {IS_BELOW, X86(JB)},
    [IS_ABOVE] = {IS_NOT_ABOVE, X86(JBE)}, [IS_NOT_ABOVE] = {IS_ABOVE, X86(JNBE)},
};

struct condition condition_not(struct condition condition)
{
    condition.relation = relations[condition.relation].opposite;
    return condition;
}

struct host_operand sequence_compare(struct sequence *sequence, const struct condition *condition)
{
    return OPERAND(FLAGS, append(sequence, &condition->comparison), 0);
}

/* Adds an entry that jumps unless a condition holds. */
static void add_branch(struct sequence *sequence, enum action action, const struct condition *condition,
                       x86_label label)
{
    struct host_operand flags = sequence_compare(sequence, condition);
    append(sequence, &(struct host_instruction){.action = action,
                                                .mnemonic = relations[condition->relation].jump_unless,
                                                .operands = {flags},
                                                .number = label});
}

void sequence_jump_unless(struct sequence *sequence, struct condition condition, x86_label label)
{
    add_branch(sequence, ACTION_JUMP_IF, &condition, label);
}

static void open_region(struct sequence *sequence)
{
    INVARIANT(sequence->depth < DEEPEST_REGION);
    sequence->depth++;
    sequence->region_count++;
    sequence->open_regions[sequence->depth] = sequence->region_count;
}

static void close_region(struct sequence *sequence, enum action action)
{
    sequence->depth--;
    append(sequence, &(struct host_instruction){.action = action});
}

void sequence_if(struct sequence *sequence, struct condition condition)
{
    add_branch(sequence, ACTION_IF, &condition, 0);
    open_region(sequence);
}

void sequence_else(struct sequence *sequence)
{
    close_region(sequence, ACTION_ELSE);
    open_region(sequence);
}

void sequence_end_if(struct sequence *sequence)
{
    close_region(sequence, ACTION_END_IF);
}

host_value sequence_each_bit(struct sequence *sequence, host_value mask)
{
    /* A later turn may load what an earlier one has stored. */
    sequence->epoch++;
    open_region(sequence);
    return append(sequence, &(struct host_instruction){
                                .action = ACTION_EACH_BIT, .operands = {OPERAND(ANY, mask, 4)}, .result_bytes = 4});
}

void sequence_end_each(struct sequence *sequence)
{
    close_region(sequence, ACTION_END_EACH);
}
