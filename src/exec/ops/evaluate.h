/* Works an operation out ahead of time, by its own handler, for compilers that know its inputs. */
#pragma once

#include "ir/op.h"

enum { MAX_EVALUATED_INPUTS = 4, MAX_EVALUATED_RESULTS = 2 };

/* Whether a compiler may replace an operation whose inputs are all known with its result. That holds only for simple
 * arithmetic on integers; floating point would depend on the modes of the thread that compiles. */
bool op_can_evaluate(const struct op *op);

/* Runs an operation that needs nothing but its operands, of one or two slots each. `inputs` has `lanes` values for the
 * first input, then as many for the second, and so on; `results` is filled in the same way. */
void op_evaluate(const struct op *op, unsigned lanes, const uint64_t *inputs, uint64_t *results);
