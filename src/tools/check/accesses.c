/* Takes each lane's access to its shadow, for races and for what has been written. */
#include "exec/cluster.h"
#include "ptx/isa/form.h"
#include "tools/check/races.h"

static bool find_local_spot(const struct visit *visit, const struct touch *touch, struct spot *spot)
{
    struct checked_warp *own = visit->own;
    const struct kernel *kernel = visit->grid->launch->kernel;
    uint32_t offset = (uint32_t)touch->address;
    uint64_t limit = kernel->has_stack ? frame_slot(visit->warp, SLOT_STACK_TOP)[touch->lane]
                                       : kernel->routines.items[0]->frame_bytes;
    struct object array;
    if (!stays_in_array(visit, touch, offset, &array) || !is_within(visit, touch, offset, limit) ||
        offset + touch->bytes > own->local_bytes)
        return false;
    /* Calls write the rest of a stack unseen. */
    *spot = (struct spot){.words = own->local,
                          .offset = touch->lane * own->local_bytes + offset,
                          .starts_undefined = !kernel->has_stack || (array.bytes && visit->grid->follows_local_arrays)};
    return true;
}

/* For a touch of a CTA that has exited. Pipelines leave their last arrivals to mbarriers that nobody waits at. */
static void check_exited_peer(const struct visit *visit, const struct touch *touch, uint32_t rank)
{
    if (visit->traits->role != ROLE_ACCESSES || visit->traits->is_mbarrier ||
        !finding_is_new(visit, FINDING_EXIT, visit->op, NULL))
        return;
    struct error text;
    describe_access(visit->op, SPACE_SHARED, touch->address, &text);
    report_finding(visit, thread_of(visit, touch->lane), visit->op,
                   "%s is in the cluster's CTA of rank %u, which has exited", text.message, rank);
}

static bool find_shared_spot(const struct visit *visit, const struct touch *touch, struct spot *spot)
{
    const struct launch *launch = visit->grid->launch;
    const struct cta *cta = visit->warp->cta;
    uint32_t rank = cluster_rank_of(cta, (uint32_t)touch->address), offset = shared_offset((uint32_t)touch->address);
    uint32_t limit = launch->kernel->uses_reserved_shared ? cta->shared_limit : launch->shared_bytes;
    struct object array;
    if (rank >= launch->cluster_ctas || !stays_in_array(visit, touch, offset, &array) ||
        !is_within(visit, touch, offset, limit))
        return false;
    if (!cta->cluster[rank]->live_warps)
        check_exited_peer(visit, touch, rank);
    const struct checked_cta *owner = cta->cluster[rank]->checked;
    *spot = (struct spot){.words = owner->shared,
                          .offset = offset,
                          .memory = cta->cluster[rank]->shared + offset,
                          .starts_undefined = owner == visit->cta,
                          .least = (uint32_t)array.start,
                          .end = array.bytes ? (uint32_t)(array.start + array.bytes) : limit};
    return true;
}

/* The host may poll what a kernel writes to memory that it sees, and the other way round. */
static void exchange_flags_with_host(const struct visit *visit, const struct touch *touch)
{
    struct timeline *timeline = visit->grid->context->shadow->timeline;
    bool may_signal = op_is_signal(visit->op);
    if (touch->writes && !may_signal)
        may_signal = visit->grid->work->has_fenced_for_host;
    if (touch->writes && may_signal)
        timeline_note_flag_for_host(timeline, visit->grid->work);
    if (touch->reads && may_signal)
        timeline_note_flag_from_host(timeline, visit->grid->work);
}

static bool find_global_spot(const struct visit *visit, const struct touch *touch, struct spot *spot)
{
    const struct checked_grid *grid = visit->grid;
    const struct object *object = space_of(touch->address) == SPACE_GLOBAL ? find_object(visit, touch) : NULL;
    const uint8_t *memory =
        object ? address_reach(grid->launch->memory, touch->address, touch->bytes, INTENT_READ) : NULL;
    if (!memory || !stays_in_allocation(visit, touch, object))
        return false;
    struct shadow_page *page = shadow_of_page(grid->context->shadow, touch->address);
    if (!page) {
        note_no_memory(visit);
        return false;
    }
    uint32_t offset = touch->address % PAGE_BYTES;
    *spot = (struct spot){.words = {.cells = page->cells, .displaced = page->displaced, .written = page->written},
                          .offset = offset,
                          .memory = memory,
                          .starts_undefined = object->starts_undefined,
                          .least = offset - (uint32_t)MIN(touch->address - object->start, offset),
                          .end = (uint32_t)MIN(offset + (object->start + object->bytes - touch->address), PAGE_BYTES)};
    page->latest_stamp = MAX(page->latest_stamp, visit->cta->serial);
    page->end_of_stamps = MAX(page->end_of_stamps, spot->end);
    if (object->is_seen_by_host)
        exchange_flags_with_host(visit, touch);
    check_against_transfers(visit, touch, page, spot);
    return true;
}

