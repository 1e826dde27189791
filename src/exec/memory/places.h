/* From the addresses that an instruction forms to places in the host's memory. Every access is checked: against the
 * page table, or against the size of the CTA's shared memory or the thread's local memory. */
#pragma once

#include "exec/progress.h"

struct places {
    enum { SHAPE_UNIFORM, SHAPE_CONSECUTIVE, SHAPE_PIECES, SHAPE_INDEXED, SHAPE_ANY } shape;
    enum space space; /* SPACE_GENERIC if the lanes' differ */
    uint8_t *start;
    uint32_t index[WARP_SIZE]; /* SHAPE_INDEXED: bytes from `start` */
    uint8_t *lane[WARP_SIZE];  /* SHAPE_ANY: for the mask's lanes. SHAPE_PIECES: for the first of each. */
};

static inline unsigned op_access_bytes(const struct op *op)
{
    return type_bytes(op->type) * op->vector;
}

static inline const char *op_access_verb(const struct op *op)
{
    return op->timing == TIMING_ATOMIC                                         ? "atomic"
           : op->timing == TIMING_STORE                                        ? "store"
           : op->timing == TIMING_ASYNC_COPY || op->timing == TIMING_BULK_COPY ? "copy"
                                                                               : "load";
}

static inline uint64_t space_window(enum space space)
{
    return space == SPACE_SHARED ? SHARED_WINDOW : space == SPACE_LOCAL || space == SPACE_PARAM ? LOCAL_WINDOW : 0;
}

static inline enum space space_of(uint64_t generic_address)
{
    uint64_t window = generic_address & ~low_bits(32);
    return window == SHARED_WINDOW ? SPACE_SHARED : window == LOCAL_WINDOW ? SPACE_LOCAL : SPACE_GLOBAL;
}

ALWAYS_INLINE uint64_t lane_address(const struct warp *warp, const struct op *op, unsigned lane)
{
    const uint32_t *base = input(warp, op, 0);
    return (base[lane] | (op->in[0].slots > 1 ? (uint64_t)base[WARP_SIZE + lane] << 32 : 0)) + (uint64_t)op->offset;
}

ALWAYS_INLINE uint8_t *scattered_place(const struct places *places, unsigned lane)
{
    return places->shape == SHAPE_INDEXED ? places->start + places->index[lane] : places->lane[lane];
}

ALWAYS_INLINE uint8_t *place_of(const struct places *places, unsigned lane, unsigned bytes)
{
    if (places->shape == SHAPE_PIECES)
        return places->lane[lane - lane % PIECE_LANES] + (size_t)(lane % PIECE_LANES) * bytes;
    return places->shape >= SHAPE_INDEXED
               ? scattered_place(places, lane)
               : places->start + (places->shape == SHAPE_CONSECUTIVE ? (size_t)lane * bytes : 0);
}

/* Null if the bytes, which must lie within one page, are not all there or are registered. `space` is not generic. */
ALWAYS_INLINE uint8_t *translate_quickly(const struct warp *warp, enum space space, unsigned lane, uint64_t address,
                                         unsigned bytes, bool writes)
{
    const struct launch *launch = warp->cta->launch;
    uint64_t offset = (uint32_t)address;
    if (space == SPACE_GLOBAL || space == SPACE_CONST)
        return address_translate_for(launch->memory, address, writes);
    if (space == SPACE_SHARED)
        return offset + bytes <= warp->cta->shared_limit ? warp->cta->shared + offset : NULL;
    if (offset + bytes <= warp->local_bytes)
        return local_place(warp, lane, offset);
    offset = (uint32_t)(offset - KERNEL_PARAM_START);
    bool is_parameter = offset + bytes <= launch->kernel->function->signature.bytes;
    return is_parameter && !writes ? (uint8_t *)launch->parameters + offset : NULL;
}

/* The same, but it reaches registered memory too. */
ALWAYS_INLINE uint8_t *translate(const struct warp *warp, enum space space, unsigned lane, uint64_t address,
                                 unsigned bytes, bool writes)
{
    if (space == SPACE_GLOBAL)
        return address_reach(warp->cta->launch->memory, address, bytes, writes ? INTENT_MAY_WRITE : INTENT_READ);
    return translate_quickly(warp, space, lane, address, bytes, writes);
}

/* An aligned element of 1, 2, 4 or 8 bytes. */
ALWAYS_INLINE uint64_t read_element(const uint8_t *place, unsigned bytes)
{
    return bytes == 4   ? *(const uint32_t *)place
           : bytes == 1 ? *place
           : bytes == 2 ? *(const uint16_t *)place
                        : *(const uint64_t *)place;
}

