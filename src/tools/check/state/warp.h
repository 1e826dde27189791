/* The checker's state for one warp, in a struct for each part of the checker. Its CTA's state owns it (cta.h). */
#pragma once

#include "ir/op.h"
#include "tools/check/state/pending.h"

enum { MOST_CTA_WARPS = 32 };

/* The times up to which other threads' accesses come before this warp's (sync/ordering.h). */
struct warp_ordering {
    uint32_t after_cta;                         /* those of every thread of the CTA */
    uint32_t after_warps[MOST_CTA_WARPS];       /* those of every lane of each warp */
    uint32_t after_lanes[WARP_SIZE][WARP_SIZE]; /* for each lane, those of each lane of this warp */
    uint32_t acquired[WARP_SIZE];               /* the time of the latest strong write that each lane has seen */
};

/* Which registers hold uninitialised values (uninitialised/origins.h). */
struct register_origins {
    bool has_any;      /* some register may; until then the rest is stale */
    uint32_t *origins; /* laid out as the registers are */
    uint32_t slots;
};

/* The last pointer that one load has given each lane (accesses/overruns.h). */
struct loaded_pointer {
    uint32_t lanes; /* those that have one */
    uint32_t frame; /* of the call in which it ran */
    uint64_t values[WARP_SIZE];
};

/* The copies that a wait for their group will complete (async/waits.h). */
struct warp_copies {
    pending_list small;                                       /* both sides of cp.async */
    pending_list bulk_reads;                                  /* of shared memory, by bulk stores */
    pending_list bulk_writes;                                 /* to global memory, by bulk stores */
    uint32_t small_groups[WARP_SIZE], bulk_groups[WARP_SIZE]; /* how many each lane has committed */
};

/* A register that a wgmma writes. */
struct accumulator {
    uint32_t wgmma; /* its number among the warp's, from 1; or 0 for none */
    const struct op *op;
};

/* The wgmmas that the warp has issued (async/wgmma.h). */
struct warp_wgmmas {
    bool has_pending;                 /* no wait has covered some, so each step is checked for their registers */
    uint32_t completed;               /* how many a wait has covered */
    pending_list reads;               /* of shared memory */
    struct accumulator *accumulators; /* by register slot */
    uint32_t slots;
};

struct checked_warp {
    struct register_origins registers;
    struct warp_wgmmas wgmmas;
    struct warp_ordering ordering;
    struct warp_copies copies;

    struct shadow_words local; /* of the lanes' local memory, one after another */
    uint32_t local_bytes;      /* of each lane, that have a shadow */

    struct loaded_pointer *pointers; /* by the number of their anchor, less one (ir/notes/notes.h) */

    /* Since its last barrier, each lane's latest branch that encloses one (sync/barriers.h). */
    const struct op *barrier_branches[WARP_SIZE];

    /* The members of a collective operation that have taken another path, and have yet to come (sync/collectives.h). */
    const struct op *collective;
    uint32_t absent_members;
};
