#include "jit/x86/registers.h"

#include "base/invariant.h"

/* Only registers that calls overwrite are handed out. The others are there to be pinned. */
static const register_set integer_registers =
    1 << RAX | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI | 1 << R8 | 1 << R9 | 1 << R10 | 1 << R11;
static const register_set vector_registers = UINT32_MAX << YMM0;

static unsigned bytes_of(const struct registers *registers, host_value value)
{
    return sequence_source(registers->sequence, value)->result_bytes;
}

static register_set candidates_for(const struct registers *registers, host_value value)
{
    return (bytes_of(registers, value) > 8 ? vector_registers : integer_registers) & ~registers->locked;
}

static struct value_place first_place(const struct sequence *sequence, const struct host_instruction *source)
{
    struct value_place place = {.in = NO_REGISTER};
    if (source->action == ACTION_PINNED) {
        place.in = (enum x86_register)source->number;
    } else if (source->action == ACTION_NUMBER) {
        place.home = x86_number(source->number);
    } else if (source->action == ACTION_CONSTANT) {
        place.home = x86_at_label((x86_label)source->number, VECTOR_BYTES);
    } else if (source->action == ACTION_STORED) {
        enum x86_register base = (enum x86_register)sequence_source(sequence, source->address.base)->number;
        place.home = x86_memory(base, source->address.displacement, source->result_bytes);
    }
    return place;
}

void registers_begin(struct registers *registers, const struct sequence *sequence)
{
    registers->sequence = sequence;
    schedule_sequence(&registers->schedule, sequence);
    registers->places.count = 0;
    FOR_EACH_ITEM(entry, &sequence->entries)
        *LIST_PUSH(sequence->assembler->arena, &registers->places) = first_place(sequence, &entry->instruction);
    memset(registers->holders, 0, sizeof registers->holders);
    registers->locked = 0;
    registers->free_slots.count = 0;
    registers->spill_bytes_used = 0;
}

/* Spilling */

static int32_t take_spill_slot(struct registers *registers)
{
    if (registers->free_slots.count)
        return registers->free_slots.items[--registers->free_slots.count];
    if (registers->spill_bytes_used == registers->spill_area.bytes)
        escape_with(registers->sequence->assembler->arena->escape, "a block has too many values to compile");
    int32_t slot = registers->spill_area.start + (int32_t)registers->spill_bytes_used;
    registers->spill_bytes_used += VECTOR_BYTES;
    return slot;
}

static void free_spill_slot(struct registers *registers, struct value_place *place)
{
    if (!place->is_spilled)
        return;
    *LIST_PUSH(registers->sequence->assembler->arena, &registers->free_slots) = (int32_t)place->home.number;
    place->is_spilled = false;
    place->home = (struct x86_operand){0};
}

/* Takes a register from its value, which must be dead or have a home. */
static void vacate(struct registers *registers, enum x86_register name)
{
    registers->places.items[registers->holders[name]].in = NO_REGISTER;
    registers->holders[name] = 0;
}

static void spill(struct registers *registers, enum x86_register name)
{
    struct value_place *place = &registers->places.items[registers->holders[name]];
    if (!place->home.kind) {
        unsigned bytes = name >= YMM0 ? VECTOR_BYTES : 8;
        place->home = x86_memory(registers->spill_area.base, take_spill_slot(registers), bytes);
        place->is_spilled = true;
        assemble(registers->sequence->assembler, name >= YMM0 ? X86(VMOVDQU) : X86(MOV),
                 (struct x86_operand[3]){place->home, x86_register(name, bytes)});
    }
    vacate(registers, name);
}

void registers_spill_all(struct registers *registers)
{
    for (unsigned name = 0; name < X86_REGISTERS; name++)
        if (registers->holders[name])
            spill(registers, name);
}

/* Choosing registers */

static enum x86_register find_free(const struct registers *registers, host_value value)
{
    FOR_EACH_BIT(name, candidates_for(registers, value))
        if (!registers->holders[name])
            return (enum x86_register)name;
    return NO_REGISTER;
}

