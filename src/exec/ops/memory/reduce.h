/* The reductions of `red`, for the other instructions that make them. */
#pragma once

#include "ir/op.h"

/* Combines a value into an aligned element, as the operation's .add, .min, .inc, .and, ... says. */
void reduce_in_place(const struct op *op, enum ptx_type type, uint8_t *place, bool in_global, uint64_t value);
