/* Where each value of a sequence is, while the sequence becomes code: in a register, in its home, or in both. A home is
 * a number, a constant, the memory that the value was read from or saved to, or else a spill slot. When registers run
 * out, the value that is needed last gives up its own. */
#pragma once

#include "jit/x86/schedule.h"

/* A set of registers. */
typedef uint32_t register_set;

/* The memory for values that have no other home. It is aligned for vectors. */
struct spill_area {
    enum x86_register base;
    int32_t start;
    uint32_t bytes;
};

struct value_place {
    enum x86_register in;    /* or NO_REGISTER */
    struct x86_operand home; /* zeroed if it has none */
    bool is_spilled;         /* its home is a spill slot */
};

/* What the registers held at the start of an if or a loop. Every way through must leave them so. */
struct register_snapshot {
    host_value holders[X86_REGISTERS];
    register_set homeless;
};

/* Start with only the spill area set. */
struct registers {
    struct spill_area spill_area;
    const struct sequence *sequence;
    struct schedule schedule;
    LIST(struct value_place) places; /* by value */
    host_value holders[X86_REGISTERS];
    register_set locked; /* those that the present instruction needs; its writer clears this */
    LIST(int32_t) free_slots;
    uint32_t spill_bytes_used;
};

/* Schedules a sequence, and starts with all registers free. */
void registers_begin(struct registers *registers, const struct sequence *sequence);

/* Whether anything will use a value again. */
static inline bool value_is_live(const struct registers *registers, host_value value)
{
    return registers->schedule.values.items[value].next_use != NO_USE;
}

/* Whether a register for such a value can be had without a spill. */
bool registers_have_room(const struct registers *registers, host_value value);

/* Brings a value into a register, if it is not in one, and locks that. */
enum x86_register registers_fetch(struct registers *registers, host_value value);

/* Copies a value into a register, from wherever it is. */
void registers_copy(struct registers *registers, host_value value, enum x86_register to);

/* Finds a register that is not locked for a new value, and gives it to the value. */
enum x86_register registers_take(struct registers *registers, host_value value);

/* Gives a free register to a new value. */
void registers_assign(struct registers *registers, host_value value, enum x86_register name);

/* Frees the register and the spill slot of a value, if nothing will use it again. */
void registers_release_if_dead(struct registers *registers, host_value value);

/* Frees every register, as a call needs. */
void registers_spill_all(struct registers *registers);

/* Notes what the registers hold. */
struct register_snapshot registers_snapshot(const struct registers *registers);

/* Makes them hold that again, but for values that have died. This leaves the flags alone. */
void registers_restore(struct registers *registers, const struct register_snapshot *snapshot);
