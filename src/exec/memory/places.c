#include "exec/memory/places.h"

#include "exec/cluster.h"

#include <inttypes.h>

static bool refuse(struct warp *warp, const struct op *op, unsigned lane, enum fault_kind kind, enum space space,
                   const char *problem)
{
    uint64_t address = lane_address(warp, op, lane);
    warp_fault(warp, op, lane, kind, "%u-byte %s at 0x%" PRIx64 " %s", op_access_bytes(op), op_access_verb(op),
               space_window(space) ? (uint32_t)address : address, problem);
    return false;
}

/* Addresses that the quick paths take for strays: those of the cluster, and the parameters, which the ISA places
 * inside the global window. */
static uint8_t *translate_unusual(const struct warp *warp, const struct op *op, enum space space, uint64_t address,
                                  unsigned bytes, bool writes)
{
    if (space == SPACE_SHARED &&
        (op->reaches_cluster || cluster_rank_of(warp->cta, (uint32_t)address) == warp->cta->rank))
        return cluster_translate(warp->cta, (uint32_t)address, bytes);
    bool is_parameter =
        space == SPACE_GLOBAL && space_of(address) == SPACE_LOCAL && (uint32_t)address >= KERNEL_PARAM_START;
    return is_parameter ? translate(warp, SPACE_PARAM, 0, address, bytes, writes) : NULL;
}

/* Lanes whose accesses to registered memory are served together, and the bytes that those span. */
struct run {
    uint32_t lanes;
    uint64_t start, end;
};

/* Whether an access can join a run. Reads need only be near; stores must leave no gap, as the whole run is sent; and
 * each word of an atomic goes by itself. */
static bool can_join(struct run run, uint64_t address, unsigned bytes, enum intent intent)
{
    enum { FARTHEST_READ = 4096 };
    if (intent == INTENT_MAY_WRITE)
        return address == run.start;
    if (intent == INTENT_WRITE)
        return address - run.start <= run.end - run.start;
    return MAX(run.end, address + bytes) - MIN(run.start, address) <= FARTHEST_READ;
}

/* The run that starts with the lowest of these lanes. */
static struct run find_run(const uint64_t *addresses, uint32_t lanes, unsigned bytes, enum intent intent)
{
    struct run run = {.start = addresses[lowest_bit(lanes)], .end = addresses[lowest_bit(lanes)] + bytes};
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
static uint8_t *reach_run(struct registered_memory *registered, struct run run, unsigned bytes, enum intent intent)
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

/* A whole warp's access, to one address of registered memory or to consecutive ones. False for any other. */
static bool locate_registered_regular(const struct warp *warp, const struct op *op, unsigned bytes, bool writes,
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
    struct run run = {.lanes = ALL_LANES, .start = start, .end = start + span + bytes};
    places->start = reach_run(memory->registered, run, bytes, intent);
    places->shape = span ? SHAPE_CONSECUTIVE : SHAPE_UNIFORM;
    places->space = SPACE_GLOBAL;
    return places->start;
}

/* Finds the places of the lanes that go to registered memory, a run of them at a time. Returns those lanes. */
static uint32_t locate_registered_lanes(const struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes,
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
        struct run run = find_run(addresses, left, bytes, intent);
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

/* Says why an address has no place. */
static const char *describe_stray(const struct warp *warp, const struct op *op, enum space space, uint64_t address,
                                  bool writes)
{
    static const char *const outside[SPACE_COUNT] = {
        [SPACE_GLOBAL] = "is outside device memory",
        [SPACE_CONST] = "is outside constant memory",
        [SPACE_SHARED] = "is outside the CTA's shared memory",
        [SPACE_LOCAL] = "is outside the thread's local memory",
        [SPACE_PARAM] = "is outside the parameters, or writes to a kernel's",
    };
    if (space == SPACE_SHARED && op->reaches_cluster)
        return "is outside the cluster's shared memory";
    if (space == SPACE_GLOBAL && writes && translate_range(warp->cta->launch->memory, address, 1))
        return "is in read-only memory";
    return outside[space];
}

bool locate_each(struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes, bool writes,
                 struct places *places)
{
    bool tries_registered =
        warp->cta->launch->memory->registered && (op->space == SPACE_GLOBAL || op->space == SPACE_GENERIC);
    if (tries_registered && mask == ALL_LANES && locate_registered_regular(warp, op, bytes, writes, places))
        return true;
    places->shape = SHAPE_ANY;
    uint32_t registered = tries_registered ? locate_registered_lanes(warp, op, mask, bytes, writes, places) : 0;
    if (registered && places->space != SPACE_GLOBAL)
        places->space = SPACE_GENERIC;
    FOR_EACH_BIT(lane, mask & ~registered) {
        uint64_t address = lane_address(warp, op, lane);
        enum space space = op->space == SPACE_GENERIC ? space_of(address) : op->space;
        if (space != places->space)
            places->space = SPACE_GENERIC;
        if (address & (bytes - 1))
            return refuse(warp, op, lane, FAULT_MISALIGNED, space, "is misaligned");
        if (space == SPACE_LOCAL && op->timing == TIMING_ATOMIC)
            return refuse(warp, op, lane, FAULT_ADDRESS_SPACE, space, "is in local memory");
        if (!(places->lane[lane] = translate_quickly(warp, space, lane, address, bytes, writes)) &&
            !(places->lane[lane] = translate_unusual(warp, op, space, address, bytes, writes)))
            return refuse(warp, op, lane, FAULT_ILLEGAL_ADDRESS, space,
                          describe_stray(warp, op, space, address, writes));
    }
    return true;
}

void warp_next_access(const struct warp *warp, struct access *access)
{
    const struct op *op = warp->next;
    uint32_t lanes[SPACE_COUNT] = {0};
    lanes[op->space] = warp_next_lanes(warp) & op->address_lanes;
    const uint32_t *low = input(warp, op, 0), *high = low + (op->in[0].slots > 1 ? WARP_SIZE : 0);
    uint32_t is_wide = op->in[0].slots > 1 ? UINT32_MAX : 0;
    uint64_t offset = (uint64_t)op->offset;
    FOR_EACH_LANE(lane)
        access->addresses[lane] = (low[lane] | (uint64_t)(high[lane] & is_wide) << 32) + offset;
    FOR_EACH_BIT(lane, lanes[SPACE_GENERIC])
        lanes[space_of(access->addresses[lane])] |= lane_bits[lane];
    FOR_EACH_BIT(lane, lanes[SPACE_LOCAL])
        if ((uint32_t)access->addresses[lane] >= KERNEL_PARAM_START)
            lanes[SPACE_LOCAL] &= ~lane_bits[lane];
    access->global_lanes = lanes[SPACE_GLOBAL];
    access->shared_lanes = lanes[SPACE_SHARED];
    access->local_lanes = lanes[SPACE_LOCAL];
    access->bytes = op_access_bytes(op);
}
