/* Where a thread can go from an operation. */
#pragma once

#include "ir/kernel.h"

/* Whether it is sure that a thread at this operation stays in a loop for ever, with no way to return, exit or trap. */
bool op_never_leads_out(const struct kernel *kernel, const struct op *start);
