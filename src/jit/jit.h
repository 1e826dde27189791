/* The JIT. It compiles the hot parts of hot kernels on a thread of its own, while the interpreter goes on. Compiled
 * code leaves a warp just as the interpreter would, so either can take over from the other at the start of any block.
 */
#pragma once

#include "exec/warp.h"

enum jit_mode { JIT_UNSET, JIT_OFF, JIT_AUTO, JIT_ALWAYS };

/* One kernel's code, for one size of CTA. It lasts until the kernel or the JIT is freed. */
struct translation;

/* An unset mode is HEDDLE_JIT's. `module` is the code generator's file, which need not exist unless the mode is
 * JIT_ALWAYS. Null on failure. */
struct jit *jit_create(enum jit_mode mode, const char *module, struct error *error);
void jit_destroy(struct jit *jit);

/* Finds or makes a launch's translation, which is null if the JIT is off. Only JIT_ALWAYS compiles here, or fails. */
bool jit_translate(struct jit *jit, const struct launch *launch, struct translation **translation, struct error *error);

/* Says how many more warp instructions have run, and how many are still expected. */
void jit_note_work(struct translation *translation, uint64_t done, uint64_t expected);

/* Whether its thread needs a core. */
bool jit_is_busy(struct jit *jit);

/* As `warp_run`. A warp that has been given to this must not be given to that until its CTA starts again. */
void warp_run_translated(struct warp *warp, const struct translation *translation);

void translations_free(struct kernel *kernel);
