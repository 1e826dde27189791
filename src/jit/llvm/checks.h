/* Checks, restart points, and the ways out of compiled code. An operation calls `allow_checks`, then `check` for each
 * thing that it assumes, then `begin_effects`, and only then does what cannot be done twice. */
#pragma once

#include "jit/llvm/emitter.h"

/* Returns from the function, with a new exit. */
void leave(struct emitter *e, struct exit exit);

/* Makes a basic block that does so, and goes on where the builder was. */
LLVMBasicBlockRef label_that_leaves(struct emitter *e, struct exit exit);

/* Says that the interpreter could take over before an operation, once it has spread these scalars. */
void set_restart_point(struct emitter *e, uint32_t op, scalar_list scalars);

/* Makes the present operation the restart point, if anything that lasts has happened since the last. */
void allow_checks(struct emitter *e);

/* The basic block that leaves the warp to the interpreter at the restart point. */
LLVMBasicBlockRef bail_out_label(struct emitter *e);

/* Bails out to the restart point unless a condition holds. */
void check(struct emitter *e, llvm_value holds);

/* Makes the checks that were put off, since what follows will last. */
void begin_effects(struct emitter *e);

/* Adds instructions to the warp's counts, for its active lanes. */
void count_instructions(struct emitter *e, uint64_t instructions);

/* Saves the values and the counts, so that the warp is as it should be before the present operation. */
void save_state(struct emitter *e);
