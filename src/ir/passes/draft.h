/* A kernel while a front end builds it. Each of its routines is a draft: a list of operations on virtual registers,
 * which passes rewrite until they are linked into the kernel (passes.h).
 *
 * What must last, such as operands and details, goes in the kernel's arena. All else goes in the builder's scratch
 * arena, which its owner frees once the kernel is linked. Running out of memory takes the arenas' escape. */
#pragma once

#include "ir/analysis/liveness.h"
#include "ir/analysis/worklist.h"
#include "ir/kernel.h"

/* Start with only the kernel set, and give both arenas an escape before builder_begin. */
struct kernel_builder {
    struct arena scratch;
    struct kernel *kernel;
    LIST(struct draft *) drafts;    /* in the order of the kernel's routines */
    struct text_map routines;       /* by their functions' addresses in the host */
    uint32_t placed_ops;            /* of the drafts that have been given to draft_place */
    LIST(uint64_t) constants;       /* two slots each; the first is where dynamic shared memory starts */
    struct text_map constant_slots; /* by value */
    uint64_t dynamic_shared_align;
    bool calls_through_registers;
};

struct virtual_register {
    uint8_t slots;
    bool is_predicate;
    bool is_banked; /* hardware finds its value in the constant bank, or in the instruction */
};

typedef LIST(struct op) op_list;

struct draft {
    struct kernel_builder *builder;
    struct arena *scratch; /* the builder's */
    struct routine *routine;
    op_list ops;                             /* targets and joins are indices into this list until it is linked */
    LIST(struct virtual_register) registers; /* the first stand for the linkage slots */
};

/* The builder */

/* Readies a builder, with an empty draft for the kernel's own function. */
void builder_begin(struct kernel_builder *builder);

/* The routine of a function that the kernel may call. The first request adds an empty draft for the front end to fill.
 */
struct routine *builder_need_routine(struct kernel_builder *builder, const struct function *function);

/* An operand of one or two slots that holds a constant. */
struct operand constant_operand(struct kernel_builder *builder, uint64_t bits, unsigned slots);

/* The operand that holds where dynamic shared memory starts. It reads as 0 until the kernel is linked. */
static inline struct operand dynamic_shared_operand(void)
{
    return (struct operand){.index = 0, .file = FILE_CONSTANTS, .slots = 1};
}

/* All 64 bits of the constant that an operand in FILE_CONSTANTS names. */
static inline uint64_t constant_bits(const struct kernel_builder *builder, struct operand operand)
{
    return builder->constants.items[operand.index / 2];
}

/* Gives an operand's value, if that is known. False for a register, and for the start of dynamic shared memory. */
bool constant_of(const struct kernel_builder *builder, struct operand operand, uint64_t *bits);

/* Writing a draft */

/* Adds a virtual register that holds a type, and gives an operand that names it. */
struct operand draft_new_register(struct draft *draft, enum ptx_type type);

/* Gives an operation copies of its results and inputs, with room for a guard's predicate after them. */
void draft_give_operands(struct draft *draft, struct op *op, size_t out_count, const struct operand *out,
                         size_t in_count, const struct operand *in);

/* Renumbers the targets of a draft's branches and jumps: one that was i becomes places[i]. */
void draft_renumber_targets(struct draft *draft, const uint32_t *places);

/* Marks an operation for draft_remove_dropped_ops. There must be a later one in its block, to take over its count. */
static inline void op_drop(struct op *op)
{
    op->run = NULL;
}

/* Removes the operations that have been dropped. */
void draft_remove_dropped_ops(struct draft *draft);

/* Gives a draft its place among the kernel's operations. Call it for each in turn, once its length is final. */
void draft_place(struct draft *draft);

/* Asking about a draft. The answers lie in the scratch arena, and are not kept up to date. */

/* How many operations a draft has. */
static inline uint32_t draft_length(const struct draft *draft)
{
    return (uint32_t)draft->ops.count;
}

/* The hardware's general registers that a virtual one takes. */
static inline unsigned register_weight(const struct draft *draft, uint32_t id)
{
    struct virtual_register kind = draft->registers.items[id];
    return kind.is_predicate || kind.is_banked ? 0 : kind.slots;
}

/* Builds a draft's flow graph. */
const struct flow_graph *draft_flow_graph(struct draft *draft);

/* Finds the liveness of a draft's virtual registers, each with its register_weight. It ignores the linkage slots. */
const struct liveness *draft_liveness(struct draft *draft, const struct flow_graph *graph);

/* Makes a worklist of all of a draft's operations. */
struct worklist draft_worklist(struct draft *draft, enum direction direction);

/* How often a virtual register is named. */
struct register_use {
    uint32_t writes, reads;
    const struct op *writer; /* the last, or null */
};

/* Counts the uses of each virtual register. */
struct register_use *draft_count_uses(struct draft *draft);
