/* Works an operation out ahead of time, by its own handler. */
#pragma once

#include "ir/op.h"

enum { MAX_EVALUATED_INPUTS = 4, MAX_EVALUATED_RESULTS = 2 };

/* The operation must need nothing but its operands, of one or two slots. Each of them has `lanes` values in turn. */
void op_evaluate(const struct op *op, unsigned lanes, const uint64_t *inputs, uint64_t *results);

/* Whether a compiler may work an operation out. Floating point would depend on the modes of the thread that compiles.
 */
bool op_can_evaluate(const struct op *op);
