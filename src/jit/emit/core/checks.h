/* Checks, restart points, and the ways out of compiled code. An operation calls `allow_checks` before it begins any if,
 * then `check` for each thing that it assumes, and sets `has_effects` if it does what cannot be done twice. */
#pragma once

#include "jit/emit/core/emitter.h"

/* Copies an exit to where it lasts as long as the code. */
const struct exit *keep_exit(struct emitter *e, struct exit exit);

/* Assembles a return with an exit. */
void assemble_exit(struct emitter *e, const struct exit *exit);

/* Makes a label, out of the way, that returns with an exit. */
x86_label label_of_exit(struct emitter *e, const struct exit *exit);

/* Says that the interpreter could take over before an operation, once it has spread these scalars. */
void set_restart_point(struct emitter *e, uint32_t op, scalar_list scalars);

/* Makes the present operation the restart point, if anything that lasts has happened since the last. */
void allow_checks(struct emitter *e);

/* Bails out to the restart point unless a condition holds. */
void check(struct emitter *e, struct condition holds);

/* The same for the present access's addresses, whose site is told of the failure. */
void check_access(struct emitter *e, struct condition holds);

/* Adds the instructions that the present operation stands for to the warp's counts. */
void count_instructions(struct emitter *e);
