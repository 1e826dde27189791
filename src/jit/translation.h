/* What jit.c keeps about a translation, and run.c reads. */
#pragma once

#include "jit/jit.h"
#include "jit/plan.h"

struct translation {
    _Atomic(struct plan *) plan; /* null until the kernel is hot */
    struct jit *jit;
    struct kernel *kernel;
    struct extent block;
    uint64_t instructions;
    bool is_hot, was_planned;
    struct translation *next_of_kernel, *next, **link; /* the last two are for the JIT's lists */
};