ALWAYS_INLINE void write_element(uint8_t *place, unsigned bytes, uint64_t value)
{
    if (bytes == 4)
        *(uint32_t *)place = (uint32_t)value;
    else if (bytes == 1)
        *place = (uint8_t)value;
    else if (bytes == 2)
        *(uint16_t *)place = (uint16_t)value;
    else
        *(uint64_t *)place = value;
}

/* For reading global memory. Null unless all the bytes, which may span pages, are there. */
static inline uint8_t *translate_range(const struct address_space *memory, uint64_t address, uint64_t bytes)
{
    return address_reach(memory, address, bytes, INTENT_READ);
}

/* Any addresses at all, lane by lane. False after a fault. */
bool locate_each(struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes, bool writes,
                 struct places *places);

ALWAYS_INLINE uint8_t *translate_span(const struct warp *warp, enum space space, uint64_t address, uint32_t span,
                                      unsigned bytes, bool writes)
{
    if (space == SPACE_SHARED)
        return translate(warp, SPACE_SHARED, 0, address, span + bytes, false);
    const struct address_space *memory = warp->cta->launch->memory;
    for (uint32_t ahead = span; ahead > 0; ahead -= MIN(ahead, PAGE_BYTES))
        if (!address_translate_for(memory, address + ahead, writes))
            return NULL;
    return address_translate_for(memory, address, writes);
}

/* Aligned addresses that differ only in the low bits that `varies` has, if every such address is there. */
ALWAYS_INLINE bool locate_in_block(const struct warp *warp, const struct op *op, unsigned lane, uint32_t varies,
                                   unsigned bytes, bool writes, struct places *places)
{
    const uint32_t *low = input(warp, op, 0);
    uint32_t span = UINT32_MAX >> __builtin_clz(varies);
    places->shape = SHAPE_INDEXED;
    FOR_EACH_LANE(each)
        places->index[each] = low[each] & span;
    return span < 4 * PAGE_BYTES &&
           (places->start = translate_span(warp, places->space, lane_address(warp, op, lane) - (low[lane] & span), span,
                                           1, writes)) &&
           !(low[lane] & (bytes - 1));
}

/* Aligned addresses that differ only in their low words. They are all there if everything from the lowest to the
 * highest is; false if not, or if that is too far to check. */
ALWAYS_INLINE bool locate_indexed(const struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes,
                                  bool writes, struct places *places)
{
    const uint32_t *low = input(warp, op, 0);
    uint32_t lowest = UINT32_MAX, highest = 0;
    FOR_EACH_LANE(lane) {
        lowest = MIN(lowest, low[lane] | ~lane_select(mask, lane));
        highest = MAX(highest, low[lane] & lane_select(mask, lane));
    }
    FOR_EACH_LANE(lane)
        places->index[lane] = low[lane] - lowest;
    uint64_t address = lane_address(warp, op, lowest_bit(mask)) - low[lowest_bit(mask)] + lowest;
    uint32_t span = highest - lowest;
    places->shape = SHAPE_INDEXED;
    return span < count_bits(mask) * PAGE_BYTES &&
           (places->start = translate_span(warp, places->space, address, span, bytes, writes));
}

/* Whether a whole warp's addresses are aligned, and all the same or consecutive. Gives the distance from the first to
 * the last. */
ALWAYS_INLINE bool lanes_are_regular(const struct warp *warp, const struct op *op, unsigned bytes, uint32_t *distance)
{
    const uint32_t *low = input(warp, op, 0);
    uint32_t first = low[0], span = low[WARP_SIZE - 1] - first, steps = span ? UINT32_MAX : 0, strays = 0;
    if ((span && span != (WARP_SIZE - 1) * bytes) || first + span < first || lane_address(warp, op, 0) & (bytes - 1))
        return false;
    const uint32_t *high = low + WARP_SIZE;
    if (op->in[0].slots > 1)
        FOR_EACH_LANE(lane)
            strays |= (low[lane] ^ (first + (lane * bytes & steps))) | (high[lane] ^ high[0]);
    else
        FOR_EACH_LANE(lane)
            strays |= low[lane] ^ (first + (lane * bytes & steps));
    *distance = span;
    return !strays;
}

/* The commonest accesses: a whole warp's, to one address or to consecutive ones, in shared or global memory. False for
 * any other, and for one that would fault. */
ALWAYS_INLINE bool locate_regular_for(const struct warp *warp, const struct op *op, unsigned bytes, bool writes,
                                      struct places *places)
{
    uint64_t address = lane_address(warp, op, 0);
    uint32_t span = 0;
    if (!lanes_are_regular(warp, op, bytes, &span))
        return false;
    places->space = op->space == SPACE_GENERIC ? space_of(address) : op->space;
    if (space_window(places->space) == LOCAL_WINDOW)
        return false;
    places->shape = span ? SHAPE_CONSECUTIVE : SHAPE_UNIFORM;
    if (places->space == SPACE_SHARED)
        return (places->start = translate(warp, SPACE_SHARED, 0, address, span + bytes, false));
    const struct address_space *memory = warp->cta->launch->memory;
    return (places->start = address_translate_for(memory, address, writes)) &&
           address_translate_for(memory, address + span, writes);
}

