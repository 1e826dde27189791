/* wgmma. Each warp of a warpgroup computes its own 16 rows when it issues the instruction. A wait then holds it until
 * the others have done theirs, since one thread commonly frees the shared memory for all. */
#include "exec/ops/matrix/core.h"
#include "exec/ops/matrix/warpgroup.h"

/* A matrix in shared memory, from its descriptor. */
struct shared_matrix {
    u32 start, leading_bytes, stride_bytes;
    u32 span_bytes; /* of a row of the swizzle's pattern; 16 for none */
    u32 first_row;  /* of the pattern, if it does not start at its own alignment */
    bool is_transposed;
};

static struct shared_matrix shared_matrix_of(u64 descriptor, bool is_transposed)
{
    static const u32 spans[] = {16, 128, 64, 32};
    return (struct shared_matrix){.start = (descriptor & 0x3fff) << 4,
                                  .leading_bytes = (descriptor >> 16 & 0x3fff) << 4,
                                  .stride_bytes = (descriptor >> 32 & 0x3fff) << 4,
                                  .span_bytes = spans[descriptor >> 62],
                                  .first_row = descriptor >> 49 & 7,
                                  .is_transposed = is_transposed};
}

/* The ISA's canonical layouts. One index runs along the rows in memory, and the other across them. */
ALWAYS_INLINE u32 core_address(const struct shared_matrix *matrix, unsigned block, unsigned step)
{
    bool rows_hold_blocks = matrix->is_transposed && matrix->span_bytes > CORE_ROW_BYTES;
    u32 along_bytes = (rows_hold_blocks ? block : step) * CORE_ROW_BYTES, across = rows_hold_blocks ? step : block;
    return matrix->start + (along_bytes & (matrix->span_bytes - 1)) +
           (along_bytes >> lowest_bit(matrix->span_bytes)) * matrix->leading_bytes + across * matrix->stride_bytes;
}

/* The address of one row of the core matrix at `core`, after the swizzle. */
ALWAYS_INLINE u32 row_address(const struct shared_matrix *matrix, u32 core, size_t row)
{
    u32 address = core + (u32)row * matrix->span_bytes, pattern = matrix->span_bytes - CORE_ROW_BYTES;
    return address ^ ((address / LINE_BYTES - matrix->first_row) * CORE_ROW_BYTES & pattern);
}

/* Copies one core matrix from shared memory, as a register would hold it. False after a fault. */
ALWAYS_INLINE bool read_core(struct warp *warp, const struct op *op, const struct shared_matrix *matrix, unsigned block,
                             unsigned step, u32 *core)
{
    u32 start = core_address(matrix, block, step);
    /* The swizzle keeps a row within its span. */
    bool may_overrun = start + (CORE_ROWS + 1) * matrix->span_bytes > warp->cta->shared_limit;
    for (unsigned row = 0; may_overrun && row < CORE_ROWS; row++)
        if (!translate(warp, SPACE_SHARED, 0, row_address(matrix, start, row), CORE_ROW_BYTES, false)) {
            warp_fault(warp, op, 0, FAULT_ILLEGAL_ADDRESS,
                       "a row of a matrix at 0x%x is outside the CTA's shared memory", row_address(matrix, start, row));
            return false;
        }
    MOVE_CORE(core + row * QUAD, warp->cta->shared + row_address(matrix, start, row), matrix->is_transposed);
    return true;
}

/* Takes the next input, which is the same in all lanes. Zero if the operation has no more. */
static u64 take(const struct warp *warp, const struct op *op, unsigned *next)
{
    return input_bits(warp, op, (*next)++, 0);
}

enum { A_REGISTERS = 4 };

/* Where a wgmma finds A and B. */
struct factors {
    bool a_is_shared; /* or else it is in registers, and the product has those */
    struct shared_matrix a, b;
    unsigned first_block; /* of A's rows, for this warp */
};

