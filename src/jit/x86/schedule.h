/* Chooses which of a sequence's entries become code, and in which order, and finds when each value is needed next. */
#pragma once

#include "jit/x86/sequence.h"

/* An instruction's inputs: the values of its operands, and then the base and the index of its address. */
enum { INPUT_BASE = MOST_OPERANDS, INPUT_INDEX, MOST_INPUTS };

/* The next use of a value that has none. */
#define NO_USE UINT32_MAX

/* One entry's place in the order. Uses are indices of such steps. */
struct scheduled_step {
    host_value entry;
    uint32_t next_uses[MOST_INPUTS]; /* of each input, after this step */
};

struct scheduled_value {
    bool is_needed;
    bool is_placed;
    bool is_demanded;
    uint32_t next_use; /* its first; the allocator keeps it up to date */
};

/* Start with a zeroed one. Its lists are in the assembler's arena, and serve one sequence after another. */
struct schedule {
    LIST(struct scheduled_step) steps;
    LIST(struct scheduled_value) values; /* by entry */
    LIST(host_value) deferred;
};

/* One of an instruction's inputs, or 0. */
static inline host_value instruction_input(const struct host_instruction *instruction, unsigned input)
{
    if (input < MOST_OPERANDS)
        return instruction->operands[input].value;
    return input == INPUT_BASE ? instruction->address.base : instruction->address.index;
}

/* Schedules a finished sequence. A value that is made before a loop, and used in it, has a last use at the loop's end.
 */
void schedule_sequence(struct schedule *schedule, const struct sequence *sequence);
