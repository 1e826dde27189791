/* Makes a function's notes for the checker (ptx/notes.h), once it is bound and before it is lowered. */
#pragma once

#include "ptx/compile/compiler.h"
#include "ptx/notes.h"

/* Does nothing unless the kernel is to be checked. `first_ops` gives each instruction's first operation, and the end of
 * the last. Branches must have their targets. */
void take_notes(struct draft *draft, const uint32_t *first_ops);

/* anchors.c: finds what each access's addresses were computed from. */
void note_anchors(struct draft *draft, const uint32_t *first_ops);

/* An operation's notes, which are made on first use. */
struct op_notes *need_notes(struct draft *draft, struct op *op);
