/* The emitter turns one chunk of a plan into a function of LLVM's IR. This is its state, which the files of this folder
 * share; each has a header for its own part.
 *
 * Compiled code has no slow paths and reports no faults. It checks that the quick way is right, and if not, bails out:
 * it leaves the warp to the interpreter at the last restart point. So nothing that lasts may happen between a restart
 * point and a check (checks.h). */
#pragma once

#include "jit/plan.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef llvm_value;

/* Bytes around a register's base, as an address, that have been found to be there. */
struct checked_range {
    llvm_value place;       /* the host's address for the base; null if nothing has been checked */
    int64_t start, end;     /* as offsets from the base */
    int64_t aligned_offset; /* the base plus this is a multiple of `alignment` */
    unsigned alignment;
    enum space space;
    bool is_writable; /* the check allows stores too */
};

/* What the code has in hand of one register. With all zeros, it has nothing, and the register is in the frame. */
struct value {
    struct pattern pattern;
    llvm_value base;     /* if it has a pattern */
    llvm_value words[2]; /* a vector of each of its slots */
    llvm_value whole;    /* a vector of both, as 64 bits */
    llvm_value number;   /* a vector of f32, before its NaNs were made canonical */
    bool is_flushed;     /* `number` has no subnormals */
    uint8_t slots;       /* if it is unsaved */
    bool is_unsaved;     /* in its home: the warp's scalars if it has a pattern, else the frame */
    bool is_spread;      /* it has a pattern, and is in the frame too */
    bool is_listed;      /* in the emitter's `listed` */
    struct checked_range checked;
};

struct emitter {
    struct arena scratch;
    struct plan *plan;
    struct chunk *chunk;
    LLVMContextRef llvm;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i8, i32, i64, pointer;

    /* The function */
    llvm_value function;
    llvm_value warp, context, scalars; /* its parameters: see compiled_code */
    llvm_value frame;
    LLVMBasicBlockRef *starts;   /* by a block's place */
    LLVMBasicBlockRef *arrivals; /* the same, but before a join's lanes have met */

    /* The block */
    const struct plan_block *block;
    llvm_value active;     /* the running path's lanes, as a mask */
    llvm_value is_active;  /* the same, as a vector of truths */
    struct value *values;  /* by slot */
    LIST(uint32_t) listed; /* the slots whose values may not be all zeros */
    uint64_t uncounted;    /* instructions before this operation that the warp's counts lack */
    bool has_stored;

    /* The operation */
    const struct op *op;
    const struct op_plan *op_plan;
    llvm_value is_chosen; /* its guard, as a vector of truths; null with no guard */
    llvm_value lanes;     /* that perform it, as a mask */

    /* The restart point */
    struct exit restart;
    LLVMBasicBlockRef bail_out;  /* returns with that exit; null until a check needs it */
    bool has_effects;            /* something that lasts has happened since then */
    LIST(llvm_value) may_be_nan; /* results of f64, which the handler must work out if they are NaNs */
};

/* The number of the operation that is being emitted. */
static inline uint32_t op_number(const struct emitter *e)
{
    return (uint32_t)(e->op - e->plan->kernel->ops.items);
}

/* control.c: fills `e->function`, and lists the chunk's exits. */
void emit_chunk(struct emitter *e);

/* Each of these emits the present operation, for one method. */

/* arithmetic.c: an operation on numbers, on bases if its result has a pattern and else on vectors. */
void emit_arithmetic(struct emitter *e);
/* access.c: a load whose address has a pattern. */
void emit_load(struct emitter *e);
/* access.c: a store whose address has a pattern. */
void emit_store(struct emitter *e);
/* lanes.c: a read of %tid, %ctaid or %nctaid. */
void emit_position(struct emitter *e);
/* lanes.c: a shuffle whose sources are known. */
void emit_shuffle(struct emitter *e);
/* handlers.c: a call of the interpreter's handler. */
void emit_handler(struct emitter *e);
/* branches.c: a branch, with the ways to both its successors. */
void emit_branch(struct emitter *e);
