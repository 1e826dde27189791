/* The shapes that mnemonics name, and the counts of registers that follow from them. */
#pragma once

#include "ir/shape.h"
#include "ptx/parse/body.h"

/* What a mnemonic's words such as .m16n8k16, .row.col and .2d say. */
struct op_shape shape_of(const struct mnemonic *mnemonic);

/* Whether a word is one of those that a pattern such as m64n#k16 stands for. */
bool shape_fits_pattern(struct text word, struct text pattern);

/* Whether a word gives a matrix's layout. */
static inline bool is_layout(struct text word)
{
    return text_is(word, "row") || text_is(word, "col");
}

/* The registers of an operand that a form's syntax counts with a letter, and their type:
 *   A B C D   a fragment of that matrix
 *   S         a coordinate for each dimension of a texture or a surface; the vector may be padded to four
 *   X         the same, after the layer if there is one
 *   N         a coordinate for each dimension of a tensor
 *   I         im2col's offsets */
unsigned shape_registers(const struct op *op, char letter, enum ptx_type *type);
