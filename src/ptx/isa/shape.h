/* The shapes that opcodes name, and the counts of registers that follow from them. */
#pragma once

#include "ir/op.h"
#include "ptx/parse/body.h"

struct op_shape shape_of(const struct opcode *opcode);

/* Whether a word is one of those that a pattern such as m64n#k16 stands for. */
bool shape_fits_pattern(struct text word, struct text pattern);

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

/* The type of the elements of matrix 'A', 'B', 'C' or 'D'. */
static inline enum ptx_type matrix_type(const struct op *op, char matrix)
{
    if (matrix == 'D' || op->middle_types[0] == TYPE_NONE)
        return op->type;
    if (matrix == 'C')
        return op->timing == TIMING_ASYNC_TENSOR ? op->type : op->last_type;
    /* wmma.mma leaves out the type of its factors if they are halves. */
    return op->middle_types[1] == TYPE_NONE ? TYPE_f16 : op->middle_types[matrix - 'A'];
}

/* The rows of A and D that one warp holds. */
static inline unsigned warp_rows(const struct op *op)
{
    return op->timing == TIMING_ASYNC_TENSOR ? 16 : op->shape.m;
}

static inline bool is_layered(const struct op *op)
{
    return op_has(op, MOD_a1d) || op_has(op, MOD_a2d) || op_has(op, MOD_acube);
}

/* A warp's work in a tensor core, in steps of 16 × 8 × 8 halves or as many bits of another type. */
unsigned shape_tensor_steps(const struct op *op);
