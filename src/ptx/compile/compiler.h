/* The stages that turn a kernel's text into operations, and the state that they share. For each function:
 *   bind       instructions to operations on virtual registers      bind.c, match.c, operands.c, names.c, calls.c, ...
 *   rewrite    operations to those that ptxas would keep            ../lower
 *   flow       basic blocks, their instruction counts, and joins    flow.c
 *   arrange    their costs, and their order                         ../lower
 *   pack       virtual registers to slots, by liveness              registers.c
 * Any failure takes the arenas' escape. */
#pragma once

#include "ir/number_map.h"
#include "ptx/compile/compile.h"
#include "ptx/isa/form.h"
#include "ptx/isa/special.h"

struct virtual_register {
    uint8_t slots;
    bool is_predicate;
    bool is_banked; /* hardware finds its value in the constant bank, or in the instruction */
};

struct block {
    uint32_t first, end; /* operations */
    LIST(uint32_t) successors, predecessors;
    /* From registers.c. The counts are of hardware's registers, and the list has only those that it names. */
    uint32_t live_at_start, live_at_end;
    LIST(uint32_t) outliving;
};

/* A routine while it is being compiled. */
struct draft {
    struct compiler *compiler;
    struct routine *routine;
    const struct function *function;
    struct body body;
    const struct instruction *instruction; /* the one being bound */
    LIST(struct virtual_register) registers;
    uint32_t carry;            /* the carry flag's virtual register, or 0 */
    LIST(struct block) blocks; /* the last is an empty one that stands for the exit */
};

/* Why a function could not be compiled. */
enum failure {
    FAILURE_INVALID,     /* ptxas would refuse it too */
    FAILURE_UNDEFINED,   /* it needs a name that the module does not define */
    FAILURE_UNSUPPORTED, /* it may be valid PTX that only Heddle lacks */
};

struct compiler {
    struct arena scratch;
    struct kernel *kernel;
    const struct module *module;
    struct compile_target target;
    const struct form *custom_forms;
    LIST(struct draft *) drafts;
    LIST(uint64_t) constants; /* two slots each; the first is where dynamic shared memory starts */
    struct text_map constant_slots, shared_offsets;
    struct text_map routines;       /* by their functions' addresses in the host */
    struct text_map indirect_calls; /* the kinds whose possible callees have routines */
    uint64_t dynamic_shared_align;
    uint64_t named_shared_bytes; /* of the static variables, without the padding between them */
    bool only_binds;             /* one function, to find its errors */
    enum failure failure;        /* once it has taken the escape */
};

#define draft_fail(draft, position, ...) \
    source_fail(&(draft)->compiler->scratch, (draft)->function->unit, position, __VA_ARGS__)

/* The same, for a failure that is not FAILURE_INVALID. */
#define draft_fail_as(draft, kind, position, ...) \
    ((draft)->compiler->failure = (kind), draft_fail(draft, position, __VA_ARGS__))

/* The compute capability whose instructions a function may use. */
static inline unsigned draft_capability(const struct draft *draft)
{
    const struct unit *unit = draft->function->unit;
    return MAX(draft->compiler->target.compute_capability, unit->ptx->is_for_newer_gpu ? unit->target : 0);
}

/* kernel.c: sets up a compiler whose arenas have their escape, with `function` as its first routine. */
void compiler_begin(struct compiler *compiler, const struct function *function);

/* kernel.c: a function's routine, which is compiled in its turn. */
struct routine *compiler_need_routine(struct compiler *compiler, const struct function *function);

/* bind.c */
void bind_function(struct draft *draft);
/* Adds an operation that stands for no PTX instruction of its own. */
struct op *emit(struct draft *draft, const char *opcode, const struct operand *out, size_t in_count,
                const struct operand *in);
struct op *emit_instruction(struct draft *draft, const struct form *form, size_t out_count, const struct operand *out,
                            size_t in_count, const struct operand *in);
