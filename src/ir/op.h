/* An operation: one instruction, decoded. Both engines step the same array of them.
 *
 * A register is one or more slots, and a slot is one 32-bit word for each lane. A 64-bit value has its low words in
 * one slot and its high words in the next; a predicate is 0 or all ones. So a lane never touches another lane's words,
 * and paths that have diverged can reuse a slot as they like. */
#pragma once

#include "base/geometry.h"
#include "config/hardware.h"
#include "ir/types.h"
#include "ptx/isa/modifiers.h"

struct warp;
struct op;

/* Performs an operation for the lanes of `mask`, which is never empty. */
typedef void op_handler(struct warp *warp, const struct op *op, uint32_t mask);

enum __attribute__((packed)) register_file { FILE_FRAME, FILE_CONSTANTS };

struct operand {
    uint32_t index; /* a slot; in the frame, a virtual register until registers are packed */
    enum register_file file;
    uint8_t slots;
};

/* The first slots of every frame, in a kernel that has calls. They have the same numbers as virtual registers. */
enum { SLOT_RETURN, SLOT_FRAME_BASE, SLOT_STACK_TOP, LINKAGE_SLOTS };

enum __attribute__((packed)) guard { GUARD_NONE, GUARD_IF, GUARD_UNLESS };

enum __attribute__((packed)) flow { FLOW_NEXT, FLOW_BRANCH, FLOW_TABLE, FLOW_CALL, FLOW_RETURN, FLOW_EXIT, FLOW_TRAP };

/* What kind of work an instruction is. Lowering turns it into a cost. */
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
    /* From here on, issue involves more than the scoreboard. */
    TIMING_FENCE,
    TIMING_ASYNC_COMMIT,
    TIMING_ASYNC_WAIT,
    TIMING_ASYNC_TENSOR,
    TIMING_TENSOR_COMMIT,
    TIMING_TENSOR_WAIT,
    TIMING_CLASSES
};

/* The arithmetic units (config/hardware.h) come first. Integer products take the FP32 unit, at the integer unit's rate.
 */
enum { PIPE_MULTIPLY = ARITHMETIC_UNITS, PIPE_LSU, PIPE_CONTROL, PIPE_COUNT };

/* The machine instructions that an operation stands for. */
struct cost {
    uint8_t pipe;
    uint8_t issues;         /* how many there are */
    uint8_t beats;          /* the warps' worth of work that they give the pipe */
    uint8_t chain;          /* the time to their result, in latencies of the pipe */
    uint8_t register_reads; /* where the register file's banks can be the limit */
};

/* What words such as .m16n8k16, .row.col and .2d say. */
struct op_shape {
    uint16_t m, n, k;
    uint8_t by_columns; /* a bit for each .row or .col, the first lowest */
    uint8_t dimensions; /* of a texture, a surface or a tensor; a cube has three */
};

struct op {
    op_handler *run;
    struct operand *in, *out; /* the guard's predicate follows the last input */
    uint32_t counted;         /* the PTX instructions from here to a branch, or to where lanes may gather; mostly 0 */
    enum guard guard;
    uint8_t in_count, out_count;
    enum ptx_type type, last_type; /* the first and the last in the opcode */
    enum ptx_type middle_types[2]; /* the second and the third */
    enum space space;
    uint8_t vector;
    enum flow flow;
    enum timing_class timing;
    struct cost cost;
    bool is_folded;          /* it is part of another instruction, and takes no time of its own */
    bool keeps_loop_rolled;  /* of a branch */
    bool branches_together;  /* of a branch: all the path's lanes take it if any does */
    bool acts_outside_sm;    /* so the timed engine performs it at the cycle's end */
    bool may_poll;           /* a read that another thread's write is meant to reach */
    bool may_spin;           /* of a poll or an atomic: its result can decide a branch, so a loop may wait on it */
    bool bypasses_l1;        /* a load from global memory that is served by the L2 */
    bool reaches_cluster;    /* its shared addresses may be another CTA's */
    bool is_irregular;       /* for the load-store unit, it is not one address for each lane */
    int64_t offset;          /* added to an address */
    uint32_t address_lanes;  /* those whose address counts */
    uint32_t machine_offset; /* of its first instruction, in the kernel's code */
    uint32_t target;         /* of a branch; like `join`, an index into the kernel's operations */
    uint32_t join;           /* where paths that part here meet again, or NO_JOIN */
    const void *detail;      /* a call's struct call_site, a jump's struct jump_table, a struct special_register, ... */
    struct op_shape shape;
    uint64_t modifiers[(MODIFIER_COUNT + 63) / 64];
    const struct form *form;
    const char *opcode; /* where it starts in its source */
    const struct unit *unit;
    const struct source_place *source;
    struct op_notes *notes; /* for the checker (ir/notes.h), or null */
    uint32_t ptx_line;
};

#define NO_JOIN UINT32_MAX

static inline bool op_has(const struct op *op, enum modifier modifier)
{
    return bitset_has(op->modifiers, modifier);
}

/* For the words that no modifier stands for. False for an operation that lowering has made. */
static inline bool opcode_says(const struct op *op, const char *word)
{
    return op->opcode && memmem(op->opcode, strcspn(op->opcode, " \t\r\n;"), word, strlen(word));
}

/* Paths that come to it apart may leave it together. */
static inline bool op_gathers_lanes(const struct op *op)
{
    return op->timing == TIMING_SHUFFLE || op->timing == TIMING_VOTE || op->timing == TIMING_BARRIER;
}

static inline unsigned op_read_count(const struct op *op)
{
    return op->in_count + (op->guard != GUARD_NONE);
}

struct jump_table {
    size_t count;
    uint32_t targets[];
};

/* The operations that a branch or a jump may go to. */
static inline uint32_t *branch_targets(struct op *op, size_t *count)
{
    struct jump_table *table = op->flow == FLOW_TABLE ? (struct jump_table *)op->detail : NULL;
    *count = table ? table->count : op->flow == FLOW_BRANCH;
    return table ? table->targets : &op->target;
}

/* One parameter or result, between the caller's frame and the callee's. */
struct transfer {
    uint32_t caller_offset, callee_offset, bytes;
};

struct call_site {
    const struct routine *callee; /* null for a call through a register, or to a system function */
    const struct system_function *system;
    uint32_t signature_bytes;
    const struct routine *caller;
    LIST(struct transfer) arguments, results;
};

/* A function, as compiled into one kernel. */
struct routine {
    const struct function *function;
    uint32_t entry, end;
    uint32_t frame_slots, frame_bytes;
};
