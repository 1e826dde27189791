/* The registers of the block that is being emitted. They stay in the host's own registers while it runs, and only those
 * that outlive it are saved. */
#pragma once

#include "jit/llvm/emitter.h"

/* Forgets the last block's values, and learns which of the new block's are scalars. */
void values_begin_block(struct emitter *e);

/* The base of an operand that has a pattern. */
llvm_value read_base(struct emitter *e, struct operand operand);

/* One slot of an operand, as a vector of 32 words. */
llvm_value read_word(struct emitter *e, struct operand operand, unsigned slot);

/* An operand as one vector, with 64 bits for each lane if it has two slots. */
llvm_value read_vector(struct emitter *e, struct operand operand);

/* Makes a value from a base or a vector, of 32 or 64 bits. */
struct value value_from(struct emitter *e, llvm_value bits);

/* Gives the operation a result, under its guard. All its inputs must have been read. */
void deliver(struct emitter *e, unsigned index, struct value value);

/* Drops a register that is dead, or that a handler has written in the frame. */
void forget_value(struct emitter *e, uint32_t slot);

/* Drops the operation's operands that nothing reads after it. */
void forget_dead_values(struct emitter *e);

/* Drops what would not outlast a call. The values must have been saved. */
void forget_across_call(struct emitter *e);

/* Stores each value that has changed in its home. */
void save_values(struct emitter *e);

/* Puts an operand in the frame even if it is a scalar, so that a handler can read it. */
void spread_to_frame(struct emitter *e, struct operand operand);

/* Lists the scalars that the frame lacks, among a set of registers or, given null, among all. */
scalar_list list_scalars(struct emitter *e, const uint64_t *wanted);

/* After `save_values`, puts each register where a block that can follow expects it. */
void save_values_for(struct emitter *e, const struct plan_block *block);