/* False for a touch that is stray, or that has no shadow. */
static bool find_spot(const struct visit *visit, const struct touch *touch, struct spot *spot)
{
    switch (touch->space) {
    case SPACE_LOCAL: return find_local_spot(visit, touch, spot);
    case SPACE_SHARED: return find_shared_spot(visit, touch, spot);
    default: return find_global_spot(visit, touch, spot);
    }
}

static struct stamp stamp_of_touch(const struct visit *visit, const struct touch *touch)
{
    struct stamp stamp = stamp_for(stamp_of_step(visit), touch->lane, 0);
    stamp.access |= (uint32_t)touch->is_atomic << STRONG_SHIFT;
    if (touch->flights)
        stamp.time = IN_FLIGHT;
    return stamp;
}

/* Returns the origin of what is read, which is defined if any byte of it is. `stored` is that of what is written. */
static uint32_t follow(const struct visit *visit, const struct touch *touch, const struct spot *spot, uint32_t skipped,
                       uint32_t bytes, uint32_t stored)
{
    const struct words *words = &spot->words;
    const struct stamp stamp = stamp_of_touch(visit, touch);
    uint32_t start = spot->offset + skipped, end = start + bytes, defined = 0, origin = 0;
    for (uint32_t word = start / WORD_BYTES; word * WORD_BYTES < end; word++) {
        uint8_t mask = bytes_of_word(word, start, end);
        if (touch->reads && words->cells && contested_bytes(words->written[word]) & mask) {
            report_contest(visit, word * WORD_BYTES, words->cells[word].write, words->rivals[word]);
            words->written[word] |= (uint8_t)contested_bytes(words->written[word]);
        }
        if (words->cells)
            stamp_word(visit, touch, &words->cells[word], &words->displaced[word],
                       (const uint32_t *)(spot->memory + ((ptrdiff_t)word * WORD_BYTES - spot->offset)),
                       stamp_for(stamp, 0, mask));
        defined |= words->written[word] & mask;
        origin = !defined && words->origins ? words->origins[word] ?: origin : origin;
        if (!touch->writes)
            continue;
        words->written[word] &= (uint8_t) ~(mask | mask << CONTESTED_SHIFT);
        words->written[word] |= stored ? 0 : mask;
        if (stored)
            words->origins[word] = stored;
    }
    if (defined || !touch->reads || (touch->space == SPACE_SHARED && !spot->starts_undefined))
        return 0;
    return origin || !spot->starts_undefined
               ? origin
               : add_origin(visit, (struct value_origin){visit->op, thread_of(visit, touch->lane), 0,
                                                         touch->address + skipped, touch->space});
}

static void begin_flight(const struct visit *visit, const struct touch *touch, const struct spot *spot)
{
    uint32_t first = spot->offset / WORD_BYTES, end = (uint32_t)ceil_div(spot->offset + touch->bytes, WORD_BYTES);
    flights_add(visit, touch->flights,
                (struct flight){.cells = spot->words.cells + first,
                                .displaced = spot->words.displaced + first,
                                .issuer = visit->cta,
                                .words = end - first,
                                .access = stamp_maker(stamp_of_touch(visit, touch)),
                                .group = touch->group});
}

/* The rest of such a vector is likely to be a structure's padding. */
static bool stores_anything_defined(const struct visit *visit, unsigned lane)
{
    for (unsigned i = 0; i < visit->op->vector; i++)
        if (!origin_of_input(visit, 1 + i, lane))
            return true;
    return false;
}

/* A load or a store of registers. Returns whether it has loaded anything undefined. */
static bool follow_elements(const struct visit *visit, const struct touch *touch,
                            uint32_t loaded[MOST_LOADED][WARP_SIZE])
{
    struct spot spot;
    uint32_t each = type_bytes(visit->op->type), any = 0;
    if (!find_spot(visit, touch, &spot))
        return false;
    for (unsigned i = 0; i < visit->op->vector; i++) {
        uint32_t stored = touch->writes && visit->own->has_undefined ? origin_of_input(visit, 1 + i, touch->lane) : 0;
        if (stored && !(spot.words.origins && (touch->space == SPACE_LOCAL || spot.starts_undefined))) {
            if (!stores_anything_defined(visit, touch->lane))
                report_use(visit, stored, "is stored");
            stored = 0;
        }
        any |= loaded[i][touch->lane] = follow(visit, touch, &spot, i * each, each, stored);
    }
    return any;
}