/* Makes an operation another, with no guard, that stands for the same PTX. */
void recast(struct draft *draft, struct op *op, const char *opcode, size_t out_count, const struct operand *out,
            size_t in_count, const struct operand *in);
/* Gives an operation the current instruction's guard. */
void apply_guard(struct draft *draft, struct op *op);
struct op *emit_special(struct draft *draft, const struct special_register *special, struct operand out);

/* operands.c */
const struct special_register *find_special(struct draft *draft, const struct term *term);
/* Null unless the term names a whole vector of them. */
const struct special_register *find_special_component(struct draft *draft, const struct term *term, unsigned component);
struct operand address_value(struct draft *draft, const struct term *term);
struct operand bind_input(struct draft *draft, const struct term *term, enum ptx_type type, unsigned component);
struct operand bind_output(struct draft *draft, const struct term *term, enum ptx_type type, unsigned component);

/* match.c: one register, constant, address or label of an instruction, with what its form expects there. */
struct leaf {
    const struct term *term;
    enum leaf_role {
        LEAF_INPUT,
        LEAF_OUTPUT,
        LEAF_UPDATE,
        LEAF_ADDRESS,
        LEAF_ADDRESS_VALUE,
        LEAF_LABEL,
        LEAF_IGNORED
    } role;
    enum ptx_type type;
    unsigned component; /* of a vector register that is named whole */
};

/* The widest wgmma has 128 accumulators. */
enum { MAX_LEAVES = 144 };

struct match {
    const struct form *form;
    struct leaf leaves[MAX_LEAVES];
    size_t leaf_count;
};

void match_instruction(struct draft *draft, struct match *match);

/* selectors.c: leaves the match with bare registers. */
const struct video_selector *bind_selectors(struct draft *draft, struct match *match);

/* names.c */
struct address {
    struct operand base;
    int64_t offset;
    enum space space; /* of the variable named, if one is */
};

struct operand constant_operand(struct compiler *compiler, uint64_t bits, unsigned slots);
struct operand new_register(struct draft *draft, enum ptx_type type);
struct local *find_local(struct draft *draft, const struct term *term);
/* The declaration of the register that a term names, or null if it names something else. */
const struct variable *find_register(struct draft *draft, const struct term *term);
struct operand register_operand(struct draft *draft, struct local *local, unsigned component);
struct address bind_address(struct draft *draft, const struct term *term);
struct address frame_address(struct draft *draft, uint64_t offset);
uint32_t reserve_in_frame(struct draft *draft, uint64_t bytes, uint64_t align);
uint32_t frame_offset(struct draft *draft, struct local *local);

static inline uint8_t type_slots(enum ptx_type type)
{
    return (uint8_t)ceil_div(type_bits(type), 32);
}

/* calls.c */
void bind_call(struct draft *draft, const struct form *form);
/* Moves the function's own `.reg` parameters out of its frame, or its `.reg` results into it. */
void bind_register_parameters(struct draft *draft, bool results);

/* rules.c: fails if ptxas would refuse a function that has been bound, and is the only one in its compiler. */
void check_ptxas_rules(struct draft *draft);

/* polls.c: sets `may_spin`, on virtual registers. */
void find_spinning_polls(struct draft *draft);

void build_flow_graph(struct draft *draft);

/* ../lower/lower.c. The second returns the registers that a thread needs on hardware. */
void lower_rewrite(struct draft *draft);
uint32_t lower_arrange(struct draft *draft);

/* The hardware's general registers that a virtual one takes. */
static inline unsigned register_weight(const struct draft *draft, uint32_t id)
{
    struct virtual_register kind = draft->registers.items[id];
    return kind.is_predicate || kind.is_banked ? 0 : kind.slots;
}

/* registers.c. The first finds what is live at the end of each block, which no order within a block changes. The
 * second needs that. */
void find_live_ends(struct draft *draft);
uint32_t most_live_registers(struct draft *draft);
void pack_registers(struct draft *draft);
