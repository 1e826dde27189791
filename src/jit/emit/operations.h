/* Emits any operation, by its method. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Makes the operation at an index the present one. */
static inline void move_to_op(struct emitter *e, uint32_t index)
{
    e->op = &e->plan->kernel->ops.items[index];
    e->op_plan = &e->plan->ops[index];
}

/* Adds the present operation to the block's sequence, but not to the warp's counts. Returns false if it ends its block,
 * and so has yet to be performed after the sequence. */
bool emit_op(struct emitter *e);
