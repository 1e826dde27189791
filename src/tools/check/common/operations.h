/* What several parts of the checker ask about an operation, and how messages name one. */
#pragma once

#include "base/error.h"
#include "ir/op.h"

/* Whether an operation reads memory and does not write it. */
static inline bool op_only_reads(const struct op *op)
{
    return op_has_effect(op, EFFECT_READS_MEMORY) && !op_has_effect(op, EFFECT_WRITES_MEMORY);
}

/* Whether an operation is a load or a store by which a running kernel may exchange a flag with others. */
bool op_may_carry_flag(const struct op *op);

/* A digest of an operation's place in the source. Unrolling, inlining and templates make many operations of one line,
 * and those have the same. */
uint64_t digest_place(const struct op *op);

/* What messages call an operation's access: a word such as "load". */
const char *access_noun(const struct op *op);

/* Begins a message with words such as "4-byte load at 0x10 of shared memory". */
void describe_access(const struct op *op, enum space space, uint64_t address, struct error *text);
