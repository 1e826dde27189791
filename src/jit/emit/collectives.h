/* Operations that tell lanes apart: a thread's position, and what the lanes of a whole warp do together. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Emits the present operation, which has METHOD_POSITION. */
void emit_position(struct emitter *e);

/* Emits the present operation, which has METHOD_COLLECTIVE, for a whole warp. */
void emit_collective(struct emitter *e);
