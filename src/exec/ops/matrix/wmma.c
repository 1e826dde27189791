/* wmma's loads and stores. The ISA leaves its fragments' layout open; here they are mma's, which is also what GPUs
 * since Turing use. */
#include "exec/ops/matrix/wmma.h"

#include "exec/ops/matrix/core.h"

#include <inttypes.h>

enum { MAX_LINES = 32, MAX_BLOCK_BYTES = CORE_ROWS * CORE_ROWS * 8 };

/* A matrix in memory, as lines: its rows or its columns, whichever are contiguous. A fragment cuts it into blocks,
 * whose eight rows lie across the depth of A or B, or are those of an accumulator. */
struct stored_matrix {
    enum space space;
    u64 address, stride_bytes;
    unsigned lines, line_bytes;
    unsigned blocks_down, blocks_along, block_columns;
    bool is_transposed; /* a line is a column of the blocks */
};

/* The matrix that an operation loads or stores. The first lane's address and stride speak for all. */
ALWAYS_INLINE struct stored_matrix stored_matrix_of(const struct warp *warp, const struct op *op)
{
    bool is_a = op_has(op, MOD_a), is_b = op_has(op, MOD_b);
    unsigned rows = is_b ? op->shape.n : op->shape.m, columns = is_a || is_b ? op->shape.k : op->shape.n;
    struct stored_matrix matrix = {.address = lane_address(warp, op, 0),
                                   .blocks_down = rows / CORE_ROWS,
                                   .block_columns = is_a || is_b ? core_depth(op->type) : CORE_ROWS,
                                   .is_transposed = op->shape.by_columns != is_b};
    matrix.space = op->space == SPACE_GENERIC ? space_of(matrix.address) : op->space;
    matrix.blocks_along = columns >> lowest_bit(matrix.block_columns);
    matrix.lines = matrix.is_transposed ? columns : rows;
    matrix.line_bytes = (matrix.is_transposed ? rows : columns) * type_bits(op->type) / 8;
    /* A fragment has an even number of registers, if it is one that can be stored. */
    bool has_stride = op->in_count % 2 == 0;
    matrix.stride_bytes =
        has_stride ? (u64)input(warp, op, op->in_count - 1)[0] * type_bits(op->type) / 8 : matrix.line_bytes;
    return matrix;
}

unsigned fragment_accesses(const struct warp *warp, const struct op *op, struct access *rounds)
{
    struct stored_matrix matrix = stored_matrix_of(warp, op);
    unsigned bytes = MIN(matrix.line_bytes, CORE_ROW_BYTES), pieces = 0;
    for (unsigned line = 0; line < matrix.lines; line++)
        for (unsigned done = 0; done < matrix.line_bytes; done += bytes, pieces++) {
            struct access *round = &rounds[pieces / WARP_SIZE];
            if (pieces % WARP_SIZE == 0)
                *round = (struct access){.bytes = bytes};
            round->addresses[pieces % WARP_SIZE] = matrix.address + line * matrix.stride_bytes + done;
            u32 *lanes = matrix.space == SPACE_SHARED ? &round->shared_lanes : &round->global_lanes;
            *lanes |= lane_bits[pieces % WARP_SIZE];
        }
    return (unsigned)ceil_div(pieces, WARP_SIZE);
}

ALWAYS_INLINE u8 *translate_bytes(const struct warp *warp, const struct op *op, enum space space, u64 address,
                                  u32 bytes)
{
    if (space == SPACE_SHARED)
        return translate(warp, SPACE_SHARED, 0, address, bytes, true);
    enum intent intent = op->opcode == OP_store_fragment ? INTENT_MAY_WRITE : INTENT_READ;
    return address_reach(warp->cta->launch->memory, address, bytes, intent);
}

