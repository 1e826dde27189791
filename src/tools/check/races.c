#include "tools/check/races.h"

#include "exec/cluster.h"
#include "ptx/isa/form.h"

bool op_is_signal(const struct op *op)
{
    enum timing_class timing = op->form->timing;
    if (op_has(op, MOD_volatile) && timing == TIMING_LOAD)
        return op->notes && op->notes->use != USE_DATA;
    return (timing == TIMING_LOAD || timing == TIMING_STORE) &&
           (op_has(op, MOD_volatile) || op_has(op, MOD_relaxed) || op_has(op, MOD_acquire) || op_has(op, MOD_release));
}

void acquire_from_launch(const struct visit *visit, struct stamp write)
{
    struct timeline *timeline = visit->grid->context->shadow->timeline;
    if (timeline_is_rival(timeline, write.cta, visit->grid->work) &&
        timeline_find_task(timeline, write.cta)->has_fenced)
        timeline_note_flag_read(timeline, visit->grid->work);
}

/* Whether one of two strong accesses is a volatile store, and the other reads that as data. */
static bool passes_volatile_data(const struct visit *visit, struct stamp earlier)
{
    const struct checked_op *own = visit->traits, *other = &visit->grid->ops[stamp_op(earlier)];
    return own->is_volatile && other->is_volatile &&
           ((own->reads_data && other->writes) || (own->writes && other->reads_data));
}

/* An SM keeps the order of each thread's volatile accesses to shared memory, so there a flag needs no fence. */
static bool is_behind_flag(const struct visit *visit, const struct touch *touch, struct stamp earlier)
{
    return touch->space == SPACE_SHARED && earlier.time <= visit->own->acquired[touch->lane];
}

/* Cooperative groups keep their scratch space in the system's part of shared memory. They rely on what ptxas does
 * around a shuffle, and a program can change nothing there. */
static bool is_in_system_memory(const struct visit *visit, const struct touch *touch)
{
    return touch->space == SPACE_SHARED && shared_offset((uint32_t)touch->address) >= visit->grid->launch->shared_bytes;
}

static bool races(const struct visit *visit, const struct touch *touch, struct stamp earlier, struct stamp own)
{
    if (is_plainly_before(visit, earlier, own) || !(stamp_bytes(earlier) & stamp_bytes(own)))
        return false;
    bool are_strong = stamp_is_strong(earlier) && stamp_is_strong(own);
    if (!is_of_launch(visit, earlier))
        return !are_strong && timeline_is_rival(visit->grid->context->shadow->timeline, earlier.cta, visit->grid->work);
    if (are_strong && (!passes_volatile_data(visit, earlier) || is_behind_flag(visit, touch, earlier)))
        return false;
    return !comes_before(visit, touch->lane, earlier) && !is_in_system_memory(visit, touch);
}

/* A loop of these starts from a plain load, as the programming guide's atomicAdd for doubles does. */
static bool compares_and_swaps(const struct op *op)
{
    return op && strstr(op->form->syntax, ".cas");
}

/* For a stamp that races, so its task is known. Null if its kernel has been unloaded. */
static const struct op *op_of_stamp(const struct visit *visit, struct stamp stamp)
{
    const struct context *context = visit->grid->context;
    if (is_of_launch(visit, stamp))
        return &visit->warp->code[stamp_op(stamp)];
    return op_of_task(context, timeline_find_task(context->shadow->timeline, stamp.cta), stamp);
}

static bool store_the_same(const struct visit *visit, unsigned lane, unsigned other_lane)
{
    const struct op *op = visit->op;
    for (unsigned i = 1; op->form->native == NATIVE_STORE && i <= op->vector; i++)
        for (unsigned slot = 0; slot < op->in[i].slots; slot++) {
            const uint32_t *values = input(visit->warp, op, i) + (size_t)slot * WARP_SIZE;
            if ((values[lane] ^ values[other_lane]) & low_bits(type_bits(op->type)))
                return false;
        }
    return true;
}

/* Whether a race between stores is reported only once its outcome is read. */
static bool may_be_discarded(const struct visit *visit, enum space space, struct stamp other)
{
    return space == SPACE_SHARED && visit->op->form->native == NATIVE_STORE && other.time != IN_FLIGHT &&
           visit->grid->launch->cluster_ctas == 1;
}

/* The index of a word of the CTA's own shared memory. */
static size_t shared_word_at(const struct visit *visit, const uint32_t *place)
{
    return (size_t)(place - (const uint32_t *)visit->warp->cta->shared);
}

/* Threads may all store one value, as in setting a flag. */
static void doubt_store(const struct visit *visit, const struct touch *touch, const uint32_t *place, struct stamp other,
                        struct stamp own)
{
    unsigned other_lane = stamp_thread(other) % WARP_SIZE;
    bool is_same_step = other.cta == visit->cta->serial && stamp_thread(other) == thread_of(visit, other_lane) &&
                        stamp_op(other) == op_index(visit, visit->op) && other_lane != touch->lane &&
                        visit->lanes >> other_lane & 1 && !touch->flights;
    struct doubt doubt = {.place = place,
                          .before = *place,
                          .other = other,
                          .lane = touch->lane,
                          .address = touch->address,
                          .space = touch->space,
                          .bytes = stamp_bytes(own) & stamp_bytes(other)};
    if (visit->op->timing == TIMING_ATOMIC || (is_same_step && !store_the_same(visit, touch->lane, other_lane)))
        doubt.is_certain = true;
    else if (may_be_discarded(visit, touch->space, other))
        doubt.is_certain = contested_bytes(visit->cta->shared.written[shared_word_at(visit, place)]) & doubt.bytes;
    if (doubt.is_certain && !may_be_discarded(visit, touch->space, other))
        report_race(visit, touch->lane, touch->space, touch->address, other);
    else if ((doubt.is_certain || !is_same_step) && !LIST_APPEND(&visit->grid->doubts, doubt))
        note_no_memory(visit);
}

