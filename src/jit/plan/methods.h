/* Chooses how each operation of a plan is compiled. */
#pragma once

#include "jit/plan/plan.h"

/* Whether an operation must be the last of its block, because compiled code may not go straight on from it. */
bool op_ends_compiled_block(const struct op *op);

/* Sets the method of the operation at an index, from the patterns of its operands, and adds what follows from it to
 * the plan's facts about the whole kernel. */
void choose_method(struct plan *plan, struct uniformity *uniformity, uint32_t index);

/* The barrier of an operation with METHOD_BARRIER, if it is known and only waits for the whole CTA, as __syncthreads()
 * does. Otherwise NO_BARRIER. */
uint32_t plain_barrier_of(const struct op *op, const struct op_plan *op_plan);