/* Finds each line of a matrix. One check covers lines that lie close together. False after a fault. */
ALWAYS_INLINE bool locate_lines(struct warp *warp, const struct op *op, const struct stored_matrix *matrix,
                                u8 **restrict lines)
{
    bool aligned = ((matrix->address | matrix->stride_bytes) & (type_bytes(op->type) - 1)) == 0;
    u64 span = (matrix->lines - 1) * matrix->stride_bytes + matrix->line_bytes;
    u8 *first = span <= PAGE_BYTES ? translate_bytes(warp, op, matrix->space, matrix->address, (u32)span) : NULL;
    if (first && aligned) {
        for (unsigned line = 0; line < matrix->lines; line++)
            lines[line] = first + line * matrix->stride_bytes;
        return true;
    }
    for (unsigned line = 0; line < matrix->lines; line++) {
        u64 address = matrix->address + line * matrix->stride_bytes;
        lines[line] = translate_bytes(warp, op, matrix->space, address, matrix->line_bytes);
        if (lines[line] && aligned)
            continue;
        const char *outside =
            matrix->space == SPACE_SHARED ? "outside the CTA's shared memory" : "outside device memory";
        warp_fault(warp, op, 0, aligned ? FAULT_ILLEGAL_ADDRESS : FAULT_MISALIGNED,
                   "%u bytes of a matrix at 0x%" PRIx64 " are %s", matrix->line_bytes,
                   matrix->space == SPACE_SHARED ? (u32)address : address, aligned ? outside : "misaligned");
        return false;
    }
    return true;
}

/* Copies some bytes from a block to memory if `stores`, and otherwise from memory to the block. */
ALWAYS_INLINE void exchange(u8 *in_block, u8 *in_memory, size_t bytes, bool stores)
{
    memcpy(stores ? in_memory : in_block, stores ? in_block : in_memory, bytes);
}

ALWAYS_INLINE void exchange_rows(u8 *block, u8 *const *lines, unsigned along, size_t row_bytes, bool stores)
{
    for (unsigned row = 0; row < CORE_ROWS; row++)
        exchange(block + row * row_bytes, lines[row] + along * row_bytes, row_bytes, stores);
}

ALWAYS_INLINE void exchange_columns(u8 *block, u8 *const *lines, unsigned down, unsigned columns, size_t bytes,
                                    bool stores)
{
    for (unsigned column = 0; column < columns; column++)
        for (unsigned row = 0; row < CORE_ROWS; row++)
            exchange(block + (row * columns + column) * bytes, lines[column] + (down * CORE_ROWS + row) * bytes, bytes,
                     stores);
}

/* Moves one block, stored by rows, from memory or to it. Each size gets its own loop. */
ALWAYS_INLINE void exchange_block(const struct op *op, const struct stored_matrix *matrix, u8 *const *lines,
                                  unsigned index, u8 *block, bool stores)
{
    bool is_b = op_has(op, MOD_b);
    /* The counts of blocks are powers of two. */
    unsigned count = is_b ? matrix->blocks_along : matrix->blocks_down;
    unsigned inner = index & (count - 1), outer = index >> lowest_bit(count);
    unsigned down = is_b ? outer : inner, along = is_b ? inner : outer;
    unsigned bits = type_bits(op->type), columns = matrix->block_columns, row_bytes = columns * bits / 8;
    lines += matrix->is_transposed ? along * columns : down * CORE_ROWS;
    if (!matrix->is_transposed && row_bytes == CORE_ROW_BYTES) {
        exchange_rows(block, lines, along, CORE_ROW_BYTES, stores);
    } else if (!matrix->is_transposed && row_bytes == 2 * CORE_ROW_BYTES) {
        exchange_rows(block, lines, along, 2 * CORE_ROW_BYTES, stores);
    } else if (!matrix->is_transposed) {
        exchange_rows(block, lines, along, row_bytes, stores);
    } else if (bits == 16 && !stores) {
        MOVE_CORE(block + row * CORE_ROW_BYTES, lines[row] + down * CORE_ROW_BYTES, true);
    } else if (bits == 32) {
        exchange_columns(block, lines, down, columns, 4, stores);
    } else if (bits == 8) {
        exchange_columns(block, lines, down, columns, 1, stores);
    } else {
        exchange_columns(block, lines, down, columns, bits / 8, stores);
    }
}

