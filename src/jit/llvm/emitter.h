/* Turns a chunk of a plan into LLVM IR.
 *
 * Compiled code has no slow paths and reports no faults. It checks that the quick way is right, and if not, leaves the
 * warp to the interpreter at the last checkpoint. So nothing that lasts may happen between a checkpoint and a check. */
#pragma once

#include "jit/plan.h"

#include <llvm-c/Core.h>

typedef LLVMValueRef ir;

/* Bytes around a register's base, as an address, that have been found to be there. */
struct checked_range {
    ir place; /* the host's address for the base */
    int64_t start, end, aligned_offset;
    unsigned alignment;
    enum space space;
    bool is_writable; /* the check allows stores too */
};

/* What the code has in hand of one register. With all zeros, it is in the frame. */
struct value {
    struct pattern pattern;
    ir base;            /* if it has a pattern */
    ir words[2], whole; /* vectors of its slots, and of both as 64 bits */
    ir number;          /* a vector of f32, before its NaNs were made canonical */
    bool is_flushed;    /* `number` has no subnormals */
    uint8_t slots;      /* if it is unsaved */
    bool is_unsaved;    /* in its home: the warp's scalars if it has a pattern, else the frame */
    bool is_spread;     /* it has a pattern, and is in the frame too */
    bool is_listed;
    struct checked_range checked;
};

struct emitter {
    struct arena scratch;
    struct plan *plan;
    struct chunk *chunk;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i32, i64, pointer;
    ir function, warp, frame, scalars, active;
    LLVMBasicBlockRef *labels; /* by a block's place */

    const struct plan_block *block;
    const struct op *op;
    const struct step *step;
    ir is_active; /* `active`, as a vector of truths */
    ir is_chosen; /* the same for the operation's guard; null with no guard */
    ir lanes;     /* that perform it, as a mask */

    struct value *values; /* by slot */
    LIST(uint32_t) listed;
    uint64_t uncounted; /* PTX instructions before this operation that the warp's counts lack */

    struct exit checkpoint;
    LLVMBasicBlockRef retreat; /* to it; null until needed */
    bool has_effects;          /* since then */
    bool has_stored;           /* in this block */
    LIST(ir) doubtful;         /* results of f64, which the handler must work out if they are NaNs */
};

#define BUILD(operation, ...) LLVMBuild##operation(e->builder, __VA_ARGS__, "")
#define MEMBER_PLACE(object, type, member) ir_offset(e, object, offsetof(type, member))
#define MEMBER(object, type, member, ir_type) ir_load(e, ir_type, MEMBER_PLACE(object, type, member))

/* ir.c. Those that take a value or a type to be `like` serve scalars and vectors alike. */
LLVMTypeRef ir_integer_type(struct emitter *e, unsigned bits);
LLVMTypeRef ir_like(LLVMTypeRef element, ir like);
ir ir_constant(LLVMTypeRef like, uint64_t bits);
ir ir_constants(LLVMTypeRef element, const int32_t *values, unsigned count);
ir ir_offset(struct emitter *e, ir place, int64_t bytes);
ir ir_index(struct emitter *e, ir place, ir index, unsigned item_bytes);
ir ir_load(struct emitter *e, LLVMTypeRef type, ir place);
void ir_store(struct emitter *e, ir value, ir place);
ir ir_resize(struct emitter *e, ir value, unsigned bits, bool is_signed);
ir ir_splat(struct emitter *e, ir scalar, unsigned count);
ir ir_shuffle(struct emitter *e, ir first, ir second, const int32_t *picks, unsigned count);
/* Of vectors, all of one type, and a power of two of them. Overwrites them. */
ir ir_concatenate(struct emitter *e, ir *parts, unsigned count);
ir ir_compare(struct emitter *e, LLVMIntPredicate relation, ir value, uint64_t constant);
ir ir_mask_of(struct emitter *e, ir truths);
ir ir_truths_of(struct emitter *e, ir mask);
/* An intrinsic whose types all follow from its first argument's. */
ir ir_intrinsic(struct emitter *e, const char *name, ir *arguments, unsigned count);
LLVMBasicBlockRef ir_label(struct emitter *e);

/* values.c */
void values_begin_block(struct emitter *e);
/* An operand's base, one of its slots, or all of them as one vector. */
ir read_base(struct emitter *e, struct operand operand);
ir read_word(struct emitter *e, struct operand operand, unsigned slot);
ir read_vector(struct emitter *e, struct operand operand);
/* A value from a base or a vector, of 32 or 64 bits. */
struct value value_from(struct emitter *e, ir bits);
/* Gives the operation a result, under its guard. All its inputs must have been read. */
void deliver(struct emitter *e, unsigned index, struct value value);
void forget_value(struct emitter *e, uint32_t slot);
void forget_vectors(struct emitter *e);
void save_values(struct emitter *e);
void spread_to_frame(struct emitter *e, struct operand operand);
/* The scalars that the frame lacks, among a set of registers or else all. */
scalar_list list_scalars(struct emitter *e, const uint64_t *wanted);
/* After `save_values`: puts each where the block expects it. */
void save_values_for(struct emitter *e, const struct plan_block *block);

/* control.c. `allow_checks` comes before an operation's `check`s, and `begin_effects` before what it makes last. */
void allow_checks(struct emitter *e);
void check(struct emitter *e, ir holds);
void begin_effects(struct emitter *e);
/* Fills `e->function`, and the chunk's exits. */
void emit_chunk(struct emitter *e);

void emit_arithmetic(struct emitter *e);
void emit_load(struct emitter *e);
void emit_store(struct emitter *e);

/* lanes.c */
void emit_position(struct emitter *e);
void emit_shuffle(struct emitter *e);
ir emit_first_lane(struct emitter *e, ir mask);
