/* NVTX ranges. NVTX loads the library that NVTX_INJECTION64_PATH names, and lets it fill in the calls that it wants. A
 * launch is in the ranges that its thread has pushed, and in those that any thread has started. The device hears of
 * them only with a launch. */
#pragma once

#include <stdint.h>

/* Returns the device's handle for the set of ranges that this thread is in, or 0 if it is in none. */
uint32_t nvtx_current_ranges(void);
