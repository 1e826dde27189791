#include "tools/check/async/wgmma.h"

#include "exec/explain.h"
#include "exec/ops/matrix/warpgroup.h"
#include "tools/check/accesses/accesses.h"
#include "tools/check/sync/ordering.h"
#include "tools/check/uninitialised/origins.h"

#include <stdlib.h>
#include <string.h>

/* Accumulators */

/* Null for a register that no wgmma can have written. */
static struct accumulator *find_accumulator(const struct checked_step *step, struct operand operand)
{
    const struct warp_wgmmas *wgmmas = &step->state->wgmmas;
    uint32_t slot = step->warp->frame + operand.index;
    return operand.file == FILE_FRAME && slot < wgmmas->slots ? &wgmmas->accumulators[slot] : NULL;
}

/* The first of the step's inputs from `first` on that a pending wgmma writes, or zeros. */
static struct accumulator find_pending_input(const struct checked_step *step, unsigned first)
{
    for (unsigned i = first; i < step->op->in_count; i++) {
        const struct accumulator *found = find_accumulator(step, step->op->in[i]);
        if (found && found->wgmma > step->state->wgmmas.completed)
            return *found;
    }
    return (struct accumulator){0};
}

/* Says which wgmma, if any, each slot of the step's results will wait for. */
static void mark_results(const struct checked_step *step, struct accumulator mark)
{
    for (unsigned i = 0; i < step->op->out_count; i++) {
        struct operand slot = step->op->out[i];
        for (unsigned done = 0; done < slot.slots; done++, slot.index++) {
            struct accumulator *found = find_accumulator(step, slot);
            if (found)
                *found = mark;
        }
    }
}

static void report_early_use(const struct checked_step *step, const struct op *wgmma)
{
    if (!step_finding_is_new(step, FINDING_RACE, step->op, wgmma))
        return;
    struct error place = {.message = ""};
    op_append_place(step->op, &place);
    step_report(step, thread_of(step, lowest_bit(step->lanes)), wgmma,
                "uses an accumulator%s before any wait for its wgmma", place.message);
}

/* The compiler's own moves of whole registers, which ptxas removes, only pass a register on. */
static bool only_moves_registers(const struct op *op)
{
    switch (op->opcode) {
    case OP_move:
    case OP_select: return true;
    case OP_pack: return type_bits(op->type) == 32U * op->in_count;
    case OP_unpack: return type_bits(op->type) == 32U * op->out_count;
    default: return op_is_copy(op);
    }
}

void check_accumulators(const struct checked_step *step)
{
    const struct op *op = step->op;
    /* One wgmma may add to the accumulators of the one before, which are its first inputs. */
    struct accumulator pending = find_pending_input(step, op->opcode == OP_wgmma ? op->out_count : 0);
    if (only_moves_registers(op)) {
        mark_results(step, pending);
        return;
    }
    if (pending.wgmma)
        report_early_use(step, pending.op);
    mark_results(step, (struct accumulator){0});
}

/* False when out of memory. */
static bool make_room_for_accumulators(const struct checked_step *step)
{
    struct warp_wgmmas *wgmmas = &step->state->wgmmas;
    uint32_t slots = step->warp->register_slots;
    if (slots <= wgmmas->slots)
        return true;
    struct accumulator *larger = reallocarray(wgmmas->accumulators, slots, sizeof *larger);
    if (!larger)
        return false;
    memset(larger + wgmmas->slots, 0, (slots - wgmmas->slots) * sizeof *larger);
    wgmmas->accumulators = larger;
    wgmmas->slots = slots;
    return true;
}

/* Issuing and waiting */

static void check_shared_matrices(const struct checked_step *step)
{
    uint32_t rows[MOST_PRODUCT_ROWS];
    unsigned count = product_shared_rows(step->warp, step->op, rows);
    struct lane_access row = {.space = SPACE_SHARED,
                              .bytes = PRODUCT_ROW_BYTES,
                              .reads = true,
                              .pending = &step->state->wgmmas.reads,
                              .group = step->warp->products.issued};
    for (unsigned i = 0; i < count; i++) {
        row.address = rows[i];
        check_lane_access(step, row, 0);
    }
}

void check_wgmma(const struct checked_step *step)
{
    if (step->lanes != ALL_LANES)
        return;
    /* A warpgroup's instruction waits for all of each warp. */
    order_lanes(step, ALL_LANES);
    check_shared_matrices(step);
    if (step->state->registers.has_any)
        set_result_origins(step, NULL, 0);
    /* Code that is built for debugging saves each result on the stack at once, and ptxas then adds the waits. */
    if (step->op->is_for_debugging)
        return;
    if (!make_room_for_accumulators(step))
        step_fail_for_memory(step);
    mark_results(step, (struct accumulator){.wgmma = step->warp->products.issued + 1, .op = step->op});
    step->state->wgmmas.has_pending = true;
}

uint32_t wgmmas_covered_by_wait(const struct checked_step *step)
{
    unsigned group = awaited_product_group(step->warp, step->op);
    return group == PRODUCT_GROUPS ? 0 : step->warp->products.issued_by_group[group];
}

/* The wait is for the whole warpgroup's wgmmas, so one thread may then free their shared memory for all. */
void complete_wgmmas(const struct checked_step *step, uint32_t count)
{
    uint32_t time = checked_grid_tick(step->grid);
    uint32_t first_warp = step->warp->index / WARPGROUP_WARPS * WARPGROUP_WARPS;
    for (uint32_t warp = first_warp; warp < MIN(first_warp + WARPGROUP_WARPS, step->cta->warp_count); warp++) {
        pending_list_complete_groups(&step->cta->warps[warp].wgmmas.reads, count, time);
        step->state->ordering.after_warps[warp] = time;
    }
    struct warp_wgmmas *wgmmas = &step->state->wgmmas;
    wgmmas->completed = MAX(wgmmas->completed, count);
    if (wgmmas->completed >= step->warp->products.issued)
        wgmmas->has_pending = false;
}
