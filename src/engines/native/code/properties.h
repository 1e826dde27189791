/* What a compiled kernel's operations tell about running it on a real GPU. Each function goes through the whole kernel.
 */
#pragma once

#include "ir/kernel.h"

/* Why no real GPU can run a kernel in Heddle's place, as in "it calls printf"; or null. */
const char *kernel_why_not_native(const struct kernel *kernel);

/* Whether a kernel reads a clock, which a real GPU does not share with the simulated one. */
bool kernel_reads_clock(const struct kernel *kernel);

/* Whether a kernel reads the number of its SM, or how many SMs there are. */
bool kernel_reads_sm_numbers(const struct kernel *kernel);

/* Whose writes a kernel may wait for in a loop. A zeroed struct is a kernel that waits for nobody. */
struct spin_waits {
    bool for_gpu;  /* those of other CTAs, or of other kernels */
    bool for_host; /* those of the host or of a copy too */
};

/* Finds out whose writes a kernel may wait for. Returns false when out of memory. */
bool kernel_find_spin_waits(const struct kernel *kernel, struct spin_waits *waits);
