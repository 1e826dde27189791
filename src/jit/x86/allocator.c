#include "jit/x86/allocator.h"

/* An if, an else or a loop that has begun. */
struct open_region {
    struct register_snapshot snapshot;
    x86_label label; /* after an arm, or at the top of a loop */
};

struct allocator {
    struct registers *registers;
    struct assembler *assembler;
    const struct scheduled_step *step;
    struct host_instruction instruction; /* the step's, which may be rearranged */
    struct open_region regions[DEEPEST_REGION];
    unsigned depth;
};

static struct value_place *place_of(const struct allocator *self, host_value value)
{
    return &self->registers->places.items[value];
}

static bool is_in_register(const struct allocator *self, host_value value)
{
    return place_of(self, value)->in != NO_REGISTER;
}

/* Whether an instruction may overwrite a value where it is. */
static bool dies_in_register(const struct allocator *self, host_value value)
{
    bool is_own_register = is_in_register(self, value) && self->registers->holders[place_of(self, value)->in] == value;
    return is_own_register && !value_is_live(self->registers, value);
}

static void release_dead_inputs(struct allocator *self)
{
    for (unsigned input = 0; input < MOST_INPUTS; input++)
        registers_release_if_dead(self->registers, instruction_input(&self->instruction, input));
}

/* Operands */

/* Only an instruction's last input may be in memory. */
static void swap_for_memory_operand(struct allocator *self)
{
    for (struct host_operand *first = self->instruction.operands; first->kind && first < self->instruction.operands + 2;
         first++) {
        if (first->kind != OPERAND_SWAPPABLE || is_in_register(self, first[0].value) ||
            !is_in_register(self, first[1].value))
            continue;
        host_value in_memory = first[0].value;
        first[0].value = first[1].value;
        first[1].value = in_memory;
    }
}

/* A sequence's fused multiply-add overwrites its addend. If that is needed again and a factor is not, another form
 * spares a copy. All forms prefer the same NaN. */
static void choose_fma_form(struct allocator *self)
{
    struct host_instruction *fma = &self->instruction;
    bool is_single = fma->mnemonic == X86(VFMADD231PS);
    if (!is_single && fma->mnemonic != X86(VFMADD231PD))
        return;
    host_value addend = fma->operands[0].value;
    host_value first = fma->operands[1].value;
    host_value second = fma->operands[2].value;
    if (!value_is_live(self->registers, addend))
        return;
    if (dies_in_register(self, second)) {
        fma->mnemonic = is_single ? X86(VFMADD213PS) : X86(VFMADD213PD);
        fma->operands[0].value = second;
        fma->operands[2].value = addend;
    } else if (dies_in_register(self, first)) {
        fma->mnemonic = is_single ? X86(VFMADD132PS) : X86(VFMADD132PD);
        fma->operands[0].value = first;
        fma->operands[1].value = addend;
    }
}

/* A value that is needed again is worth a register, if one is free. */
static bool is_read_from_home(const struct allocator *self, struct host_operand operand)
{
    const struct value_place *place = place_of(self, operand.value);
    if (operand.kind != OPERAND_ANY || place->in != NO_REGISTER)
        return false;
    if (place->home.kind == X86_NUMBER || place->home.bytes < operand.bytes)
        return false;
    return !value_is_live(self->registers, operand.value) || !registers_have_room(self->registers, operand.value);
}

static struct x86_operand fetch_address(struct allocator *self, unsigned bytes)
{
    struct host_address address = self->instruction.address;
    struct x86_operand memory = x86_memory(registers_fetch(self->registers, address.base), address.displacement, bytes);
    if (address.index) {
        memory.index = registers_fetch(self->registers, address.index);
        memory.scale = (uint8_t)address.scale;
    }
    return memory;
}

/* Brings an operand to where the instruction can take it. A tied one is left to `place_tied_result`. */
static struct x86_operand fetch_operand(struct allocator *self, struct host_operand operand)
{
    switch (operand.kind) {
    case OPERAND_NONE:
    case OPERAND_TIED:
    case OPERAND_FLAGS: return (struct x86_operand){0};
    case OPERAND_NUMBER: return x86_number(self->instruction.number);
    case OPERAND_ADDRESS: return fetch_address(self, operand.bytes);
    default: break;
    }
    if (!is_read_from_home(self, operand))
        return x86_register(registers_fetch(self->registers, operand.value), operand.bytes);
    struct x86_operand home = place_of(self, operand.value)->home;
    home.bytes = (uint8_t)operand.bytes;
    return home;
}

