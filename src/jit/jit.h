/* The JIT. It compiles the hot parts of hot kernels to host code, on whichever thread finds them hot. Compiled code
 * leaves a warp just as the interpreter would, so either can take over from the other at the start of any block.
 * docs/internals/jit.md has the whole picture. */
#pragma once

#include "exec/round.h"

enum jit_mode { JIT_UNSET, JIT_OFF, JIT_AUTO, JIT_ALWAYS };

/* One kernel's code, for one size of CTA. It lasts until the kernel is freed. */
struct translation;

/* What the JIT keeps for one host thread. */
struct jit_worker;

/* What it keeps about one CTA. */
struct jit_cta;

/* Gives an unset mode the value that HEDDLE_JIT asks for. False if that is no mode. */
bool jit_choose_mode(enum jit_mode *mode, struct error *error);

/* Finds or makes a launch's translation. That is null if the JIT is off, or the kernel is not for AVX2 or wider. Only
 * JIT_ALWAYS compiles here. No thread may be running the kernel. */
bool jit_translate(enum jit_mode mode, const struct launch *launch, struct translation **translation,
                   struct error *error);

/* Makes a worker, which costs little until it is used. Null when out of memory. */
struct jit_worker *jit_worker_create(void);

/* Frees a worker, or does nothing with null. */
void jit_worker_destroy(struct jit_worker *worker);

/* Makes a worker forget what it knows of launches and of their memory. Neither may go away, but between its last round
 * and a call of this. */
void jit_worker_reset(struct jit_worker *worker);

/* The size of a jit_cta for the CTAs of a launch. The engine provides that many zeroed bytes, aligned as a pointer. */
size_t jit_cta_bytes(const struct launch *launch);

/* Joins such bytes to a CTA, once, before its first round. The JIT takes the `engine_state` of the CTA's warps. */
void jit_cta_attach(struct jit_cta *state, struct cta *cta);

/* The next CTAs of a grid, which a thread has claimed to run one after another in one CTA's place. The JIT may start
 * them by itself, far more cheaply than the engine could. It leaves the last that it starts to the engine. */
struct followers {
    uint32_t count;                /* that have yet to start */
    uint64_t budget;               /* none starts once the round has spent this much */
    const _Atomic bool *must_stop; /* nor while this is set */

    /* The JIT adds to these for each CTA whose place it has given to another. */
    uint64_t ctas, warp_instructions, thread_instructions;
    uint64_t longest_warp; /* in instructions */
};

/* Runs one round or more with whatever has been compiled so far, and with the interpreter for the rest. A warp that has
 * had such a turn must have no turn from `warp_run` until its CTA starts again. */
void jit_run_rounds(struct jit_worker *worker, struct jit_cta *state, struct translation *translation,
                    struct round *round, struct followers *followers);

/* Gives one warp such a turn, for an engine that runs the round itself. */
void jit_run_warp(struct jit_worker *worker, struct jit_cta *state, struct translation *translation, struct warp *warp);

/* Whether compiled code has ever run for the CTA. */
bool jit_cta_ran_code(const struct jit_cta *state);
