/* The instruction table. A row gives a form's syntax, meaning, timing class and least target; each file of this folder
 * holds the rows of one chapter of the PTX ISA. The first row that fits an instruction wins, so a fast special case
 * stands before the general form.
 *
 * Syntax, as in "setp.lt|lo{.ftz}.$int p, a, b":
 *   .x|y    one of these words          {.x}   optional          $name   a group of words, listed in form.c
 *   m64n#k16   # is a multiple of 8, up to 256
 *   Words may come in any order; types and layouts keep theirs.
 * Operands:
 *   d p q   written; p and q are predicates          other names are read; m is a member mask
 *   :u32    its type, if not the opcode's first      :last   the opcode's last      :wide   twice as wide
 *   d|p     may write a second result                a?      may be left out
 *   [a]     an address                               L       a label, or a list of labels
 *   [b]     a further address, as a value            d*4     that many registers
 *   policy  a cache policy, which is ignored         d*D     as many as the shape asks for: see shape.h
 *   u       read, and then written                   [a, x]  an operand inside the brackets
 *   {d}     as many registers as .v2 or .v4 say      <d>     two or four pieces of the type
 */
#pragma once

#include "ir/kernel.h"
#include "ptx/parse/body.h"

/* A list of these, ended by one with no handler. TYPE_NONE serves every type; otherwise the opcode's last type picks.
 */
struct meaning {
    enum ptx_type type;
    op_handler *run[SIMD_LEVELS];
};

enum form_flags {
    WIDER_SOURCES = 1, /* a register may be wider than its type */
    WIDER_RESULTS = 2,
    WIDER_REGISTERS = WIDER_SOURCES | WIDER_RESULTS,
    USES_CARRY = 4, /* the carry flag is a last, hidden input; any form with .cc has it as a hidden result */
    USES_STACK = 8,
    MOVES_MATRICES = 16,  /* eight lanes give the addresses for each register */
    ACTS_OUTSIDE_SM = 32, /* for forms whose address and timing class do not say so */
    COPIES_TO_PEER = 64,
    HAS_SELECTORS = 128,   /* its registers may name their parts, as in a.b0 */
    IMPLIES_MEMBERS = 256, /* the active lanes are a last, hidden member mask */
    MAPS_ADDRESSES = 512,  /* so the kernel's generic addresses may be another CTA's */
    ASKS_CTA = 1024,       /* it computes from more than its operands, so no compiler can work it out */
};

/* The operations that the JIT has code for. It takes their types and .ftz from the instruction, and calls the meaning
 * of any form that names none. So a row whose meaning you change must name none, or the JIT's tests fail. */
enum __attribute__((packed)) native {
    NATIVE_NONE,
    NATIVE_MOVE,
    NATIVE_PACK,
    NATIVE_UNPACK,
    NATIVE_CONVERT,
    NATIVE_ADD,
    NATIVE_SUBTRACT,
    NATIVE_MULTIPLY,
    NATIVE_MULTIPLY_HIGH,
    NATIVE_MULTIPLY_ADD,
    NATIVE_DIVIDE,
    NATIVE_RECIPROCAL,
    NATIVE_ROOT,
    NATIVE_RECIPROCAL_ROOT,
    NATIVE_NEGATE,
    NATIVE_ABSOLUTE,
    NATIVE_MINIMUM,
    NATIVE_MAXIMUM,
    NATIVE_AND,
    NATIVE_OR,
    NATIVE_XOR,
    NATIVE_NOT,
    NATIVE_SHIFT_LEFT,
    NATIVE_SHIFT_RIGHT,
    NATIVE_FUNNEL_LEFT,
    NATIVE_FUNNEL_RIGHT,
    NATIVE_EXTRACT,
    NATIVE_COMPARE,
    NATIVE_SELECT,
    NATIVE_LOAD,
    NATIVE_STORE,
    NATIVE_SHUFFLE,
};

struct access;

/* Gives the accesses that an operation is about to make, at most MAX_ACCESS_ROUNDS, and returns how many. */
typedef unsigned access_describer(const struct warp *warp, const struct op *op, uint32_t mask, struct access *rounds);

struct form {
    const char *syntax;
    const struct meaning *meaning;
    enum timing_class timing;
    uint8_t least_target; /* 0 for all that Heddle models */
    uint16_t flags;
    enum flow flow;
    access_describer *describe; /* where a lane has no one address */
    enum native native;
    struct plugin *plugin; /* that has added it, or null */
    const struct heddle_instruction *custom;
    struct custom_op detail;
};

/* Each ends with an empty row. */
extern const struct form integer_forms[], bit_forms[], half_forms[], float_forms[], compare_forms[], convert_forms[],
    move_forms[], load_store_forms[], atomic_forms[], control_forms[], collective_forms[], video_forms[],
    asynchronous_forms[], mma_forms[], matrix_move_forms[], wmma_forms[], wgmma_forms[], texture_forms[],
    texture_query_forms[], surface_forms[], cluster_forms[], bulk_forms[], tensor_map_forms[];

/* For hints that the ISA lets an implementation ignore, and for waits that only the timed engine has anything to do
 * for. */
extern const struct meaning only_timing[];

/* Null-terminated. */
extern const struct form *const form_tables[];

/* custom.c: the rows of the hardware's plug-ins, which must be loaded, and for the second must have passed the first.
 */
bool custom_forms_check(const struct hardware *hardware, struct error *error);
const struct form *custom_forms(const struct hardware *hardware, struct arena *arena);

/* Walks the rows whose name and words fit an opcode. Start from a zeroed cursor. */
struct form_cursor {
    size_t table, row;
    const struct form *custom; /* rows to try after all others, or null */
};

const struct form *form_next_match(struct form_cursor *cursor, const struct mnemonic *opcode);

/* The choices that a word such as $int stands for. */
struct text form_group(struct text name);

struct text form_name(const struct form *form);
bool form_takes_last_type(const struct form *form, enum ptx_type type);
struct text form_operands(const struct form *form);

/* Fills what an operation takes from its opcode and its form. */
void form_decode(const struct form *form, const struct mnemonic *opcode, enum simd_level simd, struct op *op);

/* Whether an opcode that no row fits may be one that the table lacks, and not a mistake. */
bool form_may_be_missing(const struct mnemonic *opcode, bool is_from_newer_isa);

/* Says why no row fits. */
void form_explain_mismatch(const struct mnemonic *opcode, struct error *error);

void opcode_append(const struct mnemonic *opcode, struct error *error);
