/* Shorthand for LLVM's builder. The functions that take a value or a type to be `like` serve scalars and vectors alike.
 */
#pragma once

#include "jit/llvm/emitter.h"

/* These need the emitter as `e`. BUILD(Add, a, b) is LLVMBuildAdd. */
#define BUILD(operation, ...) LLVMBuild##operation(e->builder, __VA_ARGS__, "")
#define MEMBER_PLACE(object, type, member) llvm_offset(e, object, offsetof(type, member))
#define MEMBER(object, type, member, llvm_type) llvm_load(e, llvm_type, MEMBER_PLACE(object, type, member))
#define WARP_PLACE(member) MEMBER_PLACE(e->warp, struct warp, member)
#define CONTEXT_PLACE(member) MEMBER_PLACE(e->context, struct code_context, member)
#define WARP(member, llvm_type) llvm_load(e, llvm_type, WARP_PLACE(member))
#define CONTEXT(member, llvm_type) llvm_load(e, llvm_type, CONTEXT_PLACE(member))

/* The type of integers of that many bits. */
LLVMTypeRef llvm_integer_type(struct emitter *e, unsigned bits);

/* `element` itself if `like` is a scalar, and else a vector of as many as `like` has. */
LLVMTypeRef llvm_like(LLVMTypeRef element, llvm_value like);

/* An integer of a type, or a vector with that integer in every element. */
llvm_value llvm_constant(LLVMTypeRef like, uint64_t bits);

/* A vector of these numbers. */
llvm_value llvm_constants(LLVMTypeRef element, const int32_t *values, unsigned count);

/* A pointer, moved by a constant. */
llvm_value llvm_offset(struct emitter *e, llvm_value place, int64_t bytes);

/* The place of an array's item, whose index is unsigned. */
llvm_value llvm_index(struct emitter *e, llvm_value place, llvm_value index, unsigned item_bytes);

/* A load that assumes no alignment. */
llvm_value llvm_load(struct emitter *e, LLVMTypeRef type, llvm_value place);

/* A store that assumes no alignment. */
void llvm_store(struct emitter *e, llvm_value value, llvm_value place);

/* Cuts or extends integers to that many bits. */
llvm_value llvm_resize(struct emitter *e, llvm_value value, unsigned bits, bool is_signed);

/* A vector with a scalar in every element. */
llvm_value llvm_splat(struct emitter *e, llvm_value scalar, unsigned count);

/* Picks elements by their numbers. Those of `second`, which may be null, follow those of `first`. */
llvm_value llvm_shuffle(struct emitter *e, llvm_value first, llvm_value second, const int32_t *picks, unsigned count);

/* Joins vectors of one type, a power of two of them, end to end. It overwrites `parts`. */
llvm_value llvm_concatenate(struct emitter *e, llvm_value *parts, unsigned count);

/* Compares integers with a constant. */
llvm_value llvm_compare(struct emitter *e, LLVMIntPredicate relation, llvm_value value, uint64_t constant);

/* A vector of 32 truths, as a mask. */
llvm_value llvm_mask_of(struct emitter *e, llvm_value truths);

/* A mask, as a vector of 32 truths. */
llvm_value llvm_truths_of(struct emitter *e, llvm_value mask);

/* The number of the lowest lane in a mask that is not empty. */
llvm_value llvm_first_lane(struct emitter *e, llvm_value mask);

/* Calls an intrinsic whose types all follow from its first argument's. */
llvm_value llvm_intrinsic(struct emitter *e, const char *name, llvm_value *arguments, unsigned count);

/* Calls a C function through a pointer. */
llvm_value llvm_call(struct emitter *e, LLVMTypeRef result, llvm_value function, llvm_value *arguments, unsigned count);

/* A new, empty basic block of the function. */
LLVMBasicBlockRef llvm_label(struct emitter *e);

/* Emits what follows into a basic block. */
void llvm_move_to(struct emitter *e, LLVMBasicBlockRef label);

/* Goes on in a new basic block if a condition holds, as it nearly always will, and else jumps to `otherwise`. */
void llvm_go_on_if(struct emitter *e, llvm_value holds, LLVMBasicBlockRef otherwise);
