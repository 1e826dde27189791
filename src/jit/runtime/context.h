/* What compiled code and the C around it agree on. */
#pragma once

#include "jit/plan/plan.h"

/* A warp's `engine_state`. Those of a CTA's warps lie one after another. */
struct jit_warp {
    const void *resume; /* while its CTA's warps run together: the code that its next turn starts with */
    struct warp *warp;
    const uint32_t (*positions)[WARP_SIZE]; /* %tid, by axis */
    uint32_t first_position[3];             /* of its first lane */
    uint32_t bit;                           /* in a mask of warps */
    bool holds_scalars; /* between turns: those of the block that is next are here, and not in the frame */
    uint64_t scalars[]; /* each pattern's base, by the register's first slot */
};

/* The size of one, for a kernel. */
static inline size_t jit_warp_bytes(const struct kernel *kernel)
{
    return sizeof(struct jit_warp) + kernel->most_frame_slots * sizeof(uint64_t);
}

/* Why compiled code has returned. */
enum exit_kind {
    EXIT_AT_BLOCK,   /* the warp's `next` begins a block that has no code, or is where its paths meet */
    EXIT_BEFORE_OP,  /* which the interpreter must perform */
    EXIT_AT_BRANCH,  /* which the context's `exit_lanes` take */
    EXIT_AT_END,     /* of the running lanes' threads */
    EXIT_AT_BARRIER, /* with its inputs in the frame; the exit lists the next block's scalars */
    EXIT_AFTER_OP,   /* whose handler has changed the paths; the context has the lanes that were active */
    EXIT_AT_FAULT,   /* which a handler has reported */
};

#define NO_OP UINT32_MAX

/* One of the places at which compiled code returns. */
struct exit {
    enum exit_kind kind;
    uint32_t op;
    scalar_list scalars;    /* that the frame lacks there */
    uint32_t overcounted;   /* instructions that the warp's counts include, and that the interpreter will count again */
    uint32_t failed_access; /* for EXIT_BEFORE_OP: the operation whose addresses failed their check, or NO_OP */
    uint32_t barrier;       /* for EXIT_AT_BARRIER: as plain_barrier_of gives it */
};

/* An entry of the stack of divergence (runtime/divergence.h). */
struct waiting_lanes {
    uint32_t join; /* where they will meet the running lanes */
    uint32_t op;   /* where they go on from; for the join itself, `lanes` is all its members */
    uint32_t lanes;
};

/* What one access knows of the memory that it last reached (runtime/sites.h). An address register passes the check if
 * it is less than `limit` beyond `origin`, and that distance from `host` is then its place. */
struct access_site {
    uint64_t origin, limit;
    uint8_t *host;
    uint32_t failures;
    uint32_t work_at_first_failure;
};

enum { STAGED_WORDS = 4, STAGED_RESULTS = 32, SPILL_BYTES = 256 * KIB };

/* All that compiled code needs beyond its warp, in one place so that it follows no chain of pointers. Each host thread
 * has its own. */
struct code_context {
    /* Set while compiled code gives the CTA's warps their turns by itself. These three are masks of warps. */
    bool runs_together;
    uint32_t live_warps;
    uint32_t running_warps; /* the rest of the living wait at the plan's quick barrier */
    uint32_t warps_due;     /* that have yet to have their turn in this round */
    struct jit_warp *first_warp;

    /* The CTA and its launch */
    uint8_t *shared;
    uint64_t shared_limit;
    struct extent position, grid;
    const struct address_space *memory;
    const struct plan *plan;

    /* Written on the way out */
    struct jit_warp *last_warp;
    uint32_t last_active; /* its active lanes, as the code knew them */
    const struct exit *exit;
    uint32_t exit_lanes;

    uint32_t next_join; /* the running lanes' own, or NO_JOIN */
    struct waiting_lanes *last_waiting;
    struct waiting_lanes waiting[2 * WARP_SIZE]; /* the first has only a join: the one that the warp itself expects */

    /* Words by lane, on their way between vectors and single lanes */
    _Alignas(HOST_LINE_BYTES) uint32_t staged_indices[WARP_SIZE];
    uint32_t staged_words[STAGED_WORDS][WARP_SIZE];
    uint32_t staged_results[STAGED_RESULTS][WARP_SIZE];

    uint8_t spills[SPILL_BYTES];
    uint8_t parameters[MAX_KERNEL_PARAM_BYTES];
    struct access_site sites[MOST_SITES];
};
