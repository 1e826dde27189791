/* How the functional engine runs one CTA for a while: by compiled code, by the interpreter, or step by step under the
 * eyes of observers. Nothing here takes a lock; the calling thread has the CTA to itself. */
#pragma once

#include "device/engine/grid.h"
#include "jit/jit.h"

/* A grid's `engine_state`. */
struct functional_grid {
    struct translation *translation; /* null if its warps are only interpreted */
    bool was_translated;             /* the JIT has been asked for one */
};

/* A CTA's `engine_state`. The JIT's own state follows it. */
struct functional_cta {
    uint32_t followers; /* the next CTAs of the grid, which a thread has claimed to run in this one's place */
    struct jit_cta *jit;
};

/* The engine's own state of a grid. */
static inline struct functional_grid *functional_grid_of(const struct grid *grid)
{
    return grid->engine_state;
}

/* The engine's own state of a CTA. */
static inline struct functional_cta *functional_cta_of(const struct cta *cta)
{
    return cta->engine_state;
}

/* Has a grid's CTAs made with room for that state. It is called before the first is taken. */
void rounds_prepare_grid(struct grid *grid);

/* Starts a CTA, new or used, as the one of its grid with that index. */
void rounds_start_cta(struct cta *cta, uint64_t index);

/* Readies a CTA that another engine has begun, and that `grid_resume_cluster` has given. */
void rounds_resume_cta(struct cta *cta);

/* Gives each of a CTA's running warps a turn, unless the round's limit comes first. Compiled code may go on for more
 * rounds, and to the CTA's followers. */
void rounds_run(struct jit_worker *jit, struct cta *cta, struct round *round, struct followers *followers);
