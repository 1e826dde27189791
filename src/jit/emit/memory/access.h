/* Loads, stores, and sums in shared memory. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Emits the present operation, which has METHOD_ACCESS, by a route other than its handler. */
void emit_access(struct emitter *e, enum route route);

/* Emits the present operation, which has METHOD_PARAMETER. */
void emit_parameter(struct emitter *e);
