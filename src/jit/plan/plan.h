/* A plan for compiling one kernel: its blocks, the chunks that they are compiled in, and how each operation is to be
 * done. Once it is made, only its atomic fields change.
 *
 * Compiled code keeps a register whose lanes follow a pattern (ir/analysis/pattern.h) as a scalar, and all others in
 * the frame, as the interpreter does. Patterns are checked on each way in from the interpreter, and compiled code hands
 * back to it whenever a check of its own fails, so a wrong prediction costs only time. */
#pragma once

#include "exec/warp.h"
#include "ir/analysis/uniformity.h"

#include <stdatomic.h>

/* Registers that compiled code keeps as scalars: one number for each, in place of 32 lanes in the frame. */
typedef LIST(struct register_pattern) scalar_list;

/* How an operation is compiled. */
enum __attribute__((packed)) method {
    METHOD_CONSTANT, /* to nothing: its results, if it has any, are known */
    METHOD_ARITHMETIC,
    METHOD_POSITION,   /* it reads %tid, %ctaid, %nctaid or a %lanemask */
    METHOD_PARAMETER,  /* it loads one of the kernel's parameters */
    METHOD_ACCESS,     /* a load, a store, or a sum in shared memory */
    METHOD_COLLECTIVE, /* a shuffle, a vote or the like, which takes its handler unless the warp is whole */
    METHOD_HANDLER,    /* a call of the interpreter's handler */
    /* An operation with one of these ends its block. */
    METHOD_BRANCH,
    METHOD_BARRIER,
    METHOD_END,         /* of the thread */
    METHOD_INTERPRETER, /* compiled code returns, and the interpreter takes a step */
};

/* How an access finds its memory. It starts with the first of these, and moves on if that keeps failing. */
enum __attribute__((packed)) route {
    ROUTE_INLINE,     /* by a comparison with the bounds of shared memory, or of its site (runtime/sites.h) */
    ROUTE_REGISTERED, /* by asking the device, since it has been seen to reach registered memory */
    ROUTE_HANDLER,
};

/* The accesses of a kernel that are compiled inline. Any more take their handlers. */
enum { MOST_SITES = 8192 };

/* The plan for an operation with METHOD_ACCESS. */
struct access_plan {
    uint32_t site;   /* its number among them */
    uint32_t leader; /* the operation whose check covers this one too: an earlier one of its block, or itself */
    /* The operation's offset is the sum of these two. A variable's address is too large for a displacement, so the
     * site's bounds take in the far part. */
    int64_t far_offset;
    int32_t near_offset;
    /* What its own check covers: bytes around a pattern's base, or else around one lane's address. */
    int32_t start, end;
    bool writes;
    _Atomic(enum route) route;
};

/* The plan for one operation. */
struct op_plan {
    enum method method;
    const struct pattern *patterns; /* by operand: its results, its inputs, and its guard */
    const bool *is_dead_after;      /* by operand too */
    uint32_t final_results;         /* a bit for each result that outlasts the block, and is not written again in it */
    struct chunk *chunk;
    union {
        struct access_plan access;
        struct pattern sources; /* of a shuffle: the lane that each lane reads, if that is known */
    };
};

/* Blocks that are compiled together, once they are hot. */
struct chunk {
    uint32_t first_block, end_block;
    _Atomic bool awaits_compiler; /* it has no code yet, or a route has changed since */
    _Atomic int64_t coldness;     /* the operations that the interpreter must still perform here before it is hot */
};

/* Each block is compiled twice. Most of the time all 32 lanes run together, and their code then needs no masks. */
enum version { VERSION_WHOLE, VERSION_MASKED, VERSIONS };

struct plan_block {
    uint32_t first, end;                     /* operations */
    scalar_list scalars;                     /* at its start */
    const uint64_t *live;                    /* at its start: a set of registers, each named by its first slot */
    bool is_join;                            /* of some branch */
    _Atomic(const void *) entries[VERSIONS]; /* its code; or the plan's `no_code` */
};

struct code_context;
struct jit_warp;
struct exit;

/* Runs compiled code from an entry, for a warp. Gives the exit at which it stopped, or null if the CTA has ended. */
typedef const struct exit *code_runner(struct code_context *context, struct jit_warp *warp, const void *entry);

#define NO_BARRIER UINT32_MAX

struct plan {
    struct arena arena;
    const struct kernel *kernel;
    struct extent block; /* the size of CTA that it is for */
    struct assumptions assumptions;
    struct op_plan *ops;
    LIST(struct plan_block) blocks;
    struct plan_block **block_at; /* by operation; null inside a block */
    LIST(struct chunk) chunks;
    uint32_t site_count;
    uint32_t irregular_accesses; /* whose addresses have no pattern */
    uint32_t wanted_parameters;  /* these two are as in struct uniformity */
    bool wants_warps_inside;
    uint32_t quick_barrier; /* the one of the CTA's barriers that compiled code passes by itself, or NO_BARRIER */
    bool watches_stores;    /* the kernel polls or reads a clock, so its stores count as progress */
    bool leaves_no_trace;   /* compiled code changes only a warp's place, counts and registers */

    /* Code that all chunks share, which emit_stubs makes. */
    code_runner *run;
    const void *no_code; /* returns, with the warp at the start of a block */
    const void *give_up; /* returns with the context's `exit` */
};

/* Plans a kernel for one size of CTA. Null if the kernel is too large, or when out of memory. */
struct plan *plan_create(const struct kernel *kernel, struct extent block, const struct assumptions *assumptions,
                         struct error *error);

/* Frees a plan, or does nothing with null. Its code is its translation's. */
void plan_free(struct plan *plan);

/* Changes an access's route, and has its chunk compiled again. */
void plan_reroute(struct op_plan *op_plan, enum route route);

/* The pattern of an access's address. */
static inline struct pattern address_pattern(const struct op *op, const struct op_plan *op_plan)
{
    return op_plan->patterns[op->out_count];
}

/* The least and the greatest of a pattern's steps. */
struct step_range {
    int32_t least, most;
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
