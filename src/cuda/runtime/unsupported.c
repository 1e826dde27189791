/* Every other function of NVIDIA's runtime, so that any program loads, and learns by name what is missing. */
#include "cuda/runtime/entry.h"

#undef ENTERED
#define ENTERED(body) end_call(body)

#include "cuda/runtime/unsupported.def"