/* A lane has this many words of a block, which are neighbours. */
static unsigned lane_words(const struct op *op, const struct stored_matrix *matrix)
{
    return matrix->block_columns * type_bits(op->type) / (32 * QUAD);
}

/* Accumulators of 32 bits, with a register for the even columns and one for the odd, are common enough for vector code.
 */
ALWAYS_INLINE void part_columns(const u32 *restrict block, u32 *even, u32 *odd)
{
    u32 parted[2][WARP_SIZE];
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
        parted[0][lane] = block[2 * lane];
        parted[1][lane] = block[2 * lane + 1];
    }
    copy_slot(even, parted[0]);
    copy_slot(odd, parted[1]);
}

/* The reverse of part_columns. */
ALWAYS_INLINE void merge_columns(u32 *restrict block, const u32 *even, const u32 *odd)
{
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
        block[2 * lane] = even[lane];
        block[2 * lane + 1] = odd[lane];
    }
}

ALWAYS_INLINE void load_fragment_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    struct stored_matrix matrix = stored_matrix_of(warp, op);
    u8 *lines[MAX_LINES];
    if (!has_whole_warp(warp, op, mask) || !locate_lines(warp, op, &matrix, lines))
        return;
    unsigned words = lane_words(op, &matrix), slots = op->out[0].slots,
             blocks = matrix.blocks_down * matrix.blocks_along;
    for (unsigned index = 0; index < blocks; index++) {
        u32 block[MAX_BLOCK_BYTES / 4];
        exchange_block(op, &matrix, lines, index, (u8 *)(words == 1 ? output(warp, op, index) : block), false);
        if (words == 2 && slots == 1)
            part_columns(block, output(warp, op, 2 * index), output(warp, op, 2 * index + 1));
        for (unsigned word = 0; slots == 2 && word < words; word++) {
            u32 *slot = output(warp, op, (index * words + word) / 2) + word % 2 * WARP_SIZE;
            FOR_EACH_LANE(lane)
                slot[lane] = block[lane * words + word];
        }
    }
    /* A fragment of halves repeats itself to fill its registers. */
    for (unsigned i = blocks; words == 1 && i < op->out_count; i++) {
        const u32 *repeated = output(warp, op, i - blocks);
        u32 *to = output(warp, op, i);
        if (to != repeated)
            copy_slot(to, repeated);
    }
}
SIMD_MEANING(load_fragment)

ALWAYS_INLINE void store_fragment_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    struct stored_matrix matrix = stored_matrix_of(warp, op);
    u8 *lines[MAX_LINES];
    if (!has_whole_warp(warp, op, mask) || !locate_lines(warp, op, &matrix, lines))
        return;
    unsigned words = lane_words(op, &matrix), slots = op->in[1].slots;
    for (unsigned index = 0; index < matrix.blocks_down * matrix.blocks_along; index++) {
        u32 block[MAX_BLOCK_BYTES / 4];
        if (words == 1)
            copy_slot(block, input(warp, op, 1 + index));
        else if (slots == 1)
            merge_columns(block, input(warp, op, 1 + 2 * index), input(warp, op, 2 + 2 * index));
        for (unsigned word = 0; slots == 2 && word < words; word++) {
            const u32 *slot = input(warp, op, 1 + (index * words + word) / 2) + word % 2 * WARP_SIZE;
            FOR_EACH_LANE(lane)
                block[lane * words + word] = slot[lane];
        }
        exchange_block(op, &matrix, lines, index, (u8 *)block, true);
    }
    warp_note_store(warp, matrix.space);
}
SIMD_MEANING(store_fragment)

const struct meaning_row fragment_meanings[] = {
    {OP_load_fragment, load_fragment},
    {OP_store_fragment, store_fragment},
    {0},
};
