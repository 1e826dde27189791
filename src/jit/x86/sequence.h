/* A sequence is a stretch of x86-64 code whose values have no registers yet. It has one way in and one way out, apart
 * from jumps that abandon it, and may hold an if, an else, or a loop over the bits of a mask.
 *
 * Each instruction gives at most one value, which never changes. Its writer need not be frugal: an instruction that
 * repeats an earlier one gives the earlier value, and one whose value nothing uses is dropped. scalars.h and vectors.h
 * have the usual instructions, and allocator.h turns a finished sequence into code. */
#pragma once

#include "jit/x86/assembler.h"

/* An instruction's index in its sequence, which stands for its result. Zero is no value. An integer of fewer than 64
 * bits has zeros above it. */
typedef uint32_t host_value;

/* base + index × scale + displacement. The index may be absent, with a scale of 0. */
struct host_address {
    host_value base, index;
    uint32_t scale;
    int32_t displacement;
};

/* What an entry of a sequence is. */
enum __attribute__((packed)) action {
    ACTION_NONE,

    /* Values that take no instruction until something needs them in a register. */
    ACTION_PINNED,   /* the register `number`, which the allocator leaves alone */
    ACTION_NUMBER,   /* the integer `number` */
    ACTION_CONSTANT, /* the vector at the label `number` */
    ACTION_STORED,   /* what lies at an address whose base is pinned */

    ACTION_COMPUTE,   /* its result follows from its operands, and from memory if it has an address */
    ACTION_COMPARE,   /* sets the flags, for the next entry */
    ACTION_BROADCAST, /* a vector with an integer's low word in every element */
    ACTION_EFFECT,    /* writes memory, or a pinned register */
    ACTION_HINT,      /* must not be dropped, but changes nothing */
    ACTION_SAVE,      /* stores a value, which may later be loaded from there again */
    ACTION_DISPLACE,  /* the value `number` will no longer be at the address */
    ACTION_DEMAND,    /* the value `number` is needed, together with those of the demands that follow at once */
    ACTION_CALL,      /* of the C function `number` */

    ACTION_JUMP_IF, /* to the label `number` */
    ACTION_IF,
    ACTION_ELSE,
    ACTION_END_IF,
    ACTION_EACH_BIT, /* its result is the bit's number */
    ACTION_END_EACH,
};

/* What an instruction can take for an operand. */
enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_SWAPPABLE, /* a register, which may change places with the next operand */
    OPERAND_TIED,      /* a register, which the result overwrites */
    OPERAND_ANY,       /* a register, or memory */
    OPERAND_ADDRESS,   /* the memory at the instruction's address */
    OPERAND_NUMBER,    /* the instruction's number */
    OPERAND_FLAGS,     /* a comparison, which the encoding does not name */
};

struct host_operand {
    host_value value;
    uint16_t kind; /* of enum operand_kind */
    uint16_t bytes;
};

/* OPERAND(ANY, value, 4) is such an operand. */
#define OPERAND(kind, value, bytes) ((struct host_operand){(value), OPERAND_##kind, (uint16_t)(bytes)})

enum { MOST_OPERANDS = 4 };

/* It has no padding, so that equal instructions have equal bytes. */
struct host_instruction {
    int64_t number;
    struct host_operand operands[MOST_OPERANDS]; /* in Intel's order, after the result */
    struct host_address address;
    uint32_t epoch;    /* of a load: how often the sequence may have written memory before it */
    uint16_t mnemonic; /* Zydis's */
    enum action action;
    uint8_t result_bytes; /* up to 8 for an integer, more for a vector, and 0 for no result */
};

/* How long a pure instruction on vectors, or a load, may wait. None waits beyond anything that may change memory. */
enum __attribute__((packed)) deferral {
    DEFER_NOTHING,
    DEFER_UNTIL_USE,    /* a register that is loaded long before its use would only be spilled */
    DEFER_UNTIL_DEMAND, /* it then runs in its own order, among the others that the same demands need */
};

struct sequence_entry {
    struct host_instruction instruction;
    uint32_t region; /* the arm or the loop that it lies in, counted from 1; 0 for none */
    enum deferral deferral;
    host_value successor; /* of ACTION_STORED: the value that is at its address now, if it has been displaced */
};

enum { DEEPEST_REGION = 4 };

