/* Uniformity: which operands of a kernel are the same in all the lanes of a warp, or differ by constant steps
 * (pattern.h), and so which branches can part a warp's lanes.
 *
 * The results are predictions. They assume that no sum wraps round between two lanes, and that lanes which part meet
 * again only at their join or at a branch's target. A client whose values would depend on a pattern must check it when
 * the kernel runs. */
#pragma once

#include "ir/analysis/liveness.h"
#include "ir/analysis/pattern.h"
#include "ir/kernel.h"

/* The most inputs and results of an operation that is given to an evaluator. */
enum { MOST_SAMPLED_INPUTS = 4, MOST_SAMPLED_RESULTS = 2 };

/* The executor's way to work an operation out ahead of time: op_can_evaluate and op_evaluate. */
struct op_evaluator {
    bool (*can_evaluate)(const struct op *op);
    void (*evaluate)(const struct op *op, unsigned lanes, const uint64_t *inputs, uint64_t *results);
};

/* The words at the start of a kernel's parameters that an analysis can be told. */
enum { KNOWABLE_PARAMETER_WORDS = 32 };

/* What an analysis may assume beyond the kernel's code, which gives more patterns. It starts zeroed. */
struct assumptions {
    uint32_t known_parameters;                     /* a bit for each word */
    uint32_t parameters[KNOWABLE_PARAMETER_WORDS]; /* 0 where it is not known */
    /* An index is not negative, stays inside a uniform bound that it is clamped to, and stays in one row if it is
     * divided by a uniform width. That is so for all but the warps at an edge. */
    bool warps_are_inside;
};

struct uniformity_options {
    struct extent block; /* the size of a CTA, on which the patterns of %tid depend */
    struct assumptions assumptions;
    struct op_evaluator evaluator;
    uint32_t most_per_block; /* the registers whose patterns are followed into one block, besides numbers */
};

/* A register, by its first slot, and its pattern. */
struct register_pattern {
    uint32_t slot;
    struct pattern pattern;
};

struct block_uniformity {
    LIST(struct register_pattern) patterns; /* of the registers that are live at its start, and have one there */
    bool diverges;                          /* its last operation may send lanes different ways */
};

struct uniformity {
    const struct kernel *kernel;
    struct uniformity_options options;
    struct pattern **operands;       /* by operation, and then by operand: its results, its inputs, and its guard */
    struct block_uniformity *blocks; /* by block */
    bool generic_is_global;          /* nothing in the kernel makes a generic address of another space */
    struct step_table steps;

    /* The assumptions that would have saved some pattern. */
    uint32_t wanted_parameters;
    bool wants_warps_inside;
};

/* Analyses a compiled kernel. The liveness is of all its operations, and keeps its sets. The results lie in the arena.
 * Some shapes of code would take a time that grows with the square of their size; for those it gives null. */
struct uniformity *uniformity_find(struct arena *arena, const struct kernel *kernel, const struct liveness *liveness,
                                   struct uniformity_options options);

/* The lane that each lane reads in the OP_shuffle at an index, as a constant pattern; or no pattern. */
struct pattern uniformity_shuffle_sources(struct uniformity *uniformity, uint32_t index);

/* Whether an access is known to be to global or constant memory. */
bool uniformity_is_global_access(const struct uniformity *uniformity, const struct op *op);

/* Whether the operation at an index is an aligned load of one of the kernel's parameters. */
bool uniformity_loads_parameter(const struct uniformity *uniformity, uint32_t index);

/* Whether an operation's result has its pattern only because warps are assumed to be inside. */
bool pattern_assumes_inside(const struct op *op, const struct pattern *patterns);

/* For uniformity.c: sets the patterns of the results of the operation at an index from those of its inputs. */
void uniformity_apply_rules(struct uniformity *uniformity, uint32_t index);
