/* What compiled code and its caller (run.c) agree on. The code holds no address: it is given all that it needs, so
 * code from the cache serves any process. */
#pragma once

#include "exec/warp.h"
#include "ir/analysis/uniformity.h"

/* Registers that compiled code keeps as scalars: one number for each, in place of 32 lanes in the frame. */
typedef LIST(struct register_pattern) scalar_list;

/* A warp's `engine_state`. */
struct jit_warp {
    bool holds_scalars; /* between turns: those of the block that is next are here, and not in the frame */
    uint64_t scalars[]; /* each pattern's base, by the register's first slot */
};

/* Lanes that have gone straight from a branch to its join, while compiled code runs the rest. The warp's own paths
 * learn of them only if the code cannot get to the join by itself, and that saves most of what divergence costs. */
struct parked_lanes {
    uint32_t join; /* an operation */
    uint32_t lanes;
};

struct code_context;

/* Has C perform an operation for compiled code, in place of a plain call of its handler. */
typedef void code_helper(struct warp *warp, const struct op *op, uint32_t mask, struct code_context *context);

/* What compiled code reads of its CTA and its launch, copied to one place so that it follows no chain of pointers. */
struct code_context {
    struct address_space memory;
    uint8_t *shared;
    uint64_t shared_limit;
    const uint8_t *parameters;
    const struct op *ops;
    uint32_t (*thread_positions)[3][WARP_SIZE];
    struct extent position, grid;

    code_helper *run_loads;      /* performs a load, and those that were deferred to it */
    code_helper *run_with_paths; /* performs an operation that may look at the warp's paths, or change them */
    const struct plan *plan;     /* for those two */

    uint32_t exit_lanes; /* written by the code, as enum exit_kind says */
    /* A stack, innermost last. The first entry is never used, and its join is NO_JOIN. Each of the others has a lane.
     */
    struct parked_lanes *last_parked;
    struct parked_lanes parked[WARP_SIZE + 1];
};

/* Why compiled code has returned. It has counted the instructions before the exit's operation. */
enum exit_kind {
    EXIT_TO_BLOCK,   /* that begins with the operation: it is in another chunk, or is the path's join */
    EXIT_BEFORE_OP,  /* which the interpreter must perform */
    EXIT_BEFORE_END, /* the same, for an exit or a return with no guard */
    EXIT_AT_PARTING, /* the same, for a branch that only `exit_lanes` take; it lists the scalars that they need */
    EXIT_AT_BARRIER, /* the same, with the barrier's inputs in the frame; it lists the next block's scalars */
    EXIT_AT_SYNC,    /* the same, for a barrier that only waits for the whole CTA, as __syncthreads() does */
    EXIT_AFTER_OP,   /* whose handler has faulted, or changed the paths; `exit_lanes` were active before it */
};

/* One of the places at which compiled code returns. */
struct exit {
    enum exit_kind kind;
    uint32_t op;
    scalar_list scalars; /* that the frame lacks there */
    uint32_t barrier;    /* for EXIT_AT_SYNC: which of the CTA's */
};

/* Runs a warp from the start of a block, counted from its chunk's first. Returns the number of one of its exits. */
typedef uint32_t compiled_code(struct warp *warp, uint32_t block, struct code_context *context, uint64_t *scalars);
