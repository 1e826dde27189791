/* A plan for compiling one kernel for one size of CTA: its blocks, which registers need no vector, and how each
 * operation is to be done. Making it takes no LLVM.
 *
 * Compiled code keeps a register whose lanes follow a pattern as one number, in the warp's `scalars`, and all others in
 * the frame, as the interpreter does. A plan only predicts. Patterns are checked on each way in from the interpreter,
 * and compiled code hands back to it whenever a check of its own fails, so a wrong prediction costs only time. */
#pragma once

#include "exec/warp.h"
#include "ptx/isa/form.h"

#include <stdatomic.h>

/* Each active lane holds one number, the base, plus a constant step of its own. */
struct pattern {
    const int32_t *steps; /* by lane, from 0 for the first; null if all are 0. Equal steps have one address. */
    uint64_t known;       /* the base's low bits */
    uint8_t known_bits;
    uint8_t slots; /* 0 if there is no pattern */
};

enum { ALL_BITS_KNOWN = 64 };

static inline bool pattern_is_uniform(struct pattern pattern)
{
    return pattern.slots && !pattern.steps;
}

static inline bool pattern_is_constant(struct pattern pattern)
{
    return pattern.known_bits == ALL_BITS_KNOWN;
}

static inline int32_t pattern_step(struct pattern pattern, unsigned lane)
{
    return pattern.steps ? pattern.steps[lane] : 0;
}

struct step_range {
    int64_t least, most;
};

static inline struct step_range pattern_range(struct pattern pattern)
{
    struct step_range range = {0, 0};
    FOR_EACH_LANE(lane)
        range = (struct step_range){MIN(range.least, pattern_step(pattern, lane)),
                                    MAX(range.most, pattern_step(pattern, lane))};
    return range;
}

struct scalar {
    uint32_t slot;
    struct pattern pattern;
};

typedef LIST(struct scalar) scalar_list;

enum __attribute__((packed)) method {
    METHOD_CONSTANT, /* its results are known */
    METHOD_ARITHMETIC,
    METHOD_THREAD_POSITION,
    METHOD_CTA_POSITION,
    METHOD_GRID_EXTENT,
    METHOD_LOAD,
    METHOD_STORE,
    METHOD_SHUFFLE,
    METHOD_DEFERRED, /* a load that is done with the next */
    METHOD_HANDLER,
    /* These end a block. */
    METHOD_BRANCH,
    METHOD_BARRIER,
    METHOD_INTERPRETER,
};

struct step {
    enum method method;
    struct pattern *patterns; /* by operand: its results, its inputs, and its guard */
    bool *is_dead_after;      /* likewise */
    const int32_t *sources;   /* of a shuffle: the lane that each lane reads, less the one that the first lane reads */
    uint32_t first_source;
    uint32_t deferred; /* the loads just before this one that wait for it */
};

static inline bool op_widens(const struct op *op)
{
    return strstr(op->form->syntax, ".wide");
}

/* How compiled code has left a warp. */
struct exit {
    enum {
        EXIT_BEFORE_OP,  /* which the interpreter must perform */
        EXIT_AT_PARTING, /* the same, for a branch that only some lanes take; it lists just the scalars that they need
                          */
        EXIT_AFTER_OP,   /* whose handler has faulted, or changed the warp's paths */
        EXIT_AFTER_BARRIER,
        EXIT_TO_BLOCK,
    } kind;
    uint32_t op;
    scalar_list scalars;
};

enum { LONGEST_GROUP = 16 };

/* loads.c: does what the handlers of an operation and of the loads deferred to it would. */
typedef void group_handler(struct warp *warp, const struct op *last, uint32_t mask, uint32_t deferred);
group_handler run_loads;
bool can_defer_load(const struct op *op);

/* Runs from a block, counted from its chunk's first, and returns the number of an exit. It is given all the addresses
 * that it needs, and so serves any process. */
typedef uint32_t compiled_code(struct warp *warp, uint32_t block, group_handler *run_group);

/* Blocks that are compiled together, once they are hot. */
struct chunk {
    uint32_t first_block, end_block;
    _Atomic(compiled_code *) code; /* set last */
    LIST(struct exit) exits;
    _Atomic int64_t coldness; /* the operations that the interpreter must still perform here before it is hot */
    bool was_tried;
};

struct plan_block {
    uint32_t first, end; /* operations */
    scalar_list scalars; /* at its start */
    uint64_t *live;      /* at its start: a set of registers, each named by its first slot */
    bool is_join;
    struct chunk *chunk;
    uint32_t place; /* in its chunk */
};

struct plan {
    struct arena arena;
    const struct kernel *kernel;
    struct extent block;
    bool generic_is_global; /* nothing in the kernel makes a generic address of another space */
    struct step *steps;     /* by operation */
    LIST(struct plan_block) blocks;
    struct plan_block **block_at; /* by operation; null inside a block */
    LIST(struct chunk) chunks;
    struct text_map all_steps;
};

/* Null if the kernel is too large, or when out of memory. */
struct plan *plan_create(const struct kernel *kernel, struct extent block, struct error *error);
void plan_free(struct plan *plan);

/* predict.c: fills in a step's method and its results' patterns from its inputs'. */
void predict(struct plan *plan, const struct op *op, struct step *step);

/* pattern.c */
struct pattern pattern_constant(uint64_t bits, unsigned slots);
/* The pattern of some sample values, with no more known than their lowest `known_bits`. */
struct pattern pattern_of(struct plan *plan, const uint64_t values[WARP_SIZE], unsigned slots, unsigned known_bits);
/* Values that fit a pattern, and lie far from where a 32-bit number wraps round. */
void pattern_sample(struct pattern pattern, uint64_t values[WARP_SIZE]);
/* What an operand of that many slots sees of a register. */
struct pattern pattern_narrowed(struct pattern pattern, unsigned slots);
/* What holds for both. */
struct pattern pattern_merged(struct pattern a, struct pattern b);
