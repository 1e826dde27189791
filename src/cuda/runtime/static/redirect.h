/* Sends the calls of a static runtime's public functions to Heddle's runtime, so that NVIDIA's code never starts. */
#pragma once

#include "cuda/runtime/static/symbols.h"

/* Writes a jump over the start of each function, in memory only. It does nothing unless they are those of CUDA 12 or
 * 13, or if that has been done. None of them may have run yet. `file` is for messages. */
void redirect_runtime(struct public_functions *functions, const char *file);
