/* Opcodes, their effects, and modifiers: what an operation is, whichever front end made it. The rows are in
 * ir/opcodes.def. A pass asks whether an operation has some opcode or some effect; the order of an enum means nothing.
 */
#pragma once

#include "base/util.h"

enum __attribute__((packed)) opcode {
#define OPCODE(name, timing, effects) OP_##name,
#include "ir/opcodes.def"
    OPCODE_COUNT
};

/* A variation on an opcode's meaning or timing, such as a rounding mode or a cache hint. An operation has a set. */
enum __attribute__((packed)) modifier {
    MOD_NONE, /* for a table's row that names none; no operation has it */
#define MODIFIER(name) MOD_##name,
#include "ir/opcodes.def"
    MODIFIER_COUNT
};

/* What every operation with some opcode does, as bits. */
enum effect {
    /* Registers */
    EFFECT_ON_ALU = 1 << 0,        /* its thread does it alone: no access to memory, no other lane, and no wait */
    EFFECT_PURE = 1 << 1,          /* all it does is to give results, so it may be dropped, moved or shared */
    EFFECT_LANEWISE = 1 << 2,      /* lanes of a warp that have equal inputs get equal results */
    EFFECT_COMMUTATIVE = 1 << 3,   /* its first two inputs may be swapped, which at most changes a NaN's bits */
    EFFECT_READS_CONTEXT = 1 << 4, /* its results depend on more than its inputs, so no compiler can work them out */
    EFFECT_READS_CARRY = 1 << 5,   /* its last input is the carry flag, which MOD_cc makes a last result */
    EFFECT_USES_STACK = 1 << 6,    /* it needs the frame's linkage slots */
    EFFECT_ONLY_TIMING = 1 << 7,   /* it changes nothing: a hint, or a wait that only the timed engine has to keep */

    /* Memory */
    EFFECT_READS_MEMORY = 1 << 8,
    EFFECT_WRITES_MEMORY = 1 << 9,
    EFFECT_ATOMIC = 1 << 10,             /* it reads and writes a place in one step */
    EFFECT_ASYNCHRONOUS = 1 << 11,       /* it ends after the warp has gone on, and another operation waits for it */
    EFFECT_ORDERS_MEMORY = 1 << 12,      /* accesses must not move across it */
    EFFECT_COMPUTES_ADDRESSES = 1 << 13, /* its first input is not simply an address for each lane */
    EFFECT_ON_MBARRIER = 1 << 14,        /* its address is that of an mbarrier object */
    EFFECT_ON_TEXTURE_OBJECT = 1 << 15,  /* its first input is the handle of a texture or a surface */
    EFFECT_OUTSIDE_SM = 1 << 16,         /* other SMs may see what it does, whatever its state space */

    /* Lanes and warps */
    EFFECT_GATHERS_LANES = 1 << 17,  /* paths that come to it apart may leave it together */
    EFFECT_WHOLE_WARP = 1 << 18,     /* all 32 lanes must perform it together */
    EFFECT_BARRIER = 1 << 19,        /* it arrives at one of its CTA's barriers */
    EFFECT_CONTROL = 1 << 20,        /* it decides where or when the warp goes on, so nothing is scheduled across it */
    EFFECT_WAITS_AT_ISSUE = 1 << 21, /* the SM needs more than the scoreboard to tell when it can issue */
};

/* What kind of work an operation is. Lowering turns that into a cost. */
enum __attribute__((packed)) timing_class {
    TIMING_MOVE,
    TIMING_INTEGER,
    TIMING_MULTIPLY,
    TIMING_DIVIDE,
    TIMING_FLOAT,
    TIMING_FLOAT_DIVIDE,
    TIMING_SPECIAL,
    TIMING_CONVERT,
    TIMING_SPECIAL_REGISTER,
    TIMING_CLOCK,
    TIMING_SHUFFLE,
    TIMING_VOTE,
    TIMING_LOAD,
    TIMING_CONSTANT_LOAD,
    TIMING_STORE,
    TIMING_ATOMIC,
    TIMING_ASYNC_COPY,
    TIMING_BULK_COPY,
    TIMING_TEXTURE,
    TIMING_TENSOR,
    TIMING_BARRIER,
    TIMING_CLUSTER_WAIT,
    TIMING_SLEEP,
    TIMING_BRANCH,
    TIMING_CALL,
    TIMING_FENCE,
    TIMING_ASYNC_COMMIT,
    TIMING_ASYNC_WAIT,
    TIMING_ASYNC_TENSOR,
    TIMING_TENSOR_COMMIT,
    TIMING_TENSOR_WAIT,
    TIMING_CLASSES
};

/* One opcode's row. */
struct opcode_info {
    const char *name; /* without "OP_" */
    uint32_t effects; /* of enum effect */
    enum timing_class timing;
};

/* The rows of ir/opcodes.def, by opcode. */
extern const struct opcode_info opcode_table[OPCODE_COUNT];

/* The modifiers' names, without "MOD_". */
extern const char *const modifier_names[MODIFIER_COUNT];
