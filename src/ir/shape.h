/* What follows from an operation's shape: the matrices of a tensor core's product, and the layers of a texture. */
#pragma once

#include "ir/op.h"

/* The type of the elements of matrix 'A', 'B', 'C' or 'D', where D = A × B + C. */
static inline enum ptx_type matrix_type(const struct op *op, char matrix)
{
    if (matrix == 'D' || op->middle_types[0] == TYPE_NONE)
        return op->type;
    if (matrix == 'C')
        return op->opcode == OP_wgmma ? op->type : op->last_type;
    /* A product that has only two types is wmma's, whose factors are then halves. */
    return op->middle_types[1] == TYPE_NONE ? TYPE_f16 : op->middle_types[matrix - 'A'];
}

/* The rows of A and D that one warp holds. */
static inline unsigned warp_rows(const struct op *op)
{
    return op->opcode == OP_wgmma ? 16 : op->shape.m;
}

/* The columns of A that are stored: only half of them, if it is sparse. */
static inline unsigned stored_depth(const struct op *op)
{
    return op->shape.k / (op_has(op, MOD_sp) ? 2 : 1);
}

/* A warp's work in a tensor core, in steps of 16 × 8 × 8 halves or as many bits of another type. */
static inline unsigned shape_tensor_steps(const struct op *op)
{
    enum { STEP_BITS = 16 * 8 * 8 * 16 };
    uint64_t products = (uint64_t)warp_rows(op) * op->shape.n * stored_depth(op);
    return (unsigned)ceil_div(products * type_bits(matrix_type(op, 'A')), STEP_BITS);
}

/* Whether a texture's or a surface's coordinates start with the number of a layer. */
static inline bool is_layered(const struct op *op)
{
    return op_has(op, MOD_a1d) || op_has(op, MOD_a2d) || op_has(op, MOD_acube);
}
