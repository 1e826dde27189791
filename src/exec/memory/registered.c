#include "exec/memory/registered.h"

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
    /* Each word of an atomic goes by itself. And the device lets anything as short as one access reach past its
     * registration, which several accesses must not. */
    if (span && (intent == INTENT_MAY_WRITE || span + bytes <= MAX_ACCESS_BYTES))
        return false;
    synchronise_for(op, memory->registered);
    places->start = memory->registered->reach(memory->registered, start, span + bytes, intent);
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
    uint32_t lanes = 0;
    FOR_EACH_BIT(lane, mask) {
        addresses[lane] = lane_address(warp, op, lane);
        lanes |= may_be_registered(memory, addresses[lane], bytes) ? lane_bits[lane] : 0;
    }
    if (!lanes)
        return 0;
    synchronise_for(op, registered);
    return registered->reach_lanes(registered, addresses, lanes, bytes, intent_of(op, writes), places->lane);
}