/* So that fetching one input does not spill another. */
static void lock_inputs(struct allocator *self)
{
    for (unsigned input = 0; input < MOST_INPUTS; input++) {
        host_value value = instruction_input(&self->instruction, input);
        if (is_in_register(self, value))
            registers_fetch(self->registers, value);
    }
}

/* Instructions */

/* Gives the result a register that already holds the first operand. */
static enum x86_register place_tied_result(struct allocator *self)
{
    host_value tied = self->instruction.operands[0].value;
    if (dies_in_register(self, tied)) {
        enum x86_register name = place_of(self, tied)->in;
        release_dead_inputs(self);
        registers_assign(self->registers, self->step->entry, name);
        return name;
    }
    enum x86_register name = registers_take(self->registers, self->step->entry);
    registers_copy(self->registers, tied, name);
    release_dead_inputs(self);
    return name;
}

/* The result may take the register of an input, which the instruction reads first. Its spill slot is freed only
 * afterwards, or making room could overwrite that. */
static enum x86_register place_result(struct allocator *self)
{
    bool is_vector = self->instruction.result_bytes > 8;
    for (unsigned input = 0; input < MOST_INPUTS; input++) {
        host_value value = instruction_input(&self->instruction, input);
        if (dies_in_register(self, value) && (place_of(self, value)->in >= YMM0) == is_vector)
            registers_release_if_dead(self->registers, value);
    }
    enum x86_register name = registers_take(self->registers, self->step->entry);
    release_dead_inputs(self);
    return name;
}

static void assemble_instruction(struct allocator *self)
{
    const struct host_instruction *instruction = &self->instruction;
    swap_for_memory_operand(self);
    choose_fma_form(self);
    lock_inputs(self);
    struct x86_operand operands[MOST_OPERANDS + 2] = {0};
    unsigned count = instruction->result_bytes ? 1 : 0;
    for (unsigned i = 0; i < MOST_OPERANDS; i++) {
        operands[count] = fetch_operand(self, instruction->operands[i]);
        count += operands[count].kind != X86_NO_OPERAND;
    }
    if (instruction->operands[0].kind == OPERAND_TIED)
        operands[0] = x86_register(place_tied_result(self), instruction->result_bytes);
    else if (instruction->result_bytes)
        operands[0] = x86_register(place_result(self), instruction->result_bytes);
    else
        release_dead_inputs(self);
    assemble(self->assembler, instruction->mnemonic, operands);
}

/* AVX2 broadcasts from memory or from a vector, but not from a general register. */
static void assemble_broadcast(struct allocator *self)
{
    host_value word = self->instruction.operands[0].value;
    struct x86_operand from = place_of(self, word)->home;
    if (from.kind != X86_MEMORY)
        from = x86_register(registers_fetch(self->registers, word), 4);
    from.bytes = 4;
    enum x86_register result = place_result(self);
    if (from.kind == X86_REGISTER) {
        ASSEMBLE(self->assembler, VMOVD, x86_register(result, HALF_VECTOR_BYTES), from);
        from = x86_register(result, HALF_VECTOR_BYTES);
    }
    ASSEMBLE(self->assembler, VPBROADCASTD, x86_register(result, VECTOR_BYTES), from);
}

static struct x86_operand pinned_memory(const struct allocator *self, unsigned bytes)
{
    struct host_address address = self->instruction.address;
    return x86_memory(place_of(self, address.base)->in, address.displacement, bytes);
}

static void assemble_save(struct allocator *self)
{
    struct host_operand saved = self->instruction.operands[1];
    assemble_instruction(self);
    if (!place_of(self, saved.value)->home.kind)
        place_of(self, saved.value)->home = pinned_memory(self, saved.bytes);
}

static void assemble_displacement(struct allocator *self)
{
    host_value value = (host_value)self->instruction.number;
    struct x86_operand *home = &place_of(self, value)->home;
    struct x86_operand lost = pinned_memory(self, 0);
    if (home->kind != X86_MEMORY || home->base != lost.base || home->number != lost.number)
        return;
    if (value_is_live(self->registers, value))
        registers_fetch(self->registers, value);
    *home = (struct x86_operand){0};
}

