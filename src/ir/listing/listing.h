/* Prints a compiled kernel for people to read: its routines, blocks and operations, each with its cost and with what
 * the uniformity analysis finds. `heddle inspect --listing` shows this, and it helps in a debugger too. */
#pragma once

#include "ir/analysis/uniformity.h"

#include <stdio.h>

/* Prints a kernel's listing. The evaluator is the executor's. False if that ran out of memory. */
bool kernel_print(FILE *file, const struct kernel *kernel, struct op_evaluator evaluator, struct error *error);

/* Prints one operation of a kernel, as in `@r2 r4.64 = add.s64 r6.64, 16`, with no end of line. */
void op_print(FILE *file, const struct kernel *kernel, const struct op *op);