/* The next commonest: a whole warp's, consecutive within each piece. */
ALWAYS_INLINE bool locate_pieces_for(const struct warp *warp, const struct op *op, unsigned bytes, bool writes,
                                     struct places *places)
{
    const uint32_t *low = input(warp, op, 0), *high = op->in[0].slots > 1 ? low + WARP_SIZE : NULL;
    uint32_t span = (PIECE_LANES - 1) * bytes, strays = 0;
    if (low[PIECE_LANES - 1] - low[0] != span)
        return false;
    places->shape = SHAPE_PIECES;
    places->space = op->space == SPACE_GENERIC ? space_of(lane_address(warp, op, 0)) : op->space;
    for (unsigned first = 0; first < WARP_SIZE; first += PIECE_LANES) {
        uint64_t address = lane_address(warp, op, first);
        if (address & (bytes - 1) || low[first] + span < span || space_window(places->space) == LOCAL_WINDOW ||
            !(places->lane[first] = translate_span(warp, places->space, address, span, bytes, writes)))
            return false;
    }
    FOR_EACH_LANE(lane)
        strays |= high ? high[lane] ^ high[0] : 0;
    for (unsigned first = 0; first < WARP_SIZE; first += PIECE_LANES)
        for (unsigned i = 0; i < PIECE_LANES; i++)
            strays |= low[first + i] ^ (low[first] + i * bytes);
    return !strays;
}

/* The rest. False after a fault. */
ALWAYS_INLINE bool locate_irregular(struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes, bool writes,
                                    struct places *places)
{
    const uint32_t *low = input(warp, op, 0), *high = low + WARP_SIZE;
    unsigned first = lowest_bit(mask);
    uint64_t address = lane_address(warp, op, first);
    uint32_t varies = 0; /* all ones if the high words do */
    if (op->in[0].slots > 1 && mask & (mask - 1))
        FOR_EACH_LANE(lane)
            varies |=
                ((low[lane] ^ low[first]) | (high[lane] == high[first] ? 0 : UINT32_MAX)) & lane_select(mask, lane);
    else if (mask & (mask - 1))
        FOR_EACH_LANE(lane)
            varies |= (low[lane] ^ low[first]) & lane_select(mask, lane);
    enum space space = places->space = op->space == SPACE_GENERIC ? space_of(address) : op->space;
    bool per_thread = space_window(space) == LOCAL_WINDOW && (varies || (uint32_t)address < KERNEL_PARAM_START);
    if ((per_thread && (varies || op->timing == TIMING_ATOMIC)) || varies == UINT32_MAX ||
        (address | varies) & (bytes - 1))
        return locate_each(warp, op, mask, bytes, writes, places);

    if (varies)
        return locate_in_block(warp, op, first, varies, bytes, writes, places) ||
               locate_indexed(warp, op, mask, bytes, writes, places) ||
               locate_each(warp, op, mask, bytes, writes, places);
    places->shape = per_thread ? SHAPE_INDEXED : SHAPE_UNIFORM;
    if (per_thread)
        FOR_EACH_LANE(lane)
            places->index[lane] = lane * MAX_ACCESS_BYTES;
    places->start = translate_quickly(warp, space, 0, address, bytes, writes);
    return places->start || locate_each(warp, op, mask, bytes, writes, places);
}

/* For a volatile access or an atomic while there is registered memory. In pinned or managed memory it may be a flag, so
 * earlier writes to registered memory must reach the program first, and later reads must see the program's. */
void synchronise_if_host_visible(const struct warp *warp, const struct op *op, uint32_t mask);

/* Finds each lane's place, by the cheapest way that its addresses allow. False after a fault. */
ALWAYS_INLINE bool locate(struct warp *warp, const struct op *op, uint32_t mask, unsigned bytes, bool writes,
                          struct places *places)
{
    if ((op->may_poll || op->timing == TIMING_ATOMIC) && warp->cta->launch->memory->registered)
        synchronise_if_host_visible(warp, op, mask);
    return (mask == ALL_LANES && locate_regular_for(warp, op, bytes, writes, places)) ||
           locate_irregular(warp, op, mask, bytes, writes, places);
}

/* The access that a warp's next operation will make, for a model of the memory system. */
struct access {
    uint32_t global_lanes, shared_lanes, local_lanes;
    unsigned bytes;
    uint64_t addresses[WARP_SIZE]; /* shared and local ones in their low 32 bits */
};

enum { MAX_ACCESS_ROUNDS = 16 };

void warp_next_access(const struct warp *warp, struct access *access);
