/* What the tensor core's instructions share.
 *
 * A core matrix is eight rows of 16 bytes. One register of a fragment holds one: four neighbouring lanes have a row of
 * A, or a column of B. So a slot, read as bytes, is a core matrix stored by rows. A step is one core matrix's worth of
 * the depth. Accumulators come in blocks of 8 × 8: one register of halves, or two of a wider type, with the even
 * columns in the first. Fragments list A and the accumulators down the rows first, and B along the depth first. */
#pragma once

#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"
#include "exec/paths.h"
#include "ir/shape.h"

enum { QUAD = 4, CORE_ROWS = 8, CORE_ROW_BYTES = 16, MAX_STEPS = 4, MAX_A_CORES = 8, MAX_B_CORES = 128 };

/* Whether all 32 lanes are here, as a matrix operation needs. If not, the handler must return: lanes that ran ahead of
 * the others through a join are made to wait, and anything else is a fault. */
static inline bool has_whole_warp(struct warp *warp, const struct op *op, u32 mask)
{
    if (mask != ALL_LANES && mask == warp->active && warp->live == ALL_LANES)
        paths_wait(warp, op, mask, WAIT_WARP, 0);
    else if (mask != ALL_LANES)
        warp_fault(warp, op, lowest_bit(mask), FAULT_ILLEGAL_INSTRUCTION,
                   "a matrix instruction needs all 32 lanes, not 0x%08x", mask);
    return mask == ALL_LANES;
}

/* The columns of A in a core matrix. Doubles are the exception: a register still has one for each lane. */
static inline unsigned core_depth(enum ptx_type type)
{
    return MAX(8U * CORE_ROW_BYTES >> lowest_bit(type_bits(type)), QUAD);
}

/* A core matrix on its way, in the host's vector registers. */
typedef u16 core_row __attribute__((vector_size(CORE_ROW_BYTES), aligned(1)));

/* Transposes a core matrix of 8 × 8 halves in place. */
ALWAYS_INLINE void transpose_halves(core_row *rows)
{
    for (unsigned round = 0; round < 3; round++) {
        core_row mixed[CORE_ROWS];
        for (unsigned i = 0; i < QUAD; i++) {
            mixed[2 * i] = __builtin_shufflevector(rows[i], rows[i + QUAD], 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + QUAD], 4, 12, 5, 13, 6, 14, 7, 15);
        }
        for (unsigned i = 0; i < CORE_ROWS; i++)
            rows[i] = mixed[i];
    }
}

/* Copies a core matrix, transposing its halves if asked. The two places are expressions in `row`, and may overlap. */
#define MOVE_CORE(to, from, transposes)              \
    do {                                             \
        core_row moved[CORE_ROWS];                   \
        for (size_t row = 0; row < CORE_ROWS; row++) \
            moved[row] = *(const core_row *)(from);  \
        if (transposes)                              \
            transpose_halves(moved);                 \
        for (size_t row = 0; row < CORE_ROWS; row++) \
            *(core_row *)(to) = moved[row];          \
    } while (0)

/* D = A × B + C, where D is an operation's outputs. */
struct product {
    enum ptx_type a_type, b_type, c_type, d_type;
    unsigned row_blocks, column_blocks;         /* of D, in blocks of 8 × 8 */
    unsigned a_steps, b_steps;                  /* along the depth; a sparse A has half as many as B */
    const u32 *a[MAX_A_CORES], *b[MAX_B_CORES]; /* the core matrices, in a fragment's order */
    unsigned c_input;                           /* the first of the operation's inputs that hold C */
    const u32 *metadata;                        /* null unless A is sparse */
    unsigned selector;                          /* which lanes of each quad hold the metadata */
    bool ignores_c;                             /* D is just A × B */
    bool negates;                               /* A × B is subtracted */
};

/* Sets a product's types and counts from its operation, and clears what is optional. */
static inline void product_begin(struct product *product, const struct op *op)
{
    product->a_type = matrix_type(op, 'A');
    product->b_type = matrix_type(op, 'B');
    product->c_type = matrix_type(op, 'C');
    product->d_type = matrix_type(op, 'D');
    product->row_blocks = warp_rows(op) / CORE_ROWS;
    product->column_blocks = op->shape.n / CORE_ROWS;
    product->b_steps = op->shape.k >> lowest_bit(core_depth(product->b_type));
    product->a_steps = product->b_steps / (op_has(op, MOD_sp) ? 2 : 1);
    product->metadata = NULL;
    product->ignores_c = product->negates = false;
}

/* Computes a product of any shape and type, and writes the operation's results. */
void product_perform(struct warp *warp, const struct op *op, const struct product *product);
