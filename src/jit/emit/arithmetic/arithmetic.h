/* Operations on numbers. Each gives the same bits as its meaning in exec/ops, whose row has `may_inline`; the JIT's
 * tests compare the two for every spelling. */
#pragma once

#include "jit/emit/core/values.h"

/* Emits the present operation, which has METHOD_ARITHMETIC. */
void emit_arithmetic(struct emitter *e);

/* Whether an operation with that method needs a check, as it widens a pattern whose lanes might wrap round. */
bool arithmetic_needs_check(const struct op *op, const struct op_plan *op_plan);
