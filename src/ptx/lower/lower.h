/* Lowering: from operations as PTX wrote them to what ptxas would make of them. Only fusion changes a value. No pass
 * adds or drops an access to memory, and the counts of PTX instructions stay as they were.
 *
 *   fuse.c       a mul and an add, into one fma
 *   simplify.c   constants, copies, repeated work, address offsets, and dead code
 *   unroll.c     loops of one block
 *   widen.c      neighbouring loads from shared memory, into vectors
 *   costs.c      the machine instructions that each operation stands for
 *   fold.c       operations that become part of another instruction, and so cost nothing
 *   schedule.c   the order within a block, under a budget of registers
 *
 * The first four rewrite the routine, so it must be the last in the kernel's list of operations. */
#pragma once

#include "exec/evaluate.h"
#include "ptx/compile/compiler.h"

typedef LIST(struct op) op_list;

/* lower.c. Operations are numbered from the routine's entry. */
static inline struct op *routine_ops(const struct draft *draft)
{
    return draft->compiler->kernel->ops.items + draft->routine->entry;
}

static inline uint32_t routine_length(const struct draft *draft)
{
    return draft->routine->end - draft->routine->entry;
}

/* How many branches lead to each operation. */
uint32_t *count_entries(struct draft *draft);

static inline bool starts_block(const struct op *ops, const uint32_t *entries, uint32_t index)
{
    return index == 0 || entries[index] || ops[index - 1].flow != FLOW_NEXT;
}

/* Gives the routine other operations. `places` has the new number of each old one that a branch names. */
void replace_ops(struct draft *draft, const op_list *ops, const uint32_t *places);

/* Removes those that have no handler. Each must have a later one in its block, which takes over its count. */
void remove_dropped_ops(struct draft *draft);

struct register_use {
    uint32_t writes, reads;
    struct op *writer; /* the last */
};

/* By virtual register. */
struct register_use *count_uses(struct draft *draft);

static inline bool is_named(const struct op *op, const char *name)
{
    return op->form->syntax[0] == name[0] && text_is(form_name(op->form), name);
}

static inline bool is_in_constant_bank(const struct op *op)
{
    return op->space == SPACE_CONST || (op->space == SPACE_PARAM && op->offset >= KERNEL_PARAM_START);
}

/* All it does is to make its results from its operands. */
bool is_pure(const struct op *op);
/* A load or a store with one address for each lane, which orders nothing. */
bool is_plain_access(const struct op *op);
/* An addition, a product or the like that wraps round at 32 or 64 bits. */
bool is_plain_integer(const struct op *op);
bool is_copy(const struct op *op);

/* False for a register, and for the start of dynamic shared memory, which is not known yet. */
bool constant_of(const struct compiler *compiler, struct operand operand, uint64_t *bits);

bool can_evaluate(const struct op *op);
uint64_t evaluate_op(const struct op *op, const uint64_t *inputs);

void fuse_products(struct draft *draft);
/* Drops the pure operations whose results nothing reads. */
void drop_dead_ops(struct draft *draft);
void simplify(struct draft *draft);
/* Returns whether it found a loop. */
bool unroll_loops(struct draft *draft);
void widen_shared_loads(struct draft *draft);
void assign_costs(struct draft *draft);
void fold_ops(struct draft *draft);
/* After most_live_registers. */
void schedule_blocks(struct draft *draft, uint32_t most_live);
