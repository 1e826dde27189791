/* The ways from one block to another, and divergence that compiled code handles by itself. */
#pragma once

#include "jit/llvm/emitter.h"

/* Jumps to the block that begins with an operation, or leaves if that is in another chunk. The state must have been
 * saved. */
void go_to_block(struct emitter *e, uint32_t first);

/* Emits what happens between arriving at the present block, which is a join, and starting it. */
void emit_arrival_at_join(struct emitter *e);

/* Goes to the next block if the present operation's guard lets no lane through, and else goes on. The state must have
 * been saved. */
void skip_if_no_lanes(struct emitter *e);