/* Start with only the assembler set. */
struct sequence {
    struct assembler *assembler;
    LIST(struct sequence_entry) entries;
    host_value *table; /* a hash table, for finding equal instructions */
    size_t table_size;
    uint32_t epoch;
    uint32_t open_regions[DEEPEST_REGION + 1], depth, region_count; /* the first is always 0 */
    enum deferral deferral; /* of the instructions that are added, outside ifs and loops; the writer sets it */
};

/* How two integers compare. */
enum relation {
    IS_EQUAL,
    IS_UNEQUAL,
    IS_LESS, /* this and the next three are for signed numbers */
    IS_AT_LEAST,
    IS_GREATER,
    IS_AT_MOST,
    IS_BELOW, /* and these four for unsigned ones */
    IS_NOT_BELOW,
    IS_ABOVE,
    IS_NOT_ABOVE,
    RELATIONS
};

/* A comparison that has yet to be made. Whatever uses it makes it at the last moment, as nearly every instruction
 * changes the flags. */
struct condition {
    struct host_instruction comparison;
    enum relation relation; /* of the flags that it sets */
};

/* Empties a sequence, so that it can be written. */
void sequence_begin(struct sequence *sequence);

/* Adds an instruction, and gives its value. */
host_value sequence_add(struct sequence *sequence, const struct host_instruction *instruction);

/* The instruction that gives a value. The pointer lasts until the next is added. */
static inline const struct host_instruction *sequence_source(const struct sequence *sequence, host_value value)
{
    return &sequence->entries.items[value].instruction;
}

/* A register that keeps its value throughout the sequence. It must be one that calls preserve. */
host_value sequence_pinned(struct sequence *sequence, enum x86_register name);

/* The address that is some bytes beyond a value. */
static inline struct host_address address_at(host_value base, int64_t displacement)
{
    return (struct host_address){.base = base, .displacement = (int32_t)displacement};
}

/* The same address, some bytes further on. */
static inline struct host_address address_plus(struct host_address address, int64_t bytes)
{
    address.displacement += (int32_t)bytes;
    return address;
}

/* The place of one of the words that begin at an address. */
static inline struct host_address word_in_array(struct host_address array, host_value index)
{
    array.index = index;
    array.scale = sizeof(uint32_t);
    return array;
}

/* The value at an address whose base is pinned. It may be read from there any number of times, so within the sequence
 * that memory must change only after `sequence_save` or `sequence_displace`, with the same size. */
host_value sequence_stored(struct sequence *sequence, struct host_address address, unsigned bytes);

/* Stores a value at such an address. It must not be called inside an if or a loop. */
void sequence_save(struct sequence *sequence, struct host_address address, unsigned bytes, host_value value);

/* Says that the next call will write such an address. */
void sequence_displace(struct sequence *sequence, struct host_address address, unsigned bytes);

/* Asks for a vector that may have been deferred. */
void sequence_demand(struct sequence *sequence, host_value value);

/* Calls a C function with up to MOST_OPERANDS integers, and gives the 64 bits that it returns. */
host_value sequence_call(struct sequence *sequence, uintptr_t function, const host_value *arguments, unsigned count);

/* Leaves a 32-bit value in a register, as the last thing that the sequence does. */
void sequence_end_with(struct sequence *sequence, enum x86_register name, host_value value);

/* The condition that holds whenever this one does not. */
struct condition condition_not(struct condition condition);

/* Makes a condition's comparison, and gives the operand for the instruction that must follow at once. */
struct host_operand sequence_compare(struct sequence *sequence, const struct condition *condition);

/* Abandons the sequence for a label, unless a condition holds. */
void sequence_jump_unless(struct sequence *sequence, struct condition condition, x86_label label);

/* Begins code that runs only if a condition holds. Its values last until its else or its end, so results must leave it
 * through memory. */
void sequence_if(struct sequence *sequence, struct condition condition);

/* Ends that code, and begins what runs if the condition does not hold. */
void sequence_else(struct sequence *sequence);

/* Ends an if, with or without an else. */
void sequence_end_if(struct sequence *sequence);

/* Begins a loop over the set bits of a 32-bit mask, which must have some, and gives the bit's number. Loops do not
 * nest. */
host_value sequence_each_bit(struct sequence *sequence, host_value mask);

/* Ends that loop. */
void sequence_end_each(struct sequence *sequence);
