/* A loop of one block often only feeds its floating-point results back into more arithmetic, which cannot tell one NaN
 * from another. Their NaNs are then made canonical once, on the way out of the loop, and not on every turn. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Whether the present block is such a loop for a register that it has just written. */
bool is_loop_sum(const struct emitter *e, uint32_t slot);

/* Lets the unsaved sums of the present block be saved as they are, and adds them to the emitter's `loop_sums`. */
void leave_loop_sums_as_they_are(struct emitter *e);

/* Makes those canonical, in the sequence of an edge to a block. */
void finish_loop_sums(struct emitter *e, const struct plan_block *block);
