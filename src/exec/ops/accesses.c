#include "exec/ops/accesses.h"

#include "ptx/isa/form.h"

unsigned warp_next_accesses(const struct warp *warp, struct access rounds[MAX_ACCESS_ROUNDS])
{
    const struct op *op = warp->next;
    if (!op_has_effect(op, EFFECT_READS_MEMORY | EFFECT_WRITES_MEMORY) || op->opcode == OP_bulk_copy)
        return 0;
    if (op->form->describe)
        return warp_next_lanes(warp) ? op->form->describe(warp, op, warp_next_lanes(warp), rounds) : 0;
    warp_next_access(warp, rounds);
    return 1;
}
