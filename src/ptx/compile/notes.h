/* Makes a function's notes for the checker (ir/notes.h), once it is bound and before it is lowered. */
#pragma once

#include "ir/notes.h"
#include "ptx/compile/compiler.h"

/* Does nothing unless the kernel is to be checked. `first_ops` gives each instruction's first operation, and the end of
 * the last. Branches must have their targets. */
void take_notes(struct draft *draft, const uint32_t *first_ops);

/* anchors.c: finds what each access's addresses were computed from. */
void note_anchors(struct draft *draft, const uint32_t *first_ops);

/* limits.c: marks as data the volatile loads that only give a limit. The uses of a kernel's loads must be noted. */
void note_limits(struct draft *draft);

/* The shared array that an access reaches, or null if that is not known. */
const struct anchor *shared_array_of(const struct op *op);

/* An operation's notes, which are made on first use. */
struct op_notes *need_notes(struct draft *draft, struct op *op);

/* The operations that a search has yet to look at, or must look at again. They are numbered from the routine's entry.
 */
struct worklist {
    uint32_t *stack, count;
    bool *is_waiting;           /* by operation */
    LIST(uint32_t) *dependents; /* by register: the operations to look at again when the search learns more about it */
};

/* Starts with all operations. A search that goes forward follows each register to its readers, and one that goes
 * backward to its writers. */
struct worklist worklist_create(struct draft *draft, bool goes_forward);

/* False once it is empty. */
bool worklist_take(struct worklist *list, uint32_t *index);

/* The search has learnt more about a register. */
void worklist_note_change(struct worklist *list, uint32_t id);
