#include "jit/x86/scalars.h"

host_value scalar_number(struct sequence *sequence, uint64_t number)
{
    return sequence_add(
        sequence, &(struct host_instruction){.action = ACTION_NUMBER, .number = (int64_t)number, .result_bytes = 8});
}

host_value scalar_pointer(struct sequence *sequence, const void *pointer)
{
    return scalar_number(sequence, (uintptr_t)pointer);
}

bool scalar_is_number(const struct sequence *sequence, host_value value, uint64_t *number)
{
    const struct host_instruction *source = sequence_source(sequence, value);
    *number = (uint64_t)source->number;
    return source->action == ACTION_NUMBER;
}

static int64_t sign_extended(uint64_t number, unsigned bytes)
{
    unsigned unused = 64 - 8 * bytes;
    return (int64_t)(number << unused) >> unused;
}

/* Makes a value an instruction's second operand: as an immediate if it can be one, and else as `kind`. */
static void set_second_operand(const struct sequence *sequence, struct host_instruction *instruction, host_value value,
                               unsigned bytes, enum operand_kind kind)
{
    uint64_t number = 0;
    bool is_number = scalar_is_number(sequence, value, &number);
    int64_t immediate = sign_extended(number, bytes);
    if (is_number && immediate == (int32_t)immediate) {
        instruction->operands[1] = OPERAND(NUMBER, 0, 0);
        instruction->number = immediate;
    } else {
        instruction->operands[1] = (struct host_operand){.value = value, .kind = kind, .bytes = (uint16_t)bytes};
    }
}

static struct host_instruction computation(ZydisMnemonic mnemonic, unsigned bytes, struct host_operand first)
{
    return (struct host_instruction){
        .action = ACTION_COMPUTE, .mnemonic = mnemonic, .result_bytes = (uint8_t)bytes, .operands = {first}};
}

host_value scalar_binary(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned bytes, host_value a, host_value b)
{
    uint64_t first = 0;
    uint64_t second = 0;
    bool knows_first = scalar_is_number(sequence, a, &first);
    bool knows_second = scalar_is_number(sequence, b, &second);
    if (knows_first && knows_second && mnemonic == X86(ADD))
        return scalar_number(sequence, (first + second) & low_bits(UINT64_C(8) * bytes));
    if (knows_first && knows_second && mnemonic == X86(IMUL))
        return scalar_number(sequence, first * second & low_bits(UINT64_C(8) * bytes));
    if (knows_second && !second && mnemonic == X86(ADD))
        return a;
    if (knows_first && !knows_second && mnemonic != X86(SUB))
        return scalar_binary(sequence, mnemonic, bytes, b, a);
    if (knows_second && mnemonic == X86(IMUL) && is_power_of_two(second))
        return scalar_shift(sequence, X86(SHL), bytes, a, scalar_number(sequence, lowest_bit(second)));

    struct host_instruction instruction = computation(mnemonic, bytes, OPERAND(TIED, a, bytes));
    set_second_operand(sequence, &instruction, b, bytes, OPERAND_ANY);
    /* A product with an immediate names its result apart. */
    if (mnemonic == X86(IMUL) && instruction.operands[1].kind == OPERAND_NUMBER)
        instruction.operands[0].kind = OPERAND_ANY;
    return sequence_add(sequence, &instruction);
}

host_value scalar_plus(struct sequence *sequence, unsigned bytes, host_value value, int64_t number)
{
    if (!number)
        return value;
    host_value addend = scalar_number(sequence, (uint64_t)number & low_bits(UINT64_C(8) * bytes));
    return scalar_binary(sequence, X86(ADD), bytes, value, addend);
}

host_value scalar_shift(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned bytes, host_value value,
                        host_value amount)
{
    struct host_instruction instruction = computation(mnemonic, bytes, OPERAND(TIED, value, bytes));
    set_second_operand(sequence, &instruction, amount, bytes, OPERAND_REGISTER);
    if (instruction.operands[1].kind == OPERAND_NUMBER)
        return instruction.number ? sequence_add(sequence, &instruction) : value;
    instruction.operands[0].kind = OPERAND_ANY;
    if (mnemonic == X86(SHL))
        instruction.mnemonic = X86(SHLX);
    else
        instruction.mnemonic = mnemonic == X86(SHR) ? X86(SHRX) : X86(SARX);
    return sequence_add(sequence, &instruction);
}

host_value scalar_of_bits(struct sequence *sequence, ZydisMnemonic mnemonic, host_value value)
{
    struct host_instruction instruction = computation(mnemonic, 4, OPERAND(ANY, value, 4));
    return sequence_add(sequence, &instruction);
}

