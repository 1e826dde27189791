/* OP_mma: a product whose operands are all fragments in registers. The inputs are A, B, C and, if A is sparse, its
 * metadata and their selector. */
#include "exec/ops/matrix/narrow_product.h"

/* Points a product at the inputs that hold A, B and C. wmma's fragments of halves repeat themselves to fill their
 * registers. */
ALWAYS_INLINE void find_fragments(const struct warp *warp, const struct op *op, struct product *product, bool repeats)
{
    enum { WMMA_HALF_REGISTERS = 8 };
    unsigned a_cores = product->row_blocks * product->a_steps, b_cores = product->column_blocks * product->b_steps;
    unsigned b_input = repeats ? WMMA_HALF_REGISTERS : a_cores;
    for (unsigned i = 0; i < a_cores; i++)
        product->a[i] = input(warp, op, i);
    for (unsigned i = 0; i < b_cores; i++)
        product->b[i] = input(warp, op, b_input + i);
    product->c_input = b_input + (repeats ? WMMA_HALF_REGISTERS : b_cores);
}

/* A product of any shape and type. */
static void multiply_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (!has_whole_warp(warp, op, mask))
        return;
    struct product product;
    product_begin(&product, op);
    find_fragments(warp, op, &product, op->middle_types[1] == TYPE_NONE);
    if (op_has(op, MOD_sp)) {
        product.metadata = input(warp, op, op->in_count - 2);
        product.selector = input(warp, op, op->in_count - 1)[0];
    }
    product_perform(warp, op, &product);
}
PLAIN_MEANING(multiply)

/* A product of the shape that tuned kernels use, 16 × 8 and two steps deep, for which the compiler knows every count.
 */
ALWAYS_INLINE void multiply_usual_shape(struct warp *warp, const struct op *op, u32 mask, enum factors factors,
                                        enum ptx_type sums, enum simd_level simd)
{
    if (!has_whole_warp(warp, op, mask))
        return;
    struct product product;
    product_begin(&product, op);
    product.c_type = product.d_type = sums;
    product.row_blocks = product.a_steps = product.b_steps = 2;
    product.column_blocks = 1;
    find_fragments(warp, op, &product, false);
    _Alignas(64) u32 results[4][WARP_SIZE];
    multiply_narrow(warp, op, &product, factors, simd, results);
    for (unsigned i = 0; i < (sums == TYPE_f16 ? 2 : 4); i++)
        copy_slot(output(warp, op, i), results[i]);
}

#define USUAL_MEANING(name, factors, sums) \
    LEVELLED_MEANING(name, multiply_usual_shape(warp, op, mask, factors, sums, simd))

USUAL_MEANING(multiply_halves, FACTORS_HALF, TYPE_f32)
USUAL_MEANING(multiply_into_halves, FACTORS_HALF, TYPE_f16)
USUAL_MEANING(multiply_bfloats, FACTORS_BFLOAT, TYPE_f32)
USUAL_MEANING(multiply_tf32, FACTORS_TF32, TYPE_f32)
USUAL_MEANING(multiply_bytes, FACTORS_BYTE_PAIR, TYPE_s32)

/* Volta's shape is four products of 8 × 8 × 4, each among a quad of the lower lanes and one of the upper. */
struct quad_pair_place {
    unsigned row, column;
};

/* The row or the column that a lane holds, among its pair of quads. */
static unsigned own_line(unsigned lane)
{
    return lane % QUAD + lane / 16 * QUAD;
}

/* Where element i of a lane's fragment of C or D lies. */
static struct quad_pair_place sum_place(enum ptx_type type, unsigned lane, unsigned i)
{
    if (type == TYPE_f16)
        return (struct quad_pair_place){.row = own_line(lane), .column = i};
    return (struct quad_pair_place){.row = (lane & 1) + (i & 2) + lane / 16 * QUAD,
                                    .column = (i & 4) + (lane & 2) + (i & 1)};
}

