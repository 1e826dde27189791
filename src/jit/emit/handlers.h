/* Calls of the interpreter's handlers, for the operations that have no code of their own here. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Emits such a call for the present operation. */
void emit_handler(struct emitter *e);