bool stores_what_is_there(const struct visit *visit, unsigned lane, const uint8_t *place)
{
    const struct op *op = visit->op;
    unsigned each = type_bytes(op->type);
    for (unsigned i = 0; i < op->vector; i++) {
        const uint32_t *words = input(visit->warp, op, 1 + i);
        for (unsigned done = 0; done < each; done += WORD_BYTES)
            if (memcmp(place + (size_t)i * each + done, &words[done / WORD_BYTES * WARP_SIZE + lane],
                       MIN(each, WORD_BYTES)) != 0)
                return false;
    }
    return true;
}

uint32_t lanes_putting_back(const struct visit *visit, const struct access *access)
{
    const struct checked_grid *grid = visit->grid;
    uint32_t lanes = 0;
    FOR_EACH_BIT(lane, access->global_lanes) {
        uint64_t address = access->addresses[lane];
        const uint8_t *place = address_translate_range(grid->launch->memory, address, access->bytes, true);
        const struct shadow_page *page = place ? shadow_of_page(grid->context->shadow, address) : NULL;
        if (!page)
            continue;
        const struct cell *cell = &page->cells[address % PAGE_BYTES / WORD_BYTES];
        bool was_read = cell->reads[0].cta == visit->cta->serial || cell->reads[1].cta == visit->cta->serial;
        if (was_read && page->written[cell - page->cells] && stores_what_is_there(visit, (unsigned)lane, place))
            lanes |= lane_bits[lane];
    }
    return lanes;
}

static void contest(const struct visit *visit, const struct doubt *doubt)
{
    const struct words *shared = &visit->cta->shared;
    size_t word = shared_word_at(visit, doubt->place);
    shared->written[word] = (uint8_t)((shared->written[word] & ~doubt->bytes) | doubt->bytes << CONTESTED_SHIFT);
    shared->rivals[word] = doubt->other;
}

void settle_doubts(const struct visit *visit)
{
    FOR_EACH_ITEM(doubt, &visit->grid->doubts) {
        if (!doubt->is_certain && *doubt->place == doubt->before)
            continue;
        if (may_be_discarded(visit, doubt->space, doubt->other))
            contest(visit, doubt);
        else
            report_race(visit, doubt->lane, doubt->space, doubt->address, doubt->other);
    }
    visit->grid->doubts.count = 0;
}

static void compare_with_write(const struct visit *visit, const struct touch *touch, const uint32_t *place,
                               struct stamp write, struct stamp own)
{
    if (!races(visit, touch, write, own))
        return;
    if (touch->writes)
        doubt_store(visit, touch, place, write, own);
    else if (!compares_and_swaps(op_of_stamp(visit, write)))
        report_race(visit, touch->lane, touch->space, touch->address, write);
}

/* Returns whether any write is left there. */
static bool displace(struct displaced *displaced, struct stamp latest, struct stamp own)
{
    uint32_t outliving = bytes_outliving(latest, own), left = 0;
    for (uint32_t byte = 0; byte < WORD_BYTES && (outliving || stamp_displaces(latest)); byte++) {
        struct stamp *kept = &displaced->writes[byte];
        if (outliving >> byte & 1) {
            *kept = latest;
            kept->access &= ~((WHOLE_WORD ^ 1U << byte) << BYTES_SHIFT);
        } else if (!stamp_displaces(latest) || !bytes_outliving(*kept, own)) {
            *kept = (struct stamp){0};
        }
        left |= kept->cta;
    }
    return left;
}

void stamp_word(const struct visit *visit, const struct touch *touch, struct cell *cell, struct displaced *displaced,
                const uint32_t *place, struct stamp own)
{
    bool is_past = is_past_for_all(visit, touch->space, cell->write);
    if (stamp_is_strong(own))
        acquire_from(visit, touch->lane, cell);
    compare_with_write(visit, touch, place, cell->write, own);
    for (size_t byte = 0; byte < WORD_BYTES && !is_past && stamp_displaces(cell->write); byte++)
        compare_with_write(visit, touch, place, displaced->writes[byte], own);
    if (!touch->writes) {
        *place_for_read(visit, cell, own) = own;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(cell->reads); i++)
        if (races(visit, touch, cell->reads[i], own) && !compares_and_swaps(visit->op) &&
            !load_precedes_signal(visit, touch->lane, cell->reads[i]))
            report_race(visit, touch->lane, touch->space, touch->address, cell->reads[i]);
    own.access |= (uint32_t)(!is_past && displace(displaced, cell->write, own)) << DISPLACES_SHIFT;
    cell->write = own;
}
