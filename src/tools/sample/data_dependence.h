/* Whether what a kernel does can change with what memory holds. If it cannot, two launches with the same arguments take
 * the same paths and touch the same addresses, so the sampler need not watch both. */
#pragma once

#include "ir/kernel.h"

/* True if a value from memory may decide a branch, an address, or which lanes access memory; and if it cannot tell. */
bool kernel_depends_on_data(const struct kernel *kernel);
