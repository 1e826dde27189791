/* Turns a finished sequence into instructions, in one pass that gives each value a register as it goes. */
#pragma once

#include "jit/x86/registers.h"

/* The bits that a loop has yet to visit are kept here, so this register cannot be pinned. */
#define LOOP_REGISTER R15

/* Adds a sequence's code to its assembler. The code may overwrite LOOP_REGISTER and any register that a call may, and
 * needs the stack aligned as for a call. */
void assemble_sequence(struct registers *registers, const struct sequence *sequence);