/* Element i of a lane's fragment, which starts at some input. */
static float fragment_value(const struct warp *warp, const struct op *op, unsigned first_input, enum ptx_type type,
                            unsigned lane, unsigned i)
{
    return type == TYPE_f32 ? float_of_bits(input(warp, op, first_input + i)[lane])
                            : half_to_float(input(warp, op, first_input + i / 2)[lane] >> i % 2 * 16);
}

static void multiply_in_quad_pairs_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    enum { FACTOR_REGISTERS = 2 };
    if (!has_whole_warp(warp, op, mask))
        return;
    float factors[2][QUAD][CORE_ROWS][QUAD], c[QUAD][CORE_ROWS][CORE_ROWS];
    FOR_EACH_LANE(lane) {
        unsigned pair = lane / QUAD % QUAD;
        for (unsigned side = 0; side < 2; side++) {
            bool holds_depth = (op->shape.by_columns >> side & 1) == side;
            for (unsigned i = 0; i < QUAD; i++) {
                unsigned line = holds_depth ? own_line(lane) : i + lane / 16 * QUAD;
                unsigned depth = holds_depth ? i : lane % QUAD;
                factors[side][pair][line][depth] = fragment_value(warp, op, side * FACTOR_REGISTERS, TYPE_f16, lane, i);
            }
        }
        for (unsigned i = 0; i < CORE_ROWS; i++) {
            struct quad_pair_place at = sum_place(op->last_type, lane, i);
            c[pair][at.row][at.column] = fragment_value(warp, op, 2 * FACTOR_REGISTERS, op->last_type, lane, i);
        }
    }
    FOR_EACH_LANE(lane)
        for (unsigned i = 0, pair = lane / QUAD % QUAD; i < CORE_ROWS; i++) {
            struct quad_pair_place at = sum_place(op->type, lane, i);
            float sum = 0;
            for (unsigned k = 0; k < QUAD; k++)
                sum += factors[0][pair][at.row][k] * factors[1][pair][at.column][k];
            sum += c[pair][at.row][at.column];
            if (op->type == TYPE_f32)
                put_float(output(warp, op, i), lane, sum);
            else
                ((u16 *)output(warp, op, i / 2))[2 * lane + i % 2] = (u16)float_to_half(sum);
        }
}
PLAIN_MEANING(multiply_in_quad_pairs)

/* Whether multiply_usual_shape can perform a product, given that A is of this type. */
static bool is_usual(const struct op *op, enum ptx_type a_type)
{
    if (matrix_type(op, 'A') != a_type || matrix_type(op, 'C') != matrix_type(op, 'D') || op_has(op, MOD_sp))
        return false;
    return op->shape.m == 16 && op->shape.n == 8 && op->shape.k == 2 * core_depth(a_type);
}

static bool is_usual_of_halves(const struct op *op)
{
    return is_usual(op, TYPE_f16);
}

static bool is_usual_of_bfloats(const struct op *op)
{
    return is_usual(op, TYPE_bf16);
}

static bool is_usual_of_tf32(const struct op *op)
{
    return is_usual(op, TYPE_tf32);
}

static bool is_usual_of_bytes(const struct op *op)
{
    return is_usual(op, TYPE_s8) || is_usual(op, TYPE_u8);
}

static bool is_in_quad_pairs(const struct op *op)
{
    return matrix_type(op, 'A') == TYPE_f16 && op->shape.k == QUAD;
}

const struct meaning_row mma_meanings[] = {
    {OP_mma, multiply_halves, OF(f32), .when = is_usual_of_halves},
    {OP_mma, multiply_into_halves, OF(f16), .when = is_usual_of_halves},
    {OP_mma, multiply_bfloats, .when = is_usual_of_bfloats},
    {OP_mma, multiply_tf32, .when = is_usual_of_tf32},
    {OP_mma, multiply_bytes, .when = is_usual_of_bytes},
    {OP_mma, multiply_in_quad_pairs, .when = is_in_quad_pairs},
    {OP_mma, multiply},
    {0},
};
