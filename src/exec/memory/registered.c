#include "exec/memory/registered.h"

/* Lanes whose accesses to registered memory are served together, and the bytes that those span. */
struct lane_run {
    uint32_t lanes;
    uint64_t start, end;
};

/* Whether an access can join a run. Reads need only be near; stores must leave no gap, as the whole run is sent; and
 * each word of an atomic goes by itself. */
static bool can_join(struct lane_run run, uint64_t address, unsigned bytes, enum intent intent)
{
    enum { FARTHEST_READ = 4096 };
    if (intent == INTENT_MAY_WRITE)
        return address == run.start;
    if (intent == INTENT_WRITE)
        return address - run.start <= run.end - run.start;
    return MAX(run.end, address + bytes) - MIN(run.start, address) <= FARTHEST_READ;
}

/* The run that starts with the lowest of these lanes. */
static struct lane_run find_run(const uint64_t *addresses, uint32_t lanes, unsigned bytes, enum intent intent)
{
    struct lane_run run = {.start = addresses[lowest_bit(lanes)], .end = addresses[lowest_bit(lanes)] + bytes};
    FOR_EACH_BIT(lane, lanes) {
        uint64_t address = addresses[lane];
        if (run.lanes && !can_join(run, address, bytes, intent))
            break;
        run.start = MIN(run.start, address);
        run.end = MAX(run.end, address + bytes);
        run.lanes |= lane_bits[lane];
    }
    return run;
}

/* The device lets anything as short as one access reach past its registration, which several accesses must not. */
static uint8_t *reach_run(struct registered_memory *registered, struct lane_run run, unsigned bytes, enum intent intent)
{
    uint64_t span = run.end - run.start;
    bool is_safe = span == bytes || span > MAX_ACCESS_BYTES;
    return is_safe ? registered->reach(registered, run.start, span, intent) : NULL;
}

static enum intent intent_of(const struct op *op, bool writes)
{
    if (!writes)
        return INTENT_READ;
    return op->timing == TIMING_STORE ? INTENT_WRITE : INTENT_MAY_WRITE;
}

/* Whether an aligned address is neither in the context's own pages nor in a window. */
static bool may_be_registered(const struct address_space *memory, uint64_t address, unsigned bytes)
{
    return address - memory->base >= memory->bytes && address <= INT64_MAX && space_of(address) == SPACE_GLOBAL &&
           !(address & (bytes - 1));
}

/* An access that may be part of a conversation with the program sends earlier writes first, and sees the program's. */
static void synchronise_for(const struct op *op, struct registered_memory *registered)
{
    if (op->may_poll || (op->timing == TIMING_ATOMIC && op->out_count))
        registered->synchronise(registered);
}

void synchronise_if_host_visible(const struct warp *warp, const struct op *op, uint32_t mask)
{
    const struct address_space *memory = warp->cta->launch->memory;
    if (op->space != SPACE_GLOBAL && op->space != SPACE_GENERIC)
        return;
    FOR_EACH_BIT(lane, mask) {
        if (lane_address(warp, op, lane) - memory->host_visible_base >= host_visible_bytes(memory))
            continue;
        if (op->out_count)
            address_space_synchronise(memory);
        else
            address_space_send_writes(memory);
        return;
    }
}

bool locate_registered_regular(const struct warp *warp, const struct op *op, unsigned bytes, bool writes,
                               struct places *places)
{
    const struct address_space *memory = warp->cta->launch->memory;
    uint64_t start = lane_address(warp, op, 0);
    uint32_t span = 0;
    if (!may_be_registered(memory, start, bytes) || !lanes_are_regular(warp, op, bytes, &span))
        return false;
    enum intent intent = intent_of(op, writes);
    if (span && intent == INTENT_MAY_WRITE)
        return false;
    synchronise_for(op, memory->registered);
    struct lane_run run = {.lanes = ALL_LANES, .start = start, .end = start + span + bytes};
    places->start = reach_run(memory->registered, run, bytes, intent);
    places->shape = span ? SHAPE_CONSECUTIVE : SHAPE_UNIFORM;
    places->space = SPACE_GLOBAL;
    return places->start;
}

uint32_t locate_registered_lanes(const struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes,
                                 bool writes, struct places *places)
{
    const struct address_space *memory = warp->cta->launch->memory;
    struct registered_memory *registered = memory->registered;
    uint64_t addresses[WARP_SIZE];
    uint32_t left = 0, located = 0;
    FOR_EACH_BIT(lane, mask) {
        addresses[lane] = lane_address(warp, op, lane);
        left |= may_be_registered(memory, addresses[lane], bytes) ? lane_bits[lane] : 0;
    }
    if (left)
        synchronise_for(op, registered);
    enum intent intent = intent_of(op, writes);
    while (left) {
        struct lane_run run = find_run(addresses, left, bytes, intent);
        uint8_t *place = reach_run(registered, run, bytes, intent);
        FOR_EACH_BIT(lane, run.lanes) {
            places->lane[lane] = place ? place + (addresses[lane] - run.start)
                                       : registered->reach(registered, addresses[lane], bytes, intent);
            located |= places->lane[lane] ? lane_bits[lane] : 0;
        }
        left &= ~run.lanes;
    }
    return located;
}
