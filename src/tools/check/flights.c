/* Asynchronous accesses: those of cp.async, bulk copies, st.async and wgmma. The executor performs them at once, but on
 * a GPU they may happen at any time until a wait covers them.
 *
 * So they are stamped as in flight, which comes before nothing, not even their own thread's later accesses. The wait
 * lands them: it gives their stamps the present time, after which they are ordered as any access is. */
#include "exec/cluster.h"
#include "exec/mbarrier.h"
#include "ptx/isa/form.h"
#include "tools/check/state.h"

static bool continues(const struct flight *earlier, const struct flight *later)
{
    return earlier->cells + earlier->words == later->cells && earlier->group == later->group &&
           earlier->issuer == later->issuer && earlier->access == later->access;
}

void flights_add(const struct visit *visit, flight_list *flights, struct flight flight)
{
    if (flights->count && continues(&flights->items[flights->count - 1], &flight))
        flights->items[flights->count - 1].words += flight.words;
    else if (!LIST_APPEND(flights, flight))
        note_no_memory(visit);
}

static void land_stamp(struct stamp *stamp, const struct flight *flight, uint32_t time)
{
    if (stamp->time == IN_FLIGHT && stamp->cta == flight->issuer->serial && stamp_maker(*stamp) == flight->access)
        stamp->time = time;
}

static void land(const struct flight *flight, uint32_t time)
{
    for (uint32_t word = 0; word < flight->words; word++) {
        struct cell *cell = &flight->cells[word];
        land_stamp(&cell->write, flight, time);
        land_stamp(&cell->reads[0], flight, time);
        land_stamp(&cell->reads[1], flight, time);
        for (size_t byte = 0; byte < WORD_BYTES && stamp_displaces(cell->write); byte++)
            land_stamp(&flight->displaced[word].writes[byte], flight, time);
    }
}

static uint32_t thread_of_flight(const struct flight *flight)
{
    return stamp_thread((struct stamp){.access = flight->access});
}

void flights_land_groups(flight_list *flights, uint32_t groups, uint32_t time)
{
    size_t kept = 0;
    FOR_EACH_ITEM(flight, flights) {
        if (flight->group < groups)
            land(flight, time);
        else
            flights->items[kept++] = *flight;
    }
    flights->count = kept;
}

/* Groups of copies */

/* Whether one of the step's lanes has made it with cp.async, or with a bulk copy if `is_bulk`. */
static bool is_own_copy(const struct visit *visit, const struct flight *flight, bool is_bulk)
{
    const struct op *op = &visit->warp->code[stamp_op((struct stamp){.access = flight->access})];
    uint32_t lane = thread_of_flight(flight) - thread_of(visit, 0);
    return flight->issuer == visit->cta && lane < WARP_SIZE && visit->lanes >> lane & 1 &&
           op->timing == (is_bulk ? TIMING_BULK_COPY : TIMING_ASYNC_COPY);
}

/* Lands the copies of the step's lanes that a wait covers. */
static void land_own_copies(const struct visit *visit, flight_list *flights)
{
    const struct op *op = visit->op;
    bool is_bulk = visit->traits->is_bulk;
    const uint32_t *groups = is_bulk ? visit->own->bulk_groups : visit->own->copy_groups;
    size_t kept = 0;
    FOR_EACH_ITEM(flight, flights) {
        unsigned lane = thread_of_flight(flight) % WARP_SIZE;
        bool is_covered = !op->in_count || groups[lane] - flight->group > input(visit->warp, op, 0)[lane];
        if (is_covered && is_own_copy(visit, flight, is_bulk))
            land(flight, visit->grid->now);
        else
            flights->items[kept++] = *flight;
    }
    flights->count = kept;
}

void check_copy_commit(const struct visit *visit)
{
    uint32_t *groups = visit->traits->is_bulk ? visit->own->bulk_groups : visit->own->copy_groups;
    FOR_EACH_BIT(lane, visit->lanes)
        groups[lane]++;
}

void check_copy_wait(const struct visit *visit)
{
    struct checked_warp *own = visit->own;
    if (visit->traits->is_bulk) {
        land_own_copies(visit, &own->bulk_reads);
        if (!opcode_says(visit->op, ".read"))
            land_own_copies(visit, &own->bulk_writes);
        return;
    }
    land_own_copies(visit, &own->copies);
    FOR_EACH_ITEM(barrier, &visit->cta->mbarriers) {
        land_own_copies(visit, &barrier->arriving);
        land_own_copies(visit, &barrier->arrived);
    }
}