uint32_t follow_whole(const struct visit *visit, struct touch touch, uint32_t stored)
{
    uint32_t origin = 0;
    for (uint64_t end = touch.address + touch.bytes; touch.address < end; touch.address += touch.bytes) {
        struct spot spot;
        touch.bytes = MIN(end - touch.address, PAGE_BYTES - touch.address % PAGE_BYTES);
        if (!find_spot(visit, &touch, &spot))
            break;
        origin = follow(visit, &touch, &spot, 0, (uint32_t)touch.bytes, stored) ?: origin;
        if (touch.flights)
            begin_flight(visit, &touch, &spot);
    }
    return origin;
}

static enum space space_of_lane(const struct access *access, unsigned lane)
{
    if (access->global_lanes >> lane & 1)
        return SPACE_GLOBAL;
    return access->shared_lanes >> lane & 1 ? SPACE_SHARED : SPACE_LOCAL;
}

static struct touch touch_of_lane(const struct visit *visit, const struct access *access, unsigned lane)
{
    return (struct touch){.lane = lane,
                          .space = space_of_lane(access, lane),
                          .address = access->addresses[lane],
                          .bytes = access->bytes,
                          .reads = visit->traits->reads,
                          .writes = visit->traits->writes,
                          .anchor = anchor_of_address(visit->op)};
}

/* The usual access, to defined words whose last users plainly came before. Returns the lanes for which it is not. */
ALWAYS_INLINE uint32_t follow_quickly(const struct visit *visit, const struct access *access, enum space space,
                                      uint32_t lanes, bool writes)
{
    const struct touch first = touch_of_lane(visit, access, lowest_bit(lanes));
    struct spot spot;
    if (!find_spot(visit, &first, &spot) || spot.end < access->bytes)
        return lanes;
    const struct stamp step = stamp_of_step(visit);
    const uint32_t bytes = access->bytes, word_count = (uint32_t)ceil_div(bytes, WORD_BYTES);
    const bool is_strong = visit->traits->is_strong, may_meet_strong = is_strong && !visit->traits->reads_data,
               needs_defined = visit->traits->reads && (spot.starts_undefined || space == SPACE_SHARED);
    uint32_t left = 0;
    FOR_EACH_BIT(lane, lanes) {
        uint64_t offset = access->addresses[lane] - first.address + spot.offset;
        uint32_t mask = (uint32_t)low_bits(MIN(bytes, WORD_BYTES)) << offset % WORD_BYTES;
        struct stamp own = stamp_for(step, (unsigned)lane, mask);
        bool is_usual = offset >= spot.least && offset <= spot.end - bytes && !(offset & (bytes - 1));
        for (uint64_t word = offset / WORD_BYTES; is_usual && word < offset / WORD_BYTES + word_count; word++) {
            struct cell *cell = &spot.words.cells[word];
            bool is_only_write = !stamp_displaces(cell->write) && !(writes && bytes_outliving(cell->write, own));
            is_usual =
                (is_plainly_before(visit, cell->write, own) || (may_meet_strong && stamp_is_strong(cell->write))) &&
                (is_only_write || is_past_for_all(visit, space, cell->write)) &&
                (!needs_defined || (spot.words.written[word] & mask) == mask) &&
                (!writes ||
                 (is_plainly_before(visit, cell->reads[0], own) && is_plainly_before(visit, cell->reads[1], own)));
            if (is_usual && is_strong)
                acquire_from(visit, (unsigned)lane, cell);
            if (is_usual && writes)
                spot.words.written[word] |= (uint8_t)mask;
            if (is_usual)
                *(writes ? &cell->write : place_for_read(visit, cell, own)) = own;
        }
        left |= is_usual ? 0 : lane_bits[lane];
    }
    return left;
}

static void follow_usual_lanes(const struct visit *visit, struct access *access)
{
    bool writes = visit->traits->writes;
    if (writes && visit->own->has_undefined)
        return;
    if (access->global_lanes)
        access->global_lanes = writes ? follow_quickly(visit, access, SPACE_GLOBAL, access->global_lanes, true)
                                      : follow_quickly(visit, access, SPACE_GLOBAL, access->global_lanes, false);
    if (access->shared_lanes)
        access->shared_lanes = writes ? follow_quickly(visit, access, SPACE_SHARED, access->shared_lanes, true)
                                      : follow_quickly(visit, access, SPACE_SHARED, access->shared_lanes, false);
}

/* The executor faults for a misaligned lane. */
static bool follow_registers(const struct visit *visit, const struct access *access,
                             uint32_t loaded[MOST_LOADED][WARP_SIZE])
{
    uint32_t lanes = access->global_lanes | access->shared_lanes | access->local_lanes;
    bool has_undefined = false;
    memset(loaded, 0, lanes ? visit->op->vector * sizeof *loaded : 0);
    FOR_EACH_BIT(lane, lanes) {
        struct touch touch = touch_of_lane(visit, access, (unsigned)lane);
        has_undefined |= !(touch.address & (access->bytes - 1)) && follow_elements(visit, &touch, loaded);
    }
    return has_undefined;
}

