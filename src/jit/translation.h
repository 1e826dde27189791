/* Decides what to compile and when, and owns the code. Threads that run a kernel may call these at any time. What fails
 * to compile is left to the interpreter. */
#pragma once

#include "jit/jit.h"
#include "jit/plan/plan.h"

#include <pthread.h>

/* A kernel's first translation assumes nothing, and serves every launch. If assumptions would give its addresses
 * patterns, it gets special ones too, each for some values of the parameters. */
struct translation {
    _Atomic(struct plan *) plan; /* null until the translation is hot */
    _Atomic int64_t coldness;    /* the warp instructions that must still run before then */
    const struct kernel *kernel;
    struct extent block;
    bool compiles_at_once;
    _Atomic(struct kept_code *) code; /* all that has been compiled, the newest first */
    struct translation *next;         /* of the same kernel, or among the same specials */

    /* Of a first translation */
    pthread_mutex_t lock; /* over its specials */
    struct translation *specials;
    unsigned special_count;

    /* Of a special one */
    const struct translation *general;
    struct assumptions assumptions;
    _Atomic bool is_abandoned; /* it has proved no better */
};

/* Finds or makes the special translation for a launch's parameters. Null if the first, which has a plan, is the best.
 */
struct translation *translation_special_for(struct translation *general, const struct launch *launch);

/* Counts warp instructions that ran without a translation's plan, and makes the plan once there are enough. */
void translation_warm_up(struct translation *translation, uint64_t instructions);

/* Counts operations that were interpreted in a chunk that awaits the compiler, and compiles it once there are enough.
 */
void translation_warm_chunk(struct translation *translation, struct chunk *chunk, uint64_t ops);
