/* Emits one block: its operations, and then the way on from it. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Emits `e->block`, in `e->version`. */
void emit_block(struct emitter *e);
