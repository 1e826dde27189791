/* Asynchronous copies from global to shared memory (cp.async). Data moves when a copy is issued, which a program that
 * waits properly cannot tell; the timed engine decides when a wait ends. The inputs are the global address, the shared
 * address, the size, and perhaps how many of those bytes to read. The rest become zeros. */
#include "exec/memory/places.h"
#include "exec/ops/lanes/lanes.h"
#include "exec/ops/memory/shared_places.h"

/* Finds where a lane's copy goes. Null after a fault. */
ALWAYS_INLINE u8 *shared_bytes(struct warp *warp, const struct op *op, unsigned lane, u32 address, u32 bytes, u32 align)
{
    u8 *place = translate(warp, SPACE_SHARED, lane, address, bytes, true);
    if (place && address % align == 0)
        return place;
    warp_fault(warp, op, lane, place ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS, "%u-byte copy at 0x%x is %s", bytes,
               address, place ? "misaligned" : "outside the CTA's shared memory");
    return NULL;
}

/* The usual copy, of 16 whole bytes a lane, in a loop so short that the host's cache misses overlap. For any other,
 * this does nothing and returns false. */
ALWAYS_INLINE bool copy_whole_chunks(struct warp *warp, const struct op *op, u32 mask, const u32 *source_bytes,
                                     const struct places *sources)
{
    enum { CHUNK_BYTES = 16 };
    const u32 *targets = input(warp, op, 1);
    u32 short_lanes = 0;
    FOR_EACH_LANE(lane)
        short_lanes |= source_bytes[lane] < CHUNK_BYTES ? lane_bits[lane] : 0;
    if (op_access_bytes(op) != CHUNK_BYTES || mask & short_lanes ||
        !fit_shared_memory(warp, targets, mask, CHUNK_BYTES))
        return false;
    u8 *shared = warp->cta->shared;
    const u8 *start = sources->start;
    if (sources->shape == SHAPE_INDEXED)
        FOR_EACH_BIT(lane, mask)
            memcpy(shared + targets[lane], start + sources->index[lane], CHUNK_BYTES);
    else
        FOR_EACH_BIT(lane, mask)
            memcpy(shared + targets[lane], place_of(sources, lane, CHUNK_BYTES), CHUNK_BYTES);
    return true;
}

/* Any copy. A lane reads its `source_bytes`, and the rest of its target becomes zeros. */
static void copy_and_pad(struct warp *warp, const struct op *op, u32 mask, const u32 *source_bytes,
                         const struct places *sources)
{
    unsigned bytes = op_access_bytes(op);
    FOR_EACH_BIT(lane, mask) {
        u8 *to = shared_bytes(warp, op, lane, input(warp, op, 1)[lane], bytes, bytes);
        if (!to)
            return;
        const u8 *from = source_bytes[lane] ? place_of(sources, lane, bytes) : NULL;
        if (!from || source_bytes[lane] < bytes) {
            memset(to, 0, bytes);
            if (from)
                memcpy(to, from, source_bytes[lane]);
        } else if (bytes == 16) {
            memcpy(to, from, 16); /* a constant size needs no call */
        } else {
            write_element(to, bytes, read_element(from, bytes));
        }
    }
}

/* A lane that reads nothing may hold any source address. */
ALWAYS_INLINE void copy(struct warp *warp, const struct op *op, u32 mask, const u32 *source_bytes)
{
    u32 reading = mask & ~lanes_equal_to(source_bytes, 0);
    struct places sources;
    if (reading && !locate(warp, op, reading, op_access_bytes(op), false, &sources))
        return;
    bool is_done = reading && copy_whole_chunks(warp, op, mask, source_bytes, &sources);
    if (!is_done)
        copy_and_pad(warp, op, mask, source_bytes, &sources);
    warp_note_store(warp, SPACE_SHARED);
}

/* The last input says how many bytes to read. */
ALWAYS_INLINE void copy_some_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    copy(warp, op, mask, input(warp, op, op->in_count - 1));
}
SIMD_MEANING(copy_some)

/* The last input is a predicate that says to read nothing. */
ALWAYS_INLINE void copy_unless_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 source_bytes[WARP_SIZE];
    FOR_EACH_LANE(lane)
        source_bytes[lane] = ~input(warp, op, 3)[lane];
    copy(warp, op, mask, source_bytes);
}
SIMD_MEANING(copy_unless)

const struct meaning_row async_copy_meanings[] = {
    {OP_async_copy, copy_unless, .with = MOD_ignore_source},
    {OP_async_copy, copy_some},
    {0},
};
