/* Tensor cores: mma, and the loads and stores of its fragments. A quad is four neighbouring lanes, and holds one row of
 * A, C and D, or one column of B. Products are summed in double precision and rounded once; hardware truncates as it
 * goes, so its last bits may differ. */
#include "ptx/exec/memory.h"
#include "ptx/exec/paths.h"
#include "ptx/isa/lanes.h"

enum { QUAD = 4, QUADS = 8, MAX_ROWS = 16, MAX_DEPTH = 32, ROW_BYTES = 16 };

/* These are for a whole warp. Lanes that ran ahead of the others through a join are waited for. */
static bool has_whole_warp(struct warp *warp, const struct op *op, u32 mask)
{
    if (mask != ALL_LANES && mask == warp->active && warp->live == ALL_LANES)
        paths_wait(warp, op, mask, WAIT_WARP, 0);
    else if (mask != ALL_LANES)
        warp_fault(warp, op, lowest_bit(mask), FAULT_ILLEGAL_INSTRUCTION,
                   "a matrix instruction needs all 32 lanes, not 0x%08x", mask);
    return mask == ALL_LANES;
}

static unsigned elements_in_register(enum ptx_type type)
{
    return MAX(32 / type_bits(type), 1);
}

static double fragment_element(const struct warp *warp, const struct op *op, unsigned first_input, enum ptx_type type,
                               unsigned lane, unsigned index)
{
    unsigned per_register = elements_in_register(type);
    u64 bits = input_bits(warp, op, first_input + index / per_register, lane) >> index % per_register * type_bits(type);
    return type_is_float(type) ? float_decode(type, bits) : (double)(s64)type_extend(type, bits);
}

static u64 encode_sum(const struct op *op, double sum)
{
    if (type_is_float(op->type))
        return float_encode(op->type, sum, ROUND_NEAREST_EVEN);
    return (u32)(s64)(op_has(op, MOD_satfinite) ? MAX(INT32_MIN, MIN(sum, INT32_MAX)) : sum);
}

static void multiply_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (!has_whole_warp(warp, op, mask))
        return;
    /* The shape follows from the counts of registers. A has one for each eight rows, for each of B's. */
    unsigned sums = op->out_count * elements_in_register(op->type), row_blocks = sums / 2;
    unsigned c_input = op->in_count - op->out_count, b_registers = c_input / (row_blocks + 1),
             b_input = c_input - b_registers;
    unsigned each = elements_in_register(op->middle_types[0]), depth = b_registers * QUAD * each;
    double a[MAX_ROWS][MAX_DEPTH], b[QUADS][MAX_DEPTH];
    FOR_EACH_LANE(lane)
        for (unsigned i = 0; i < b_registers * each; i++) {
            unsigned step = i / each, k = (step * QUAD + lane % QUAD) * each + i % each;
            b[lane / QUAD][k] = fragment_element(warp, op, b_input + step, op->middle_types[1], lane, i % each);
            for (unsigned block = 0; block < row_blocks; block++)
                a[block * QUADS + lane / QUAD][k] =
                    fragment_element(warp, op, step * row_blocks + block, op->middle_types[0], lane, i % each);
        }
    FOR_EACH_LANE(lane) {
        u64 results[QUAD] = {0};
        for (unsigned i = 0, per_register = elements_in_register(op->type); i < sums; i++) {
            const double *row = a[i / 2 * QUADS + lane / QUAD], *column = b[lane % QUAD * 2 + i % 2];
            double sum = fragment_element(warp, op, c_input, op->last_type, lane, i);
            for (unsigned k = 0; k < depth; k++)
                sum = __builtin_fma(row[k], column[k], sum);
            results[i / per_register] |= encode_sum(op, sum) << i % per_register * type_bits(op->type);
        }
        for (unsigned i = 0; i < op->out_count; i++)
            output_bits(warp, op, i, lane, results[i]);
    }
}
PLAIN_MEANING(multiply)

/* Lane 8m + r gives the address of row r of matrix m, each of which is 8 × 8 halves. */
static void move_matrices_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    struct places rows;
    bool stores = op->out_count == 0;
    if (!has_whole_warp(warp, op, mask) || !locate(warp, op, op->address_lanes, ROW_BYTES, stores, &rows))
        return;
    for (unsigned matrix = 0; matrix < count_bits(op->address_lanes) / QUADS; matrix++)
        FOR_EACH_LANE(lane) {
            u32 value = stores ? input(warp, op, 1 + matrix)[lane] : 0;
            for (unsigned half = 0; half < 2; half++) {
                unsigned across = lane / QUAD, along = lane % QUAD * 2 + half;
                bool transposes = op_has(op, MOD_trans);
                u16 *element = (u16 *)place_of(&rows, matrix * QUADS + (transposes ? along : across), ROW_BYTES) +
                               (transposes ? across : along);
                if (stores)
                    *element = (u16)(value >> 16 * half);
                else
                    value |= (u32)*element << 16 * half;
            }
            output_bits(warp, op, matrix, lane, value);
        }
    if (stores)
        warp_note_store(warp, SPACE_SHARED);
}
PLAIN_MEANING(move_matrices)

// clang-format off
#define MMA(shape, types, operands, target) \
    {"mma.sync.aligned." shape ".row.col" types " " operands, multiply, TIMING_TENSOR, target}
#define EIGHT_BIT "{.satfinite}.s32.s8|u8.s8|u8.s32"
#define MATRIX_FORMS(count) \
    {"ldmatrix.sync.aligned.m8n8.x" #count "{.trans}{.$shared}.b16 d*" #count ":b32, [a]", move_matrices, TIMING_LOAD, 75, MOVES_MATRICES}, \
    {"stmatrix.sync.aligned.m8n8.x" #count "{.trans}{.$shared}.b16 [a], b*" #count ":b32", move_matrices, TIMING_STORE, 90, MOVES_MATRICES}
// clang-format on

const struct form matrix_forms[] = {
    MMA("m16n8k8", ".f32.f16.f16.f32", "d*4, a*2, b, c*4", 75),
    MMA("m16n8k8", ".f16.f16.f16.f16", "d*2:b32, a*2:b32, b:b32, c*2:b32", 75),
    MMA("m16n8k8", ".f32.bf16.bf16.f32", "d*4, a*2, b, c*4", 80),
    MMA("m16n8k16", ".f32.f16.f16.f32", "d*4, a*4, b*2, c*4", 80),
    MMA("m16n8k16", ".f16.f16.f16.f16", "d*2:b32, a*4:b32, b*2:b32, c*2:b32", 80),
    MMA("m16n8k16", ".f32.bf16.bf16.f32", "d*4, a*4, b*2, c*4", 80),
    MMA("m16n8k4", ".f32.tf32.tf32.f32", "d*4, a*2, b, c*4", 80),
    MMA("m16n8k8", ".f32.tf32.tf32.f32", "d*4, a*4, b*2, c*4", 80),
    MMA("m16n8k32", ".f32.e4m3|e5m2.e4m3|e5m2.f32", "d*4, a*4, b*2, c*4", 89),
    MMA("m8n8k4", "{.rn}.f64.f64.f64.f64", "d*2, a, b, c*2", 80),
    MMA("m8n8k16", EIGHT_BIT, "d*2, a, b, c*2", 75),
    MMA("m16n8k16", EIGHT_BIT, "d*4, a*2, b, c*4", 80),
    MMA("m16n8k32", EIGHT_BIT, "d*4, a*4, b*2, c*4", 80),
    MATRIX_FORMS(1),
    MATRIX_FORMS(2),
    MATRIX_FORMS(4),
    {0},
};