/* A value that has a home costs no store, so it goes even if it is needed a little sooner. */
static enum x86_register choose_victim(const struct registers *registers, host_value value)
{
    enum { STEPS_WORTH_A_STORE = 24 };
    enum x86_register victim = NO_REGISTER;
    uint64_t latest = 0;
    FOR_EACH_BIT(name, candidates_for(registers, value)) {
        host_value holder = registers->holders[name];
        uint64_t next_use = registers->schedule.values.items[holder].next_use;
        if (registers->places.items[holder].home.kind)
            next_use += STEPS_WORTH_A_STORE;
        if (next_use >= latest) {
            latest = next_use;
            victim = (enum x86_register)name;
        }
    }
    INVARIANT(victim != NO_REGISTER);
    return victim;
}

bool registers_have_room(const struct registers *registers, host_value value)
{
    return find_free(registers, value) != NO_REGISTER;
}

void registers_assign(struct registers *registers, host_value value, enum x86_register name)
{
    registers->holders[name] = value;
    registers->places.items[value].in = name;
}

static enum x86_register free_one_for(struct registers *registers, host_value value)
{
    enum x86_register name = find_free(registers, value);
    if (name != NO_REGISTER)
        return name;
    name = choose_victim(registers, value);
    spill(registers, name);
    return name;
}

enum x86_register registers_take(struct registers *registers, host_value value)
{
    enum x86_register name = free_one_for(registers, value);
    registers_assign(registers, value, name);
    return name;
}

void registers_release_if_dead(struct registers *registers, host_value value)
{
    struct value_place *place = &registers->places.items[value];
    if (!value || value_is_live(registers, value))
        return;
    if (place->in != NO_REGISTER && registers->holders[place->in] == value) {
        registers->locked &= ~(register_set)bit_at(place->in);
        vacate(registers, place->in);
    }
    free_spill_slot(registers, place);
}

/* Moving values. None of these instructions changes the flags. */

void registers_copy(struct registers *registers, host_value value, enum x86_register to)
{
    struct assembler *assembler = registers->sequence->assembler;
    const struct value_place *place = &registers->places.items[value];
    struct x86_operand from = place->home;
    if (place->in != NO_REGISTER)
        from = x86_register(place->in, to >= YMM0 ? VECTOR_BYTES : 8);
    INVARIANT(from.kind);
    if (to >= YMM0)
        ASSEMBLE(assembler, VMOVDQU, x86_register(to, VECTOR_BYTES), from);
    else if (from.kind != X86_NUMBER)
        ASSEMBLE(assembler, MOV, x86_register(to, from.bytes), from);
    else if ((uint64_t)from.number <= UINT32_MAX)
        ASSEMBLE(assembler, MOV, x86_register(to, 4), x86_number((int32_t)from.number));
    else
        ASSEMBLE(assembler, MOV, x86_register(to, 8), from);
}

enum x86_register registers_fetch(struct registers *registers, host_value value)
{
    enum x86_register name = registers->places.items[value].in;
    if (name == NO_REGISTER) {
        name = free_one_for(registers, value);
        registers_copy(registers, value, name);
        registers_assign(registers, value, name);
    }
    registers->locked |= (register_set)bit_at(name);
    return name;
}

/* Ifs and loops */

struct register_snapshot registers_snapshot(const struct registers *registers)
{
    struct register_snapshot snapshot = {0};
    for (unsigned name = 0; name < X86_REGISTERS; name++) {
        snapshot.holders[name] = registers->holders[name];
        if (!registers->places.items[registers->holders[name]].home.kind)
            snapshot.homeless |= (register_set)bit_at(name);
    }
    return snapshot;
}

/* A value that has left its register since the snapshot has a home, from which it comes back. If it had none before, it
 * loses that again, since the code that stored it may not have run. */
void registers_restore(struct registers *registers, const struct register_snapshot *snapshot)
{
    for (unsigned name = 0; name < X86_REGISTERS; name++)
        if (registers->holders[name] && registers->holders[name] != snapshot->holders[name])
            vacate(registers, name);
    for (unsigned name = 0; name < X86_REGISTERS; name++) {
        host_value value = snapshot->holders[name];
        if (!value || !value_is_live(registers, value))
            continue;
        if (registers->holders[name] != value) {
            registers_copy(registers, value, name);
            registers_assign(registers, value, name);
        }
        if (snapshot->homeless & bit_at(name))
            free_spill_slot(registers, &registers->places.items[value]);
    }
}
