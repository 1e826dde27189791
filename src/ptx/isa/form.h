/* The syntax of PTX's instructions. A form is one row of the instruction table: a pattern of spellings, the opcode that
 * they stand for (ir/opcodes.def), and the features that a GPU needs for them (features.h). What an opcode does is in
 * exec/ops. The first form that fits an instruction's words, its operands and the GPU is taken.
 *
 * The words, as in "setp.lt|lo{.ftz}.$int p, a, b":
 *   .x|y        one of these words
 *   {.x}        a word that may be left out
 *   $name       a group of words, listed in form.c
 *   m64n#k16    # is a multiple of 8, up to 256
 * Words may come in any order, but types and layouts keep theirs. A word that is the name of a type, a state space, a
 * shape, a vector's length or a modifier is kept in the operation.
 *
 * The operands, which become the operation's results and inputs in their order, except that [a] is the first input:
 *   d           a result
 *   p           a result that is a predicate
 *   d|p, p|q    a result, and a predicate that may follow it
 *   u           a register that is read and then written
 *   a b c ...   any other name is an input; m is a mask of lanes
 *   policy      a cache policy, which is ignored
 *   L           a label, or a list of labels
 *   [a]         an address
 *   [b]         a further address, as a value
 *   [a, x]      an operand inside the brackets
 *   {d}         as many registers as .v2, .v4 or .v8 says
 *   <d>         two or four pieces of the type
 *   d*4         that many registers
 *   d*D         as many registers as the shape asks for: see shape.h
 *   a?          an operand that may be left out
 * An operand has the instruction's first type, unless it ends with another:
 *   :u32        that type
 *   :last       the instruction's last type
 *   :wide       a type twice as wide as the first
 */
#pragma once

#include "ir/kernel.h"
#include "ptx/isa/features.h"
#include "ptx/parse/body.h"

/* How a form's operands may be written. */
enum form_flags {
    WIDER_SOURCES = 1, /* an input's register may be wider than its type */
    WIDER_RESULTS = 2, /* a result's register may be wider than its type */
    WIDER_REGISTERS = WIDER_SOURCES | WIDER_RESULTS,
    HAS_SELECTORS = 4,   /* its registers may name their parts, as in a.b0 */
    IMPLIES_MEMBERS = 8, /* the active lanes are a last, hidden member mask */
};

struct form {
    const char *syntax;
    enum opcode opcode;
    feature_set needs;              /* NEEDS(...), or 0 if every GPU has it */
    unsigned flags;                 /* of enum form_flags */
    enum modifier implies;          /* a modifier that its name or its operands stand for, and none of its words */
    const struct custom_op *custom; /* if a plug-in has added it */
};

/* The tables of forms, each of which ends with an empty row. A file of this folder holds a few related ones. */
extern const struct form move_forms[], integer_forms[], bit_forms[], video_forms[];
extern const struct form float_forms[], compare_forms[], convert_forms[];
extern const struct form load_store_forms[], atomic_forms[];
extern const struct form asynchronous_forms[], bulk_forms[], tensor_map_forms[], cluster_forms[];
extern const struct form control_forms[], collective_forms[];
extern const struct form texture_forms[], surface_forms[], texture_query_forms[];
extern const struct form mma_forms[], matrix_move_forms[], wmma_forms[], wgmma_forms[];

/* All of those tables, and then null. */
extern const struct form *const form_tables[];

/* Checks the instructions that the hardware's plug-ins add. It is called once, when the plug-ins have been loaded. */
bool custom_forms_check(const struct hardware *hardware, struct error *error);

/* Makes a table of forms for the plug-ins' instructions, which must have passed custom_forms_check. Operations point
 * into it, so the arena must be their kernel's. */
const struct form *custom_forms(const struct hardware *hardware, struct arena *arena);

/* A place in the tables. A zeroed one is at their start. */
struct form_cursor {
    size_t table, row;
    const struct form *custom; /* a table to try after all the others, or null */
};

/* Finds the next form whose name and words fit a mnemonic, or gives null. The caller then tries its operands. */
const struct form *form_next_match(struct form_cursor *cursor, const struct mnemonic *mnemonic);

/* Fills a zeroed operation from a mnemonic and a form that fits it, and chooses its handler. An operation that is to
 * run must have its operands already, since the handler may depend on them. */
void form_decode(const struct form *form, const struct mnemonic *mnemonic, enum simd_level simd, struct op *op);

/* The choices that a group such as $int stands for, with "|" between them. */
struct text form_group(struct text name);

/* A form's name, such as "add". */
struct text form_name(const struct form *form);

/* The part of a form's syntax that gives its operands. */
struct text form_operands(const struct form *form);

/* Whether a mnemonic that no form fits may be one that the table lacks, and not a mistake. */
bool form_may_be_missing(const struct mnemonic *mnemonic, bool is_from_newer_isa);

/* Says why no form fits a mnemonic. */
void form_explain_mismatch(const struct mnemonic *mnemonic, struct error *error);

/* Adds a mnemonic to a message, as it was written. */
void opcode_append(const struct mnemonic *mnemonic, struct error *error);
