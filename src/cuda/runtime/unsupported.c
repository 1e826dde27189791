/* Every other function of NVIDIA's runtime, so that any program loads, and learns by name what is missing. */
#include "cuda/runtime/runtime.h"

#define UNSUPPORTED(name)                    \
    EXPORT enum status name(void)            \
    {                                        \
        return conclude(unsupported(#name)); \
    }
#define UNSUPPORTED_WITH_TWIN(name, suffix) UNSUPPORTED(name) UNSUPPORTED(name##suffix)

#include "cuda/runtime/unsupported.def"
