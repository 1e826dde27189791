/* Core matrices of halves, between shared memory and registers. */
#include "exec/ops/matrix/core.h"
#include "exec/ops/memory/shared_places.h"

/* Lane 8m + r gives the address of row r of matrix m. False after a fault. */
ALWAYS_INLINE bool locate_rows(struct warp *warp, const struct op *op, bool writes, u8 **rows)
{
    u32 addresses[WARP_SIZE];
    const u32 *bases = input(warp, op, 0);
    u8 *shared = warp->cta->shared;
    FOR_EACH_LANE(lane)
        addresses[lane] = bases[lane] + (u32)op->offset;
    if (op->space == SPACE_SHARED && fit_shared_memory(warp, addresses, op->address_lanes, CORE_ROW_BYTES)) {
        FOR_EACH_LANE(lane)
            rows[lane] = shared + addresses[lane];
        return true;
    }
    struct places places;
    if (!locate(warp, op, op->address_lanes, CORE_ROW_BYTES, writes, &places))
        return false;
    FOR_EACH_BIT(lane, op->address_lanes)
        rows[lane] = place_of(&places, lane, CORE_ROW_BYTES);
    return true;
}

ALWAYS_INLINE void load_matrices_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u8 *rows[WARP_SIZE];
    if (!has_whole_warp(warp, op, mask) || !locate_rows(warp, op, false, rows))
        return;
    for (unsigned matrix = 0; matrix < op->out_count; matrix++) {
        u32 *core = output(warp, op, matrix);
        MOVE_CORE(core + row * QUAD, rows[matrix * CORE_ROWS + row], op_has(op, MOD_trans));
    }
}
SIMD_MEANING(load_matrices)

ALWAYS_INLINE void store_matrices_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u8 *rows[WARP_SIZE];
    if (!has_whole_warp(warp, op, mask) || !locate_rows(warp, op, true, rows))
        return;
    for (unsigned matrix = 0; matrix + 1 < op->in_count; matrix++) {
        const u32 *core = input(warp, op, 1 + matrix);
        MOVE_CORE(rows[matrix * CORE_ROWS + row], core + row * QUAD, op_has(op, MOD_trans));
    }
    warp_note_store(warp, SPACE_SHARED);
}
SIMD_MEANING(store_matrices)

static void transpose_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 *to = output(warp, op, 0);
    if (has_whole_warp(warp, op, mask))
        MOVE_CORE(to + row * QUAD, input(warp, op, 0) + row * QUAD, true);
}
PLAIN_MEANING(transpose)

const struct meaning_row matrix_move_meanings[] = {
    {OP_load_matrix, load_matrices},
    {OP_store_matrix, store_matrices},
    {OP_transpose_matrix, transpose},
    {0},
};