/* Of a run of lanes that read one place, the first and the last stand for all, unless that place is unusual. */
static void follow_usual_access(const struct visit *visit, struct access *access)
{
    uint32_t repeats = 0, lanes = access->shared_lanes | access->global_lanes;
    for (unsigned lane = 1; lane < WARP_SIZE && !visit->traits->writes && !visit->traits->is_strong; lane++)
        repeats |= access->addresses[lane] == access->addresses[lane - 1] ? lane_bits[lane] : 0;
    uint32_t inner = repeats & repeats >> 1 & lanes << 1 & lanes >> 1;
    uint32_t global = access->global_lanes & inner, shared = access->shared_lanes & inner;
    access->global_lanes &= ~inner;
    access->shared_lanes &= ~inner;
    follow_usual_lanes(visit, access);
    access->global_lanes |= access->global_lanes ? global : 0;
    access->shared_lanes |= access->shared_lanes ? shared : 0;
}

/* An atomic uses what it reads, and so does a matrix's load from global memory. */
static void follow_round(const struct visit *visit, const struct access *access)
{
    const struct checked_op *traits = visit->traits;
    const char *syntax = visit->op->form->syntax;
    bool is_update = visit->op->timing == TIMING_ATOMIC && !traits->releases && !strstr(syntax, ".exch");
    FOR_EACH_BIT(lane, access->global_lanes | access->shared_lanes) {
        struct touch touch = touch_of_lane(visit, access, (unsigned)lane);
        if (traits->is_of_warp)
            touch.lane = lowest_bit(visit->lanes);
        uint32_t origin = follow_whole(visit, touch, 0);
        if (origin && (is_update || (touch.space == SPACE_GLOBAL && !traits->writes)))
            report_use(visit, origin, NULL);
    }
}

/* A filter may give some texels no weight, so a result is undefined only if all of them are. Returns whether any is. */
static bool follow_texels(const struct visit *visit, const struct access *rounds, unsigned count,
                          uint32_t loaded[MOST_LOADED][WARP_SIZE])
{
    uint32_t defined_lanes = 0, any = 0;
    memset(loaded[0], 0, sizeof loaded[0]);
    for (const struct access *round = rounds; round < rounds + count; round++)
        FOR_EACH_BIT(lane, round->global_lanes) {
            loaded[0][lane] = follow_whole(visit, touch_of_lane(visit, round, (unsigned)lane), 0);
            defined_lanes |= loaded[0][lane] ? 0 : lane_bits[lane];
        }
    FOR_EACH_LANE(lane) {
        loaded[0][lane] &= ~lane_select(defined_lanes, lane);
        any |= loaded[0][lane];
    }
    for (unsigned i = 1; i < visit->op->out_count; i++)
        memcpy(loaded[i], loaded[0], sizeof loaded[0]);
    return any;
}

/* A flag is one word for all who test it. A load whose lanes each test their own, and do not wait for it, reads data.
 */
static bool tests_data(const struct op *op, const struct access *access)
{
    if (!op->notes || op->notes->use != USE_DECIDES)
        return false;
    FOR_EACH_BIT(lane, access->shared_lanes)
        if (access->addresses[lane] != access->addresses[lowest_bit(access->shared_lanes)])
            return true;
    return false;
}

bool check_accesses(const struct visit *visit, uint32_t loaded[MOST_LOADED][WARP_SIZE])
{
    const struct op *op = visit->op;
    struct access rounds[MAX_ACCESS_ROUNDS];
    unsigned count = op->form->describe ? op->form->describe(visit->warp, op, visit->lanes, rounds) : 1;
    if (!op->form->describe) {
        warp_next_access(visit->warp, rounds);
        rounds->global_lanes |= op->space == SPACE_CONST ? visit->lanes : 0;
        visit->traits->reads_data |= visit->traits->is_volatile && tests_data(op, rounds);
        /* A selection in place rewrites the elements that it has not moved, while the next CTA may be reading them. */
        if (visit->grid->polls_global_memory && op->form->native == NATIVE_STORE && !visit->traits->is_strong)
            rounds->global_lanes &= ~lanes_putting_back(visit, rounds);
        follow_usual_access(visit, rounds);
    }
    if (op->form->native == NATIVE_LOAD || op->form->native == NATIVE_STORE)
        return follow_registers(visit, rounds, loaded);
    if (op->timing == TIMING_TEXTURE)
        return follow_texels(visit, rounds, count, loaded);
    for (unsigned i = 0; i < count; i++)
        follow_round(visit, &rounds[i]);
    return false;
}
