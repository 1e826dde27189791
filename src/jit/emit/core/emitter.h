/* The emitter turns one chunk of a plan into host code. This is its state, which the files of this folder share; each
 * has a header for its own part.
 *
 * A block's operations become one sequence (x86/sequence.h). What follows them, such as a branch or the next warp's
 * turn, is assembled directly.
 *
 * Compiled code has no slow paths and reports no faults. It checks that the quick way is right, and if not, bails out:
 * it leaves the warp to the interpreter at the last restart point. So nothing that lasts may happen between a restart
 * point and a check (checks.h). */
#pragma once

#include "jit/runtime/context.h"
#include "jit/x86/allocator.h"
#include "jit/x86/scalars.h"
#include "jit/x86/vectors.h"

/* The registers that compiled code keeps for itself. */
#define WARP_REGISTER RBX     /* the struct warp */
#define FRAME_REGISTER RBP    /* its frame */
#define CONTEXT_REGISTER R12  /* the struct code_context */
#define JIT_WARP_REGISTER R13 /* the struct jit_warp */
#define ACTIVE_REGISTER R14   /* a copy of the warp's `active` */

/* Fields of those structs, as the addresses of a sequence. These need the emitter as `e`. */
#define FIELD_AT(name, type, field) address_at(sequence_pinned(&e->sequence, name), offsetof(type, field))
#define WARP_AT(field) FIELD_AT(WARP_REGISTER, struct warp, field)
#define CONTEXT_AT(field) FIELD_AT(CONTEXT_REGISTER, struct code_context, field)
#define JIT_WARP_AT(field) FIELD_AT(JIT_WARP_REGISTER, struct jit_warp, field)

/* The same fields, as operands for the assembler. */
#define FIELD(name, type, field) x86_memory(name, offsetof(type, field), sizeof(__typeof__(((type *)0)->field)))
#define WARP_FIELD(field) FIELD(WARP_REGISTER, struct warp, field)
#define CONTEXT_FIELD(field) FIELD(CONTEXT_REGISTER, struct code_context, field)
#define JIT_WARP_FIELD(field) FIELD(JIT_WARP_REGISTER, struct jit_warp, field)

/* One word for each lane of a warp, in a vector for each piece. Pieces that are known to be equal are one value, and so
 * are computed once. It is absent if the first is 0. */
struct lanes {
    host_value pieces[PIECES];
};

/* A 64-bit value as origin + index × scale, which is how most irregular addresses are made. */
struct indexed {
    host_value origin;
    struct lanes index;
    uint32_t scale; /* 0 if the value has no such form */
    bool is_signed; /* the index is */
};

/* What the code has in hand of one register. With all zeros, it has nothing, and the register is in the frame. */
struct value {
    struct pattern pattern;
    host_value base;       /* of the pattern; it may be absent if `words` are not */
    struct lanes words[2]; /* by slot */
    struct indexed indexed;
    bool may_have_odd_nans; /* it is an f32 whose NaNs have yet to be made canonical */
    bool is_flushed;        /* it is an f32 that is not subnormal */
    uint8_t slots;          /* if it is unsaved */
    bool is_unsaved;        /* in its home: the warp's scalars if it has a pattern, else the frame */
    bool is_spread;         /* it has a pattern, and is in the frame too */
    bool is_listed;         /* in the emitter's `listed` */
};

struct emitter {
    struct arena scratch;
    struct arena *lasting; /* for what the code points to */
    const struct plan *plan;
    const struct chunk *chunk;
    struct assembler assembler;
    struct sequence sequence;
    struct registers registers;
    x86_label *entries; /* see entry_label */
    x86_label leave;    /* returns with the exit that RAX points to */
    x86_label at_fault; /* returns with EXIT_AT_FAULT */

    /* The block */
    const struct plan_block *block;
    enum version version;
    host_value active;           /* the running lanes, as a mask */
    struct value *values;        /* by slot */
    LIST(uint32_t) listed;       /* the slots whose values may not be all zeros */
    struct host_address *places; /* by site: where the base of a check that others share lies in the host's memory */
    bool has_stored;
    LIST(uint32_t) loop_sums;  /* see loop_sums.h */
    scalar_list final_scalars; /* at its end */

    /* While the block is emitted for one lane at a time (lane_by_lane.h) */
    host_value lane;       /* its number; else 0 */
    x86_label all_at_once; /* the block's usual code, to which a failed check goes */

    /* The operation */
    const struct op *op;
    const struct op_plan *op_plan;
    host_value lanes;   /* that perform it, as a mask */
    struct lanes guard; /* if it has one; read beforehand, as one of its results may take the guard's slot */

    /* The restart point */
    struct exit restart;
    x86_label bail_out; /* returns with that exit; 0 until a check needs it */
    bool has_effects;   /* something that lasts has happened since then */
};

/* The label of a block's code in the present version, or 0 if it is in another chunk. */
static inline x86_label entry_label(const struct emitter *e, const struct plan_block *block)
{
    size_t number = (size_t)(block - e->plan->blocks.items);
    if (number < e->chunk->first_block || number >= e->chunk->end_block)
        return 0;
    return e->entries[(number - e->chunk->first_block) * VERSIONS + e->version];
}

/* The number of the operation that is being emitted. */
static inline uint32_t op_number(const struct emitter *e)
{
    return (uint32_t)(e->op - e->plan->kernel->ops.items);
}

/* The pattern of one of its inputs, or with the number after the last, of its guard. */
static inline struct pattern input_pattern(const struct emitter *e, unsigned index)
{
    return e->op_plan->patterns[e->op->out_count + index];
}

/* Whether all 32 lanes are sure to perform it. */
static inline bool all_lanes_perform(const struct emitter *e)
{
    return e->version == VERSION_WHOLE && e->op->guard == GUARD_NONE;
}
