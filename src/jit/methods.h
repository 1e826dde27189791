/* Chooses how each operation of a plan is compiled. */
#pragma once

#include "jit/plan.h"

/* Whether an operation must be the last of its block, because compiled code may not go straight on from it. */
bool op_ends_compiled_block(const struct op *op);

/* Sets the method of the operation at an index, from the patterns of its operands. */
void choose_method(struct plan *plan, struct uniformity *uniformity, uint32_t index);