/* Fills in all of the product but the matrices that are in shared memory. */
ALWAYS_INLINE struct factors take_operands(const struct warp *warp, const struct op *op, struct product *product)
{
    product_begin(product, op);
    product->c_input = 0;
    unsigned next = op->out_count;
    struct factors factors = {.a_is_shared = op->in[next].slots == 2,
                              .first_block = warp->index % WARPGROUP_WARPS * product->row_blocks};
    u64 a_descriptor = factors.a_is_shared ? take(warp, op, &next) : 0;
    for (unsigned i = 0; !factors.a_is_shared && i < A_REGISTERS; i++)
        product->a[i] = input(warp, op, next++);
    u64 b_descriptor = take(warp, op, &next);
    if (op_has(op, MOD_sp)) {
        product->metadata = input(warp, op, next++);
        product->selector = (u32)take(warp, op, &next);
    }
    product->ignores_c = !take(warp, op, &next);
    product->negates = (s32)take(warp, op, &next) < 0;
    product->negates ^= (s32)take(warp, op, &next) < 0;
    bool transposes_a = factors.a_is_shared && take(warp, op, &next);
    bool transposes_b = take(warp, op, &next);
    factors.a = shared_matrix_of(a_descriptor, transposes_a);
    factors.b = shared_matrix_of(b_descriptor, transposes_b);
    return factors;
}

/* Lists the addresses of one core matrix's rows, and returns where the list goes on. */
static u32 *list_rows(const struct shared_matrix *matrix, unsigned block, unsigned step, u32 *rows)
{
    for (unsigned row = 0; row < CORE_ROWS; row++)
        rows[row] = row_address(matrix, core_address(matrix, block, step), row);
    return rows + CORE_ROWS;
}

unsigned product_shared_rows(const struct warp *warp, const struct op *op, u32 rows[MOST_PRODUCT_ROWS])
{
    _Static_assert(MOST_PRODUCT_ROWS == (A_REGISTERS + MAX_B_CORES) * CORE_ROWS, "there is room for every row");
    struct product product;
    struct factors factors = take_operands(warp, op, &product);
    u32 *next = rows;
    for (unsigned i = 0; factors.a_is_shared && i < A_REGISTERS; i++)
        next = list_rows(&factors.a, factors.first_block + i % product.row_blocks, i / product.row_blocks, next);
    for (unsigned block = 0; block < product.column_blocks; block++)
        for (unsigned step = 0; step < product.b_steps; step++)
            next = list_rows(&factors.b, block, step, next);
    return (unsigned)(next - rows);
}

ALWAYS_INLINE void multiply_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (!has_whole_warp(warp, op, mask))
        return;
    struct product product;
    struct factors factors = take_operands(warp, op, &product);

    _Alignas(64) u32 a_cores[A_REGISTERS][WARP_SIZE], b_cores[MAX_B_CORES][WARP_SIZE];
    for (unsigned i = 0; factors.a_is_shared && i < A_REGISTERS; i++) {
        product.a[i] = a_cores[i];
        if (!read_core(warp, op, &factors.a, factors.first_block + i % product.row_blocks, i / product.row_blocks,
                       a_cores[i]))
            return;
    }
    for (unsigned block = 0, i = 0; block < product.column_blocks; block++)
        for (unsigned step = 0; step < product.b_steps; step++, i++) {
            product.b[i] = b_cores[i];
            if (!read_core(warp, op, &factors.b, block, step, b_cores[i]))
                return;
        }
    product_perform(warp, op, &product);
    warp->products.issued++;
}
SIMD_MEANING(multiply)

static void commit_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    if (has_whole_warp(warp, op, mask))
        warp->products.issued_by_group[warp->products.groups++ % PRODUCT_GROUPS] = warp->products.issued;
}
PLAIN_MEANING(commit)

/* Holds the warp until the others of its warpgroup have issued the products that it waits for. */
static void await_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    (void)mask;
    unsigned group = awaited_product_group(warp, op), first = warp->index / WARPGROUP_WARPS * WARPGROUP_WARPS;
    if (group == PRODUCT_GROUPS)
        return;
    FOR_EACH_BIT(other, warp->cta->live_warps & low_bits(WARPGROUP_WARPS) << first)
        if ((s32)(warp->cta->warps[other].products.issued - warp->products.issued_by_group[group]) < 0) {
            warp_retry(warp, op);
            return;
        }
}
PLAIN_MEANING(await)

const struct meaning_row wgmma_meanings[] = {
    {OP_wgmma, multiply},
    {OP_wgmma_commit, commit},
    {OP_wgmma_wait, await},
    {0},
};
