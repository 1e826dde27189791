/* wgmma, which reads shared memory and writes its accumulators at any time until a wait covers it. A warp's products
 * are numbered from 1 as it issues them. */
#include "exec/explain.h"
#include "ptx/isa/form.h"
#include "ptx/isa/matrix/warpgroup.h"
#include "tools/check/state.h"

/* Null for a register that no product can have written. */
static struct awaited_register *find_register(const struct visit *visit, struct operand operand)
{
    uint32_t slot = visit->warp->frame + operand.index;
    bool is_kept = operand.file == FILE_FRAME && slot < visit->own->accumulator_slots;
    return is_kept ? &visit->own->accumulators[slot] : NULL;
}

/* The first of the inputs from `first` on that a product has yet to deliver, or zeros. */
static struct awaited_register find_awaited_input(const struct visit *visit, unsigned first)
{
    for (unsigned i = first; i < visit->op->in_count; i++) {
        const struct awaited_register *found = find_register(visit, visit->op->in[i]);
        if (found && found->product > visit->own->products_awaited)
            return *found;
    }
    return (struct awaited_register){0};
}

static void mark_results(const struct visit *visit, struct awaited_register mark)
{
    for (unsigned i = 0; i < visit->op->out_count; i++) {
        struct operand part = visit->op->out[i];
        for (; part.index < visit->op->out[i].index + part.slots; part.index++) {
            struct awaited_register *found = find_register(visit, part);
            if (found)
                *found = mark;
        }
    }
}

static void report_early_use(const struct visit *visit, const struct op *product)
{
    if (!finding_is_new(visit, FINDING_RACE, visit->op, product))
        return;
    struct error place = {""};
    op_append_place(visit->op, &place);
    report_finding(visit, thread_of(visit, lowest_bit(visit->lanes)), product,
                   "uses an accumulator%s before any wait for its wgmma", place.message);
}

/* The compiler's own moves, which ptxas removes, only pass a register on. */
static bool only_moves(const struct op *op)
{
    enum native native = op->form->native;
    return native == NATIVE_MOVE || native == NATIVE_PACK || native == NATIVE_UNPACK || native == NATIVE_SELECT;
}

void check_accumulators(const struct visit *visit)
{
    const struct op *op = visit->op;
    /* One product may add to the accumulators of the one before. */
    struct awaited_register awaited = find_awaited_input(visit, op->timing == TIMING_ASYNC_TENSOR ? op->out_count : 0);
    if (awaited.product && !only_moves(op))
        report_early_use(visit, awaited.op);
    mark_results(visit, only_moves(op) ? awaited : (struct awaited_register){0});
}

/* False when out of memory. */
static bool make_room_for_accumulators(const struct visit *visit)
{
    struct checked_warp *own = visit->own;
    uint32_t slots = visit->warp->register_slots;
    if (slots <= own->accumulator_slots)
        return true;
    struct awaited_register *larger = reallocarray(own->accumulators, slots, sizeof *larger);
    if (!larger)
        return false;
    memset(larger + own->accumulator_slots, 0, (slots - own->accumulator_slots) * sizeof *larger);
    own->accumulators = larger;
    own->accumulator_slots = slots;
    return true;
}

void check_product(const struct visit *visit)
{
    struct checked_warp *own = visit->own;
    uint32_t rows[MOST_PRODUCT_ROWS], issued = visit->warp->products.issued;
    if (visit->lanes != ALL_LANES)
        return;
    /* A warpgroup's instruction waits for all of each warp. */
    order_lanes(visit, ALL_LANES);
    unsigned count = product_shared_rows(visit->warp, visit->op, rows);
    for (unsigned i = 0; i < count; i++)
        follow_whole(visit,
                     (struct touch){.space = SPACE_SHARED,
                                    .address = rows[i],
                                    .bytes = PRODUCT_ROW_BYTES,
                                    .reads = true,
                                    .flights = &own->product_reads,
                                    .group = issued},
                     0);
    if (own->has_undefined)
        define_results(visit, NULL, 0);
    /* Code that is built for debugging saves each result on the stack at once, and ptxas then adds the waits. */
    if (visit->op->unit->is_for_debugging)
        return;
    if (!make_room_for_accumulators(visit))
        note_no_memory(visit);
    mark_results(visit, (struct awaited_register){.product = issued + 1, .op = visit->op});
    own->awaits_products = true;
}

/* The wait is for the whole warpgroup's products, so one thread may then free their shared memory for all. */
void check_product_wait(const struct visit *visit, uint32_t products)
{
    struct checked_warp *own = visit->own;
    uint32_t time = next_time(visit->grid), first = visit->warp->index / WARPGROUP_WARPS * WARPGROUP_WARPS;
    for (uint32_t index = first; index < MIN(first + WARPGROUP_WARPS, visit->grid->launch->warps_per_cta); index++) {
        flights_land_groups(&visit->cta->warps[index].product_reads, products, time);
        own->known_of_warps[index] = time;
    }
    own->products_awaited = MAX(own->products_awaited, products);
    own->awaits_products &= own->products_awaited < visit->warp->products.issued;
}

uint32_t products_covered_by_wait(const struct visit *visit)
{
    unsigned group = awaited_product_group(visit->warp, visit->op);
    return group == PRODUCT_GROUPS ? 0 : visit->warp->products.issued_by_group[group];
}
