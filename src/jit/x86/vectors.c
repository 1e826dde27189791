#include "jit/x86/vectors.h"

#include "jit/x86/scalars.h"

static struct host_instruction computation(ZydisMnemonic mnemonic, unsigned result_bytes)
{
    return (struct host_instruction){
        .action = ACTION_COMPUTE, .mnemonic = mnemonic, .result_bytes = (uint8_t)result_bytes};
}

/* Adds an instruction, with an immediate after its other operands if there is one. */
static host_value add_with_immediate(struct sequence *sequence, struct host_instruction *instruction, int immediate)
{
    if (immediate != NO_IMMEDIATE) {
        unsigned count = instruction->operands[1].kind ? 2 : 1;
        instruction->operands[count] = OPERAND(NUMBER, 0, 0);
        instruction->number = immediate;
    }
    return sequence_add(sequence, instruction);
}

host_value vector_constant(struct sequence *sequence, const void *bytes)
{
    return sequence_add(sequence, &(struct host_instruction){.action = ACTION_CONSTANT,
                                                             .number = assembler_constant(sequence->assembler, bytes),
                                                             .result_bytes = VECTOR_BYTES});
}

host_value vector_broadcast(struct sequence *sequence, host_value integer)
{
    uint64_t number = 0;
    if (!scalar_is_number(sequence, integer, &number))
        return sequence_add(sequence, &(struct host_instruction){.action = ACTION_BROADCAST,
                                                                 .operands = {OPERAND(ANY, integer, 4)},
                                                                 .result_bytes = VECTOR_BYTES});
    uint32_t words[VECTOR_BYTES / sizeof(uint32_t)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uint32_t)number;
    return vector_constant(sequence, words);
}

host_value vector_unary(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned result_bytes,
                        struct host_operand input, int immediate)
{
    struct host_instruction instruction = computation(mnemonic, result_bytes);
    instruction.operands[0] = input;
    return add_with_immediate(sequence, &instruction, immediate);
}

/* Sums and products of doubles are left out, since which NaN they give depends on the order. */
static bool is_commutative(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case X86(VPADDD):
    case X86(VPMULLD):
    case X86(VPAND):
    case X86(VPOR):
    case X86(VPXOR):
    case X86(VPCMPEQD):
    case X86(VPMINSD):
    case X86(VPMINUD):
    case X86(VPMAXSD):
    case X86(VPMAXUD):
    case X86(VADDPS):
    case X86(VMULPS): return true;
    default: return false;
    }
}

host_value vector_binary(struct sequence *sequence, ZydisMnemonic mnemonic, host_value a, host_value b, int immediate)
{
    struct host_instruction instruction = computation(mnemonic, VECTOR_BYTES);
    instruction.operands[0] =
        is_commutative(mnemonic) ? OPERAND(SWAPPABLE, a, VECTOR_BYTES) : OPERAND(REGISTER, a, VECTOR_BYTES);
    instruction.operands[1] = OPERAND(ANY, b, VECTOR_BYTES);
    return add_with_immediate(sequence, &instruction, immediate);
}

host_value vector_select(struct sequence *sequence, host_value truths, host_value if_true, host_value if_false)
{
    if (if_true == if_false)
        return if_true;
    struct host_instruction blend = computation(X86(VBLENDVPS), VECTOR_BYTES);
    blend.operands[0] = OPERAND(REGISTER, if_false, VECTOR_BYTES);
    blend.operands[1] = OPERAND(ANY, if_true, VECTOR_BYTES);
    blend.operands[2] = OPERAND(REGISTER, truths, VECTOR_BYTES);
    return sequence_add(sequence, &blend);
}

host_value vector_fma(struct sequence *sequence, ZydisMnemonic mnemonic, host_value a, host_value b, host_value c)
{
    struct host_instruction fma = computation(mnemonic, VECTOR_BYTES);
    fma.operands[0] = OPERAND(TIED, c, VECTOR_BYTES);
    fma.operands[1] =
        mnemonic == X86(VFMADD231PS) ? OPERAND(SWAPPABLE, a, VECTOR_BYTES) : OPERAND(REGISTER, a, VECTOR_BYTES);
    fma.operands[2] = OPERAND(ANY, b, VECTOR_BYTES);
    return sequence_add(sequence, &fma);
}

