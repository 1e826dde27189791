/* Whether what a kernel does can change with what memory holds. If it cannot, two launches with the same arguments take
 * the same paths and touch the same addresses, so the sampler need not measure the demands of both. */
#pragma once

#include "ir/kernel.h"

/* Whether a value from memory may decide one of a compiled kernel's branches or addresses, or which of its lanes access
 * memory. True also if the analysis cannot tell. */
bool kernel_depends_on_data(const struct kernel *kernel);
