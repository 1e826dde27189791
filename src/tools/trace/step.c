#include "tools/trace/step.h"

#include "exec/bulk.h"
#include "ptx/isa/form.h"
#include "ptx/parse/body.h"

#include <stdio.h>

static struct heddle_access *add_access(struct shown_step *shown, bool reads, bool writes, unsigned bytes)
{
    unsigned index = MIN(shown->step.access_count, MOST_STEP_ACCESSES - 1);
    shown->step.access_count = index + 1;
    shown->accesses[index] = (struct heddle_access){reads, writes, bytes};
    shown->pointers[index] = &shown->accesses[index];
    return &shown->accesses[index];
}

static void show_round(struct shown_step *shown, const struct op *op, const struct access *round)
{
    if (!(round->global_lanes | round->shared_lanes | round->local_lanes))
        return;
    bool writes = op->timing == TIMING_STORE || op->timing == TIMING_ATOMIC;
    struct heddle_access *access = add_access(shown, op->timing != TIMING_STORE, writes, round->bytes);
    access->global_lanes = round->global_lanes;
    access->shared_lanes = round->shared_lanes;
    access->local_lanes = round->local_lanes;
    FOR_EACH_BIT(lane, round->global_lanes | round->shared_lanes | round->local_lanes)
        access->addresses[lane] =
            round->global_lanes >> lane & 1 ? round->addresses[lane] : (uint32_t)round->addresses[lane];
}

/* Its side in shared memory, and then its rows in global memory, one for each lane. */
static void show_bulk_copy(struct shown_step *shown, const struct warp *warp, const struct op *op, unsigned lane)
{
    struct bulk_copy copy;
    if (bulk_copy_of(warp, op, lane, &copy))
        return;
    bool to_global = copy.direction == BULK_TO_GLOBAL;
    struct heddle_access *access = add_access(shown, to_global, !to_global, copy.rows * copy.row_pitch);
    access->shared_lanes = 1;
    access->addresses[0] = copy.shared_address;
    for (uint32_t i = 0, rows = 0; i < copy.rows && copy.direction != BULK_TO_PEER; i++) {
        struct bulk_row row = bulk_copy_row(&copy, i);
        if (!row.bytes)
            continue;
        if (rows % WARP_SIZE == 0)
            access = add_access(shown, !to_global || copy.reduces, to_global, row.bytes);
        access->global_lanes |= lane_bits[rows % WARP_SIZE];
        access->addresses[rows++ % WARP_SIZE] = row.address;
    }
}

static void show_accesses(struct shown_step *shown, const struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct access rounds[MAX_ACCESS_ROUNDS];
    if (op->timing == TIMING_BULK_COPY) {
        FOR_EACH_BIT(lane, bulk_copy_lanes(warp, op, lanes))
            show_bulk_copy(shown, warp, op, lane);
    } else if (op->form->describe) {
        for (unsigned i = 0, count = op->form->describe(warp, op, lanes, rounds); i < count; i++)
            show_round(shown, op, &rounds[i]);
    } else if (op->form->timing >= TIMING_LOAD && op->form->timing <= TIMING_ASYNC_COPY &&
               op->form->timing != TIMING_CONSTANT_LOAD) {
        warp_next_access(warp, rounds);
        rounds->global_lanes |= op->space == SPACE_CONST ? lanes : 0;
        show_round(shown, op, rounds);
    }
    if (op->timing == TIMING_ASYNC_COPY) {
        struct heddle_access *target = add_access(shown, false, true, op_access_bytes(op));
        target->shared_lanes = lanes;
        FOR_EACH_BIT(lane, lanes)
            target->addresses[lane] = input(warp, op, 1)[lane];
    }
}

void show_step(const struct warp *warp, uint64_t cycle, struct shown_step *shown)
{
    const struct op *op = warp->next;
    const struct cta *cta = warp->cta;
    struct source_line source = op->source ? op->source->own : (struct source_line){0};
    size_t length = MIN(strspn(op->mnemonic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:"),
                        sizeof shown->opcode - 1);
    *(char *)mempcpy(shown->opcode, op->mnemonic, length) = '\0';
    shown->step = (struct heddle_step){cycle,
                                       cta->launch->is_timed,
                                       cta->launch->number,
                                       grid_of(cta)->record->name,
                                       cta->index_in_grid,
                                       cta->sm_index,
                                       warp->index,
                                       warp_next_lanes(warp),
                                       shown->opcode,
                                       op->unit->name,
                                       source.file,
                                       op->ptx_line,
                                       source.line,
                                       0,
                                       shown->pointers};
    if (shown->step.lanes)
        show_accesses(shown, warp, op, shown->step.lanes);
}
