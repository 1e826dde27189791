/* A worklist, for an analysis that keeps one fact for each register, wherever in the routine it is read or written. It
 * holds the operations that the analysis has yet to look at, or must look at again. */
#pragma once

#include "ir/op.h"

/* Which way facts spread: from an operation's inputs to its results, or from its results to its inputs. */
enum direction { DIRECTION_FORWARD, DIRECTION_BACKWARD };

struct worklist {
    uint32_t *stack; /* of operations, by their indices */
    uint32_t count;
    bool *is_waiting; /* by operation: whether it is on the stack */
    /* By register, in the order of the code: its readers (guards aside) going forward, and its writers going backward.
     */
    LIST(uint32_t) *dependents;
};

/* Makes a list, in an arena, that gives all the operations in that direction at first. */
struct worklist worklist_create(struct arena *arena, const struct op *ops, uint32_t op_count, uint32_t register_count,
                                enum direction direction);

/* Takes the next operation off the list. False once it is empty. */
bool worklist_take(struct worklist *list, uint32_t *index);

/* Puts a register's dependents back on the list. Call it when the register's fact has changed. */
void worklist_note_change(struct worklist *list, uint32_t id);
