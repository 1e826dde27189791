/* One warp's turn, in which it passes between compiled code and the interpreter. The worker must have taken its CTA. */
#pragma once

#include "jit/worker.h"

/* Readies a warp for the code of the block that it is at, and gives that. Null if the interpreter must go on. */
const void *turn_find_entry(const struct jit_worker *worker, struct warp *warp);

/* Does what compiled code has left to be done at an exit, and then runs the rest of the warp's turn. */
void turn_finish_after(struct jit_worker *worker, struct warp *warp, const struct exit *exit);

/* Gives a warp a whole turn. It is a turn_giver, whose subject is the worker. */
void turn_give(void *subject, struct warp *warp);