void check_copies_at_exit(const struct visit *visit)
{
    FOR_EACH_ITEM(flight, &visit->own->bulk_reads)
        if (is_own_copy(visit, flight, true))
            warn_of_unawaited_store(visit, (struct stamp){.access = flight->access});
}

/* Copies that complete on an mbarrier */

static void move_flights(const struct visit *visit, flight_list *to, flight_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        flights_add(visit, to, from->items[i]);
    from->count = 0;
}

/* The record of the mbarrier at a shared address of the cluster, brought up to the object's phase. Null if the address
 * is not that of one, which the executor reports, or if it has no record and `may_add` is false. */
static struct watched_mbarrier *watch_mbarrier(const struct visit *visit, uint32_t address, bool may_add)
{
    const struct cta *cta = visit->warp->cta;
    const struct mbarrier *object = (const struct mbarrier *)cluster_translate(cta, address, sizeof *object);
    if (!object || address % sizeof *object)
        return NULL;
    struct checked_cta *owner = cta->cluster[cluster_rank_of(cta, address)]->checked;
    for (size_t i = 0; i < owner->mbarriers.count; i++) {
        struct watched_mbarrier *barrier = &owner->mbarriers.items[i];
        if (barrier->offset != shared_offset(address))
            continue;
        if (barrier->phase != object->phase)
            move_flights(visit, &barrier->arrived, &barrier->arriving);
        barrier->phase = object->phase;
        return barrier;
    }
    if (!may_add)
        return NULL;
    if (LIST_APPEND(&owner->mbarriers,
                    (struct watched_mbarrier){.offset = shared_offset(address), .phase = object->phase}))
        return &owner->mbarriers.items[owner->mbarriers.count - 1];
    note_no_memory(visit);
    return NULL;
}

flight_list *flights_of_mbarrier(const struct visit *visit, uint32_t address)
{
    struct watched_mbarrier *barrier = watch_mbarrier(visit, address, true);
    return barrier ? &barrier->arriving : NULL;
}

/* cp.async.mbarrier.arrive: the barrier's phase does not complete before each lane's earlier copies have. */
static void hand_copies_to_mbarrier(const struct visit *visit)
{
    flight_list *copies = &visit->own->copies;
    size_t kept = 0;
    FOR_EACH_ITEM(flight, copies) {
        unsigned lane = thread_of_flight(flight) % WARP_SIZE;
        flight_list *arriving = visit->lanes >> lane & 1
                                    ? flights_of_mbarrier(visit, (uint32_t)lane_address(visit->warp, visit->op, lane))
                                    : NULL;
        if (arriving)
            flights_add(visit, arriving, *flight);
        else
            copies->items[kept++] = *flight;
    }
    copies->count = kept;
}

/* The first thread to see a phase complete lands its copies, and each one that sees it learns of that time. */
static void observe_phase(const struct visit *visit, unsigned lane, struct watched_mbarrier *barrier)
{
    if (barrier->arrived.count)
        barrier->landing_time = next_time(visit->grid);
    FOR_EACH_ITEM(flight, &barrier->arrived) {
        land(flight, barrier->landing_time);
        order_publish_thread(visit, flight->issuer, thread_of_flight(flight), barrier->landing_time);
    }
    barrier->arrived.count = 0;
    visit->own->acquired[lane] = MAX(visit->own->acquired[lane], barrier->landing_time);
}

void check_mbarrier(const struct visit *visit)
{
    const struct op *op = visit->op;
    if (op->timing == TIMING_ASYNC_WAIT)
        hand_copies_to_mbarrier(visit);
    /* Here a copy is complete at once, but on a GPU a test may fail, so one that decides nothing is no wait. */
    bool is_heeded = op->notes && op->notes->use != USE_DATA;
    bool passes = is_heeded && !mbarrier_test_would_fail(visit->warp);
    FOR_EACH_BIT(lane, visit->lanes) {
        struct watched_mbarrier *barrier = watch_mbarrier(visit, (uint32_t)lane_address(visit->warp, op, lane), false);
        if (barrier && passes)
            observe_phase(visit, (unsigned)lane, barrier);
    }
}

void flights_clear(struct checked_cta *cta, uint32_t warp_count)
{
    FOR_EACH_ITEM(barrier, &cta->mbarriers) {
        free(barrier->arriving.items);
        free(barrier->arrived.items);
    }
    free(cta->mbarriers.items);
    memset(&cta->mbarriers, 0, sizeof cta->mbarriers);
    for (struct checked_warp *warp = cta->warps; warp < cta->warps + warp_count; warp++) {
        flight_list *lists[] = {&warp->copies, &warp->bulk_reads, &warp->bulk_writes, &warp->product_reads};
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            free(lists[i]->items);
            *lists[i] = (flight_list){0};
        }
    }
}
