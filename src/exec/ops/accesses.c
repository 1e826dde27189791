#include "exec/ops/accesses.h"

#include "base/invariant.h"
#include "exec/ops/matrix/wmma.h"
#include "exec/ops/texture/accesses.h"

/* For the opcodes that have EFFECT_COMPUTES_ADDRESSES. */
static unsigned computed_accesses(const struct warp *warp, const struct op *op, uint32_t lanes, struct access *rounds)
{
    switch (op->opcode) {
    case OP_texture_fetch: return texture_accesses(warp, op, lanes, rounds);
    case OP_surface_load:
    case OP_surface_store:
    case OP_surface_reduce: return surface_accesses(warp, op, lanes, rounds);
    case OP_load_fragment:
    case OP_store_fragment: return fragment_accesses(warp, op, rounds);
    default: INVARIANT(!op_has_effect(op, EFFECT_COMPUTES_ADDRESSES)); return 0;
    }
}

unsigned warp_next_accesses(const struct warp *warp, struct access rounds[MAX_ACCESS_ROUNDS])
{
    const struct op *op = warp->next;
    if (!op_has_effect(op, EFFECT_READS_MEMORY | EFFECT_WRITES_MEMORY) || op->opcode == OP_bulk_copy)
        return 0;
    if (!op_has_effect(op, EFFECT_COMPUTES_ADDRESSES)) {
        warp_next_access(warp, rounds);
        return 1;
    }
    uint32_t lanes = warp_next_lanes(warp);
    return lanes ? computed_accesses(warp, op, lanes, rounds) : 0;
}
