/* Checks and translates addresses that have a pattern. One check covers all 32 lanes, active or not, and often the
 * block's later accesses from the same register too. */
#pragma once

#include "jit/llvm/emitter.h"

/* The pattern of the present operation's address. */
static inline struct pattern address_pattern(const struct emitter *e)
{
    return e->op_plan->patterns[e->op->out_count];
}

/* Gives the host's address for a lane whose step is 0. The code bails out unless every lane's bytes are there. */
llvm_value locate_base(struct emitter *e);
