/* Lowering: from operations as PTX wrote them to what ptxas would make of them, so that the timing model sees about the
 * instructions that a real GPU runs. Only fusion changes a value. No pass adds or drops an access to memory, and the
 * counts of PTX instructions stay as they were. steps.h lists the passes; ptx/ptxas.def has their parameters. */
#pragma once

#include "ir/passes/draft.h"
#include "ptx/isa/form.h"
#include "ptx/lower/target.h"

/* Rewrites a draft that has just been bound. This adds and removes operations. */
void lower_rewrite(struct draft *draft, const struct compile_target *target);

/* Gives a rewritten draft's operations their costs, and their order within each block. Returns the registers that a
 * thread needs for it on hardware. */
uint32_t lower_arrange(struct draft *draft, const struct flow_graph *graph, const struct compile_target *target);

/* Decodes a mnemonic such as "add.s32" into an operation that is blank but for its operands and its place in the
 * source. The text must outlive the kernel, since traces show it. */
void op_decode_as(const struct draft *draft, struct op *op, const char *mnemonic);
