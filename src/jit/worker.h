/* A host thread's part of the JIT, and a CTA's. */
#pragma once

#include "jit/runtime/context.h"
#include "jit/translation.h"

/* A jit_warp for each of the CTA's warps follows this. */
struct jit_cta {
    struct cta *cta;
    const struct plan *plan; /* whose scalars its warps may hold */
    bool ran_code;
};

struct jit_worker {
    struct code_context *context; /* null until it is needed */
    /* What the context has been filled for, or null. */
    const struct launch *launch;
    struct translation *translation; /* the best that has a plan */
    struct translation *special;     /* the launch's, even if that has none yet; or null */
    struct jit_cta *cta;
    bool has_sites_in_cta; /* some point into its shared memory */
    uint64_t work;         /* in warp instructions, or nearly */

    /* Since the special translation's assumptions were last judged */
    uint64_t failed_ops; /* that were interpreted though they had code */
    uint64_t work_when_judged;
};

/* Fills the worker's context for a CTA, as far as it is not already. False if the CTA must be interpreted: its kernel
 * has no plan yet, or memory has run out. */
bool worker_take_cta(struct jit_worker *worker, struct jit_cta *state, struct translation *translation);

/* Counts warp instructions that the worker has run. */
void worker_note_work(struct jit_worker *worker, uint64_t instructions);

/* Counts operations that it has interpreted in a chunk. Enough of them have the chunk compiled or, if it has been, may
 * show that the translation assumes too much. */
void worker_note_interpreted(struct jit_worker *worker, struct chunk *chunk, uint64_t ops);