host_value vector_join(struct sequence *sequence, host_value lower, host_value upper)
{
    struct host_instruction insertion = computation(X86(VINSERTI128), VECTOR_BYTES);
    insertion.operands[0] = OPERAND(REGISTER, lower, VECTOR_BYTES);
    insertion.operands[1] = OPERAND(ANY, upper, HALF_VECTOR_BYTES);
    return add_with_immediate(sequence, &insertion, 1);
}

host_value vector_upper_half(struct sequence *sequence, host_value vector)
{
    return vector_unary(sequence, X86(VEXTRACTI128), HALF_VECTOR_BYTES, OPERAND(REGISTER, vector, VECTOR_BYTES), 1);
}

host_value vector_load(struct sequence *sequence, ZydisMnemonic mnemonic, unsigned result_bytes,
                       struct host_address address, unsigned bytes)
{
    struct host_instruction load = computation(mnemonic, result_bytes);
    load.operands[0] = OPERAND(ADDRESS, 0, bytes);
    load.address = address;
    return sequence_add(sequence, &load);
}

/* The instructions that move one element between a vector and memory, by the logarithm of its size. */
static const struct {
    ZydisMnemonic insert, extract;
} element_moves[] = {{X86(VPINSRB), X86(VPEXTRB)},
                     {X86(VPINSRW), X86(VPEXTRW)},
                     {X86(VPINSRD), X86(VPEXTRD)},
                     {X86(VPINSRQ), X86(VPEXTRQ)},
                     {X86(VINSERTI128), X86(VEXTRACTI128)}};

host_value vector_load_element(struct sequence *sequence, host_value vector, unsigned element,
                               struct host_address address, unsigned bytes)
{
    unsigned vector_bytes = bytes == HALF_VECTOR_BYTES ? VECTOR_BYTES : HALF_VECTOR_BYTES;
    struct host_instruction load = computation(element_moves[lowest_bit(bytes)].insert, vector_bytes);
    load.operands[0] = OPERAND(REGISTER, vector, vector_bytes);
    load.operands[1] = OPERAND(ADDRESS, 0, bytes);
    load.address = address;
    return add_with_immediate(sequence, &load, (int)element);
}

void vector_store_element(struct sequence *sequence, host_value vector, unsigned element, struct host_address address,
                          unsigned bytes)
{
    struct host_instruction store = {
        .action = ACTION_EFFECT,
        .operands = {OPERAND(ADDRESS, 0, bytes), OPERAND(REGISTER, vector, MAX(bytes, HALF_VECTOR_BYTES))},
        .address = address};
    /* The first element needs only a move, if it is at least a word. */
    if (!element && bytes >= sizeof(uint32_t)) {
        ZydisMnemonic narrow_move = bytes == sizeof(uint32_t) ? X86(VMOVD) : X86(VMOVQ);
        store.mnemonic = bytes >= HALF_VECTOR_BYTES ? X86(VMOVDQU) : narrow_move;
        sequence_add(sequence, &store);
        return;
    }
    store.mnemonic = element_moves[lowest_bit(bytes)].extract;
    if (bytes == HALF_VECTOR_BYTES)
        store.operands[1].bytes = VECTOR_BYTES;
    add_with_immediate(sequence, &store, (int)element);
}

struct condition vectors_share_no_bit(host_value a, host_value b)
{
    return (struct condition){
        .comparison = {.action = ACTION_COMPARE,
                       .mnemonic = X86(VPTEST),
                       .operands = {OPERAND(REGISTER, a, VECTOR_BYTES), OPERAND(ANY, b, VECTOR_BYTES)}},
        .relation = IS_EQUAL};
}

void hint_host_cache(struct sequence *sequence, struct host_address address)
{
    sequence_add(sequence, &(struct host_instruction){.action = ACTION_HINT,
                                                      .mnemonic = X86(PREFETCHT0),
                                                      .operands = {OPERAND(ADDRESS, 0, 1)},
                                                      .address = address});
}
