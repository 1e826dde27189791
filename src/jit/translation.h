/* What jit.c keeps about a translation, and run.c reads. */
#pragma once

#include "jit/jit.h"
#include "jit/plan.h"

struct translation {
    _Atomic(struct plan *) plan; /* null until the kernel is hot */
    struct jit *jit;
    struct kernel *kernel;
    struct plan_variant variant;
    uint64_t instructions; /* warp instructions that its launches have run */
    bool is_hot;
    bool was_planned; /* even if that failed */
    struct translation *next_of_kernel;
    struct translation *next, **link; /* in the JIT's list of hot or of cold ones */
};
