#include "ptx/exec/memory.h"

#include "ptx/exec/cluster.h"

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

/* The lowest of these lanes, and those after it whose accesses adjoin or repeat the one before. Gives their end. */
static uint32_t adjoining_lanes(const struct warp *warp, const struct op *op, uint32_t lanes, unsigned bytes,
                                uint64_t *end)
{
    uint32_t run = 0;
    *end = lane_address(warp, op, lowest_bit(lanes));
    FOR_EACH_BIT(lane, lanes) {
        uint64_t address = lane_address(warp, op, lane);
        if (address != *end && address != *end - bytes)
            break;
        *end = address + bytes;
        run |= lane_bits[lane];
    }
    return run;
}

/* Finds the places of the lanes that go to registered memory, a run of them at a time. Returns those lanes. */
static uint32_t locate_registered(const struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes,
                                  bool writes, struct places *places)
{
    const struct address_space *memory = warp->cta->launch->memory;
    if (!memory->registered || (op->space != SPACE_GLOBAL && op->space != SPACE_GENERIC))
        return 0;
    bool is_atomic = op->timing == TIMING_ATOMIC;
    bool must_synchronise = is_atomic || op->may_poll;
    enum intent intent = INTENT_READ;
    if (writes)
        intent = op->timing == TIMING_STORE ? INTENT_WRITE : INTENT_MAY_WRITE;
    uint32_t located = 0;
    for (uint32_t left = mask, run = 0; left; left &= ~run) {
        uint64_t start = lane_address(warp, op, lowest_bit(left)), end = 0;
        run = adjoining_lanes(warp, op, left, bytes, &end);
        if (start & (bytes - 1) || !memory->registered->find_stand_in(memory->registered, start)) {
            run = lane_bits[lowest_bit(left)];
            continue;
        }
        if (must_synchronise)
            address_space_synchronise(memory);
        must_synchronise = false;
        /* Something as short as one access may reach past its registration, which a run must not. */
        uint8_t *place = end - start > MAX_ACCESS_BYTES ? address_reach(memory, start, end - start, intent) : NULL;
        if (!place) {
            run = lane_bits[lowest_bit(left)];
            place = address_reach(memory, start, bytes, intent);
        }
        if (!place)
            continue;
        FOR_EACH_BIT(lane, run)
            places->lane[lane] = place + (lane_address(warp, op, lane) - start);
        located |= run;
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
    places->shape = SHAPE_ANY;
    uint32_t registered = locate_registered(warp, op, mask, bytes, writes, places);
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