/* The instruction that cuts or extends an operand to `to_bytes`. Writing 4 bytes of a register clears the rest. */
static struct host_instruction resizing(struct host_operand from, unsigned to_bytes, bool is_signed)
{
    from.bytes = (uint16_t)MIN(from.bytes, to_bytes);
    if (from.bytes == to_bytes || (from.bytes == 4 && !is_signed))
        return computation(X86(MOV), from.bytes, from);
    if (!is_signed)
        return computation(X86(MOVZX), 4, from);
    return computation(from.bytes == 4 ? X86(MOVSXD) : X86(MOVSX), to_bytes, from);
}

host_value scalar_resize(struct sequence *sequence, host_value value, unsigned from_bytes, unsigned to_bytes,
                         bool is_signed)
{
    uint64_t number = 0;
    if (scalar_is_number(sequence, value, &number)) {
        number = is_signed ? (uint64_t)sign_extended(number, from_bytes) : number & low_bits(UINT64_C(8) * from_bytes);
        return scalar_number(sequence, number & low_bits(UINT64_C(8) * to_bytes));
    }
    struct host_instruction instruction = resizing(OPERAND(ANY, value, from_bytes), to_bytes, is_signed);
    bool cuts = instruction.result_bytes < sequence_source(sequence, value)->result_bytes;
    if (instruction.mnemonic == X86(MOV) && !cuts)
        return value;
    return sequence_add(sequence, &instruction);
}

struct condition scalar_compare(const struct sequence *sequence, unsigned bytes, host_value a, enum relation relation,
                                host_value b)
{
    struct condition condition = {
        .comparison = {.action = ACTION_COMPARE, .mnemonic = X86(CMP), .operands = {OPERAND(REGISTER, a, bytes)}},
        .relation = relation};
    set_second_operand(sequence, &condition.comparison, b, bytes, OPERAND_ANY);
    return condition;
}

struct condition scalar_compare_with(struct sequence *sequence, unsigned bytes, host_value a, enum relation relation,
                                     uint64_t number)
{
    return scalar_compare(sequence, bytes, a, relation, scalar_number(sequence, number));
}

struct condition memory_compare_with(struct host_address address, unsigned bytes, enum relation relation,
                                     int32_t number)
{
    return (struct condition){.comparison = {.action = ACTION_COMPARE,
                                             .mnemonic = X86(CMP),
                                             .operands = {OPERAND(ADDRESS, 0, bytes), OPERAND(NUMBER, 0, 0)},
                                             .address = address,
                                             .number = number},
                              .relation = relation};
}

struct condition scalar_shares_no_bit(struct sequence *sequence, host_value value, uint32_t bits)
{
    struct condition condition = scalar_compare_with(sequence, 4, value, IS_EQUAL, bits);
    condition.comparison.mnemonic = X86(TEST);
    return condition;
}

host_value scalar_select(struct sequence *sequence, struct condition condition, unsigned bytes, host_value if_true,
                         host_value if_false)
{
    static const ZydisMnemonic moves[RELATIONS] = {
        [IS_EQUAL] = X86(CMOVZ),     [IS_UNEQUAL] = X86(CMOVNZ),  [IS_LESS] = X86(CMOVL),  [IS_AT_LEAST] = X86(CMOVNL),
        [IS_GREATER] = X86(CMOVNLE), [IS_AT_MOST] = X86(CMOVLE),  [IS_BELOW] = X86(CMOVB), [IS_NOT_BELOW] = X86(CMOVNB),
        [IS_ABOVE] = X86(CMOVNBE),   [IS_NOT_ABOVE] = X86(CMOVBE)};
    struct host_instruction move = computation(moves[condition.relation], bytes, OPERAND(TIED, if_false, bytes));
    move.operands[1] = OPERAND(ANY, if_true, bytes);
    move.operands[2] = sequence_compare(sequence, &condition);
    return sequence_add(sequence, &move);
}

host_value scalar_load(struct sequence *sequence, struct host_address address, unsigned from_bytes, unsigned to_bytes,
                       bool is_signed)
{
    struct host_instruction load = resizing(OPERAND(ADDRESS, 0, from_bytes), to_bytes, is_signed);
    load.address = address;
    return sequence_add(sequence, &load);
}

void scalar_update(struct sequence *sequence, ZydisMnemonic mnemonic, struct host_address address, unsigned bytes,
                   host_value value)
{
    struct host_instruction update = {
        .action = ACTION_EFFECT, .mnemonic = mnemonic, .operands = {OPERAND(ADDRESS, 0, bytes)}, .address = address};
    set_second_operand(sequence, &update, value, bytes, OPERAND_REGISTER);
    sequence_add(sequence, &update);
}
