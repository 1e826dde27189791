/* The JIT. It compiles the hot parts of hot kernels on a thread of its own, while the interpreter goes on. Compiled
 * code leaves a warp just as the interpreter would, so either can take over from the other at the start of any block.
 * docs/internals/jit.md has the whole picture. */
#pragma once

#include "exec/round.h"

enum jit_mode { JIT_UNSET, JIT_OFF, JIT_AUTO, JIT_ALWAYS };

/* One kernel's code, for one size of CTA. It lasts until the kernel or the JIT is freed. */
struct translation;

/* What the JIT keeps about one CTA. */
struct jit_cta;

/* Makes a JIT. An unset mode is HEDDLE_JIT's. `module` is the code generator's file, which need not exist unless the
 * mode is JIT_ALWAYS. Null on failure. */
struct jit *jit_create(enum jit_mode mode, const char *module, struct error *error);

/* Stops its thread, and frees all its translations. */
void jit_destroy(struct jit *jit);

/* Finds or makes a launch's translation, which is null if the JIT is off. Only JIT_ALWAYS compiles here, or fails. */
bool jit_translate(struct jit *jit, const struct launch *launch, struct translation **translation, struct error *error);

/* Says how many more warp instructions have run, and how many are still expected. Enough of them start the compiler. */
void jit_note_work(struct translation *translation, uint64_t done, uint64_t expected);

/* Whether the JIT's thread needs a core. */
bool jit_is_busy(struct jit *jit);

/* The size of a jit_cta for the CTAs of a launch. The engine provides that many zeroed bytes, aligned as a pointer. */
size_t jit_cta_bytes(const struct launch *launch);

/* Joins such bytes to a CTA, once, before its first round. The JIT takes the `engine_state` of the CTA's warps. */
void jit_cta_attach(struct jit_cta *state, struct cta *cta);

/* Runs a round with whatever has been compiled so far, and with the interpreter for the rest. A warp that has had such
 * a turn must have no turn from `warp_run` until its CTA starts again. */
void jit_run_round(struct jit_cta *state, const struct translation *translation, struct round *round);

/* Gives one warp such a turn, for an engine that runs the round itself. */
void jit_run_warp(struct jit_cta *state, const struct translation *translation, struct warp *warp);

/* Whether compiled code has ever run for the CTA. */
bool jit_cta_ran_code(const struct jit_cta *state);
