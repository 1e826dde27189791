/* A plan for compiling one kernel: its blocks, the chunks that they are compiled in, and how each operation is to be
 * done. Making it takes no LLVM.
 *
 * Compiled code keeps a register whose lanes follow a pattern (ir/analysis/pattern.h) as a scalar, and all others in
 * the frame, as the interpreter does. A plan only predicts. Patterns are checked on each way in from the interpreter,
 * and compiled code hands back to it whenever a check of its own fails, so a wrong prediction costs only time. */
#pragma once

#include "jit/code.h"

#include <stdatomic.h>

/* What a plan assumes of the launches that use it. */
struct plan_variant {
    struct extent block;
    bool has_registered_memory; /* so an address that is not the context's own is worth a second look */
};

/* How an operation is compiled. */
enum __attribute__((packed)) method {
    METHOD_CONSTANT, /* to nothing: its results, if it has any, are known */
    METHOD_ARITHMETIC,
    METHOD_POSITION, /* it reads %tid, %ctaid or %nctaid */
    METHOD_LOAD,
    METHOD_STORE,
    METHOD_SHUFFLE,
    METHOD_DEFERRED, /* a load that is done with the next (loads.h) */
    METHOD_HANDLER,  /* a call of the interpreter's handler */
    /* An operation with one of these ends its block. */
    METHOD_BRANCH,
    METHOD_BARRIER,
    METHOD_INTERPRETER, /* compiled code returns, and the interpreter takes a step */
};

/* The plan for one operation. */
struct op_plan {
    enum method method;
    const struct pattern *patterns; /* by operand: its results, its inputs, and its guard */
    const bool *is_dead_after;      /* by operand too */
    struct pattern sources;         /* of a shuffle: the lane that each lane reads */
    uint32_t deferred;              /* the loads just before this one that wait for it */
};

/* Blocks that are compiled together, as one function, once they are hot. */
struct chunk {
    uint32_t first_block, end_block;
    _Atomic(compiled_code *) code; /* set last, by the JIT's thread */
    LIST(struct exit) exits;
    _Atomic int64_t coldness; /* the operations that the interpreter must still perform here before it is hot */
    bool was_tried;
};

struct plan_block {
    uint32_t first, end;  /* operations */
    scalar_list scalars;  /* at its start */
    const uint64_t *live; /* at its start: a set of registers, each named by its first slot */
    bool is_join;         /* of some branch */
    struct chunk *chunk;
    uint32_t place; /* in its chunk */
};

struct plan {
    struct arena arena;
    const struct kernel *kernel;
    struct plan_variant variant;
    struct op_plan *ops;
    LIST(struct plan_block) blocks;
    struct plan_block **block_at; /* by operation; null inside a block */
    LIST(struct chunk) chunks;
};

/* Plans a kernel. Null if the kernel is too large, or when out of memory. */
struct plan *plan_create(const struct kernel *kernel, struct plan_variant variant, struct error *error);

/* Frees a plan, or does nothing with null. The code of its chunks is the code generator's. */
void plan_free(struct plan *plan);

/* The least and the greatest of a pattern's steps. */
struct step_range {
    int64_t least, most;
};

/* Finds that range for a pattern. */
static inline struct step_range pattern_range(struct pattern pattern)
{
    struct step_range range = {0};
    FOR_EACH_LANE(lane) {
        range.least = MIN(range.least, pattern_step(pattern, lane));
        range.most = MAX(range.most, pattern_step(pattern, lane));
    }
    return range;
}
