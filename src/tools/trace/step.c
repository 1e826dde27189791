#include "tools/trace/step.h"

#include "exec/ops/accesses.h"
#include "exec/ops/memory/bulk.h"

/* Adds an access to a step, and returns it for the caller to give it lanes. */
static struct heddle_access *add_access(struct step_description *description, struct heddle_access access)
{
    unsigned index = MIN(description->step.access_count, MOST_STEP_ACCESSES - 1);
    description->step.access_count = index + 1;
    description->accesses[index] = access;
    description->pointers[index] = &description->accesses[index];
    return &description->accesses[index];
}

/* Adds an access that has an address for each lane, unless no lane takes part. */
static void add_round(struct step_description *description, const struct op *op, const struct access *round)
{
    uint32_t lanes = round->global_lanes | round->shared_lanes | round->local_lanes;
    if (!lanes)
        return;
    /* What an asynchronous copy writes is an access of its own. */
    bool writes = op_has_effect(op, EFFECT_WRITES_MEMORY) && op->opcode != OP_async_copy;
    struct heddle_access *access =
        add_access(description, (struct heddle_access){.reads = op_has_effect(op, EFFECT_READS_MEMORY),
                                                       .writes = writes,
                                                       .bytes = round->bytes,
                                                       .global_lanes = round->global_lanes,
                                                       .shared_lanes = round->shared_lanes,
                                                       .local_lanes = round->local_lanes});
    /* The low half of a generic address is the offset in shared or local memory. */
    FOR_EACH_BIT(lane, lanes) {
        bool is_global = round->global_lanes & lane_bits[lane];
        access->addresses[lane] = is_global ? round->addresses[lane] : (uint32_t)round->addresses[lane];
    }
}

/* Adds the rows that a bulk copy has in global memory. Each takes the place of a lane. */
static void add_bulk_rows(struct step_description *description, const struct bulk_copy *copy)
{
    bool writes = copy->direction == BULK_TO_GLOBAL;
    bool reads = !writes || copy->reduces;
    struct heddle_access *access = NULL;
    unsigned lane = 0;
    for (uint32_t i = 0; i < copy->rows; i++) {
        struct bulk_row row = bulk_copy_row(copy, i);
        if (!row.bytes)
            continue;
        if (lane == 0)
            access =
                add_access(description, (struct heddle_access){.reads = reads, .writes = writes, .bytes = row.bytes});
        access->global_lanes |= lane_bits[lane];
        access->addresses[lane] = row.address;
        lane = (lane + 1) % WARP_SIZE;
    }
}

/* Adds one lane's bulk copy: its side in shared memory, and then its side in global memory. */
static void add_bulk_copy(struct step_description *description, const struct warp *warp, unsigned lane)
{
    struct bulk_copy copy;
    const char *fault = bulk_copy_of(warp, warp->next, lane, &copy);
    if (fault)
        return;
    bool reads_shared = copy.direction == BULK_TO_GLOBAL;
    add_access(description, (struct heddle_access){.reads = reads_shared,
                                                   .writes = !reads_shared,
                                                   .bytes = copy.rows * copy.row_pitch,
                                                   .shared_lanes = 1,
                                                   .addresses = {copy.shared_address}});
    if (copy.direction != BULK_TO_PEER)
        add_bulk_rows(description, &copy);
}

/* Adds the writes to shared memory of an asynchronous copy. */
static void add_async_target(struct step_description *description, const struct warp *warp, uint32_t lanes)
{
    const struct op *op = warp->next;
    struct heddle_access *target = add_access(
        description, (struct heddle_access){.writes = true, .bytes = op_access_bytes(op), .shared_lanes = lanes});
    FOR_EACH_BIT(lane, lanes)
        target->addresses[lane] = input(warp, op, 1)[lane];
}

/* Adds all the accesses that some lanes make in a warp's next operation. */
static void add_accesses(struct step_description *description, const struct warp *warp, uint32_t lanes)
{
    const struct op *op = warp->next;
    if (op->opcode == OP_bulk_copy) {
        FOR_EACH_BIT(lane, bulk_copy_lanes(warp, op, lanes))
            add_bulk_copy(description, warp, lane);
        return;
    }
    /* An arrival that waits for copies makes its access later. */
    if (op->opcode == OP_async_arrive)
        return;
    struct access rounds[MAX_ACCESS_ROUNDS];
    unsigned count = warp_next_accesses(warp, rounds);
    for (unsigned i = 0; i < count; i++) {
        /* Constant memory is shown as global. */
        if (op->space == SPACE_CONST)
            rounds[i].global_lanes |= lanes;
        add_round(description, op, &rounds[i]);
    }
    if (op->opcode == OP_async_copy)
        add_async_target(description, warp, lanes);
}

void describe_step(const struct warp *warp, uint64_t cycle, struct step_description *description)
{
    const struct op *op = warp->next;
    const struct cta *cta = warp->cta;
    struct text mnemonic = op_mnemonic(op);
    size_t length = MIN(mnemonic.length, sizeof description->opcode - 1);
    memcpy(description->opcode, mnemonic.start, length);
    description->opcode[length] = '\0';

    struct source_line source = op->source ? op->source->own : (struct source_line){0};
    description->step = (struct heddle_step){.cycle = cycle,
                                             .is_timed = cta->launch->is_timed,
                                             .launch = cta->launch->number,
                                             .kernel = grid_of(cta)->record->name,
                                             .cta = cta->index_in_grid,
                                             .sm = cta->sm_index,
                                             .warp = warp->index,
                                             .lanes = warp_next_lanes(warp),
                                             .opcode = description->opcode,
                                             .ptx_file = op->code_file,
                                             .source_file = source.file,
                                             .ptx_line = op->code_line,
                                             .source_line = source.line,
                                             .accesses = description->pointers};
    if (description->step.lanes)
        add_accesses(description, warp, description->step.lanes);
}