static void assemble_c_call(struct allocator *self)
{
    static const enum x86_register arguments[MOST_OPERANDS] = {RDI, RSI, RDX, RCX};
    registers_spill_all(self->registers);
    for (unsigned i = 0; i < MOST_OPERANDS && self->instruction.operands[i].kind; i++)
        registers_copy(self->registers, self->instruction.operands[i].value, arguments[i]);
    release_dead_inputs(self);
    assemble_call(self->assembler, (uintptr_t)self->instruction.number);
    registers_assign(self->registers, self->step->entry, RAX);
}

/* Ifs and loops */

static struct open_region *open_region(struct allocator *self)
{
    struct open_region *region = &self->regions[self->depth++];
    *region = (struct open_region){.snapshot = registers_snapshot(self->registers),
                                   .label = assembler_new_label(self->assembler)};
    return region;
}

static struct open_region close_region(struct allocator *self)
{
    struct open_region region = self->regions[--self->depth];
    registers_restore(self->registers, &region.snapshot);
    return region;
}

static void assemble_else(struct allocator *self)
{
    x86_label start = close_region(self).label;
    assemble_jump(self->assembler, X86(JMP), open_region(self)->label);
    assembler_place_label(self->assembler, start);
}

static void assemble_loop_start(struct allocator *self)
{
    registers_copy(self->registers, self->instruction.operands[0].value, LOOP_REGISTER);
    release_dead_inputs(self);
    assembler_place_label(self->assembler, open_region(self)->label);
    enum x86_register bit = registers_take(self->registers, self->step->entry);
    ASSEMBLE(self->assembler, TZCNT, x86_register(bit, 4), x86_register(LOOP_REGISTER, 4));
}

static void assemble_loop_end(struct allocator *self)
{
    x86_label top = close_region(self).label;
    ASSEMBLE(self->assembler, BLSR, x86_register(LOOP_REGISTER, 4), x86_register(LOOP_REGISTER, 4));
    assemble_jump(self->assembler, X86(JNZ), top);

    /* Some values were kept only for the loop's next turn. */
    struct schedule *schedule = &self->registers->schedule;
    for (unsigned name = 0; name < X86_REGISTERS; name++) {
        host_value value = self->registers->holders[name];
        if (schedule->values.items[value].next_use != self->step - schedule->steps.items)
            continue;
        schedule->values.items[value].next_use = NO_USE;
        registers_release_if_dead(self->registers, value);
    }
}

static void assemble_step(struct allocator *self)
{
    const struct host_instruction *instruction = &self->instruction;
    switch (instruction->action) {
    case ACTION_BROADCAST: assemble_broadcast(self); break;
    case ACTION_SAVE: assemble_save(self); break;
    case ACTION_DISPLACE: assemble_displacement(self); break;
    case ACTION_CALL: assemble_c_call(self); break;
    case ACTION_JUMP_IF: assemble_jump(self->assembler, instruction->mnemonic, (x86_label)instruction->number); break;
    case ACTION_IF: assemble_jump(self->assembler, instruction->mnemonic, open_region(self)->label); break;
    case ACTION_ELSE: assemble_else(self); break;
    case ACTION_END_IF: assembler_place_label(self->assembler, close_region(self).label); break;
    case ACTION_EACH_BIT: assemble_loop_start(self); break;
    case ACTION_END_EACH: assemble_loop_end(self); break;
    default: assemble_instruction(self);
    }
}

void assemble_sequence(struct registers *registers, const struct sequence *sequence)
{
    struct allocator self = {.registers = registers, .assembler = sequence->assembler};
    registers_begin(registers, sequence);
    FOR_EACH_ITEM(step, &registers->schedule.steps) {
        self.step = step;
        self.instruction = *sequence_source(sequence, step->entry);
        for (unsigned input = 0; input < MOST_INPUTS; input++)
            registers->schedule.values.items[instruction_input(&self.instruction, input)].next_use =
                step->next_uses[input];
        assemble_step(&self);
        registers_release_if_dead(registers, step->entry);
        registers->locked = 0;
    }
}
