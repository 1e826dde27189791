/* The ways from one block to another. Each of these comes after its block's sequence, which has saved every value. */
#pragma once

#include "jit/emit/core/emitter.h"

/* The register in which a block's sequence leaves the lanes that perform its last operation, if that has a guard. */
#define LANES_REGISTER RAX

/* Puts the running lanes' scalars where a block that follows the present one expects them. */
void assemble_edge(struct emitter *e, const struct plan_block *block);

/* Makes an operation the warp's `next`. It overwrites RCX. */
void assemble_set_next(struct emitter *e, uint32_t op);

/* Goes to the code of a block whose scalars are in place, in the present version. */
void assemble_jump_to(struct emitter *e, const struct plan_block *block);

/* Does both, for the block that begins with an operation, and sees to any lanes that wait there. */
void assemble_way_to(struct emitter *e, uint32_t first);

/* Performs the present operation, which is a branch. */
void assemble_branch(struct emitter *e);

/* Leaves the present operation to the interpreter, unless its guard lets no lane through. */
void assemble_interpreted_op(struct emitter *e);
