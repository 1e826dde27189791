/* Gives each operation the function that performs it. The subfolders of exec/ops hold those functions, and know only
 * opcodes, types and modifiers, so every front end shares them. */
#pragma once

#include "ir/kernel.h"

/* Sets op->run and op->may_inline. A front end calls it after op_complete, once the operation has its operands, and a
 * pass calls it again if it changes what the operation is. `simd` says which of the host's vector instructions the
 * handler may use. */
void op_choose_handler(struct op *op, enum simd_level simd);

/* False if no meaning fitted an operation, which is a gap in Heddle's tables. Such an operation faults when it runs. */
bool op_has_meaning(const struct op *op);
