/* Asynchronous copies, and the mbarrier objects that wait for them. Data moves when a copy is issued, which a program
 * that waits properly cannot tell; the timed engine decides when a wait ends. */
#include "exec/mbarrier.h"
#include "exec/memory/places.h"
#include "ptx/isa/lanes.h"
#include "ptx/isa/shared_places.h"

enum { PHASE_BIT = 63 };

/* Null after a fault. */
ALWAYS_INLINE u8 *shared_bytes(struct warp *warp, const struct op *op, unsigned lane, u32 address, u32 bytes, u32 align)
{
    u8 *place = translate(warp, SPACE_SHARED, lane, address, bytes, true);
    if (place && address % align == 0)
        return place;
    warp_fault(warp, op, lane, place ? FAULT_MISALIGNED : FAULT_ILLEGAL_ADDRESS, "%u-byte copy at 0x%x is %s", bytes,
               address, place ? "misaligned" : "outside the CTA's shared memory");
    return NULL;
}

/* The usual copy, in a loop so short that the host's cache misses overlap. False, and nothing is done, for any other.
 */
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
    if (!reading || !copy_whole_chunks(warp, op, mask, source_bytes, &sources))
        copy_and_pad(warp, op, mask, source_bytes, &sources);
    warp_note_store(warp, SPACE_SHARED);
}

ALWAYS_INLINE void copy_some_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    copy(warp, op, mask, input(warp, op, op->in_count - 1));
}
SIMD_MEANING(copy_some)

ALWAYS_INLINE void copy_unless_lanes(struct warp *warp, const struct op *op, u32 mask)
{
    u32 source_bytes[WARP_SIZE];
    FOR_EACH_LANE(lane)
        source_bytes[lane] = ~input(warp, op, 3)[lane];
    copy(warp, op, mask, source_bytes);
}
SIMD_MEANING(copy_unless)

/* The expression has the lane's `barrier`, and its operand `b`, which is 1 if there is none. It gives the result. */
#define BARRIER_MEANING(name, only_looks, expression)                                             \
    static void name##_lanes(struct warp *warp, const struct op *op, u32 mask)                    \
    {                                                                                             \
        struct places places;                                                                     \
        if (!locate(warp, op, mask, sizeof(struct mbarrier), true, &places))                      \
            return;                                                                               \
        struct mbarrier *barrier = NULL;                                                          \
        FOR_EACH_BIT(lane, mask) {                                                                \
            __attribute__((unused)) u64 b = op->in_count > 1 ? input_bits(warp, op, 1, lane) : 1; \
            barrier = (struct mbarrier *)place_of(&places, lane, sizeof *barrier);                \
            output_bits(warp, op, 0, lane, expression);                                           \
        }                                                                                         \
        if (only_looks)                                                                           \
            warp_note_poll(warp, op, (u8 *)barrier, barrier->phase);                              \
        else                                                                                      \
            warp_note_store(warp, SPACE_SHARED);                                                  \
    }                                                                                             \
    PLAIN_MEANING(name)

/* Gives the state before the change: its phase, and its pending count. */
static u64 change(struct mbarrier *barrier, u64 arrivals, s64 transactions, bool drops)
{
    u64 state = (u64)barrier->phase << PHASE_BIT | (u64)barrier->pending;
    barrier->expected -= drops ? arrivals : 0;
    mbarrier_update(barrier, (u32)arrivals, transactions);
    return state;
}

static u64 reset(struct mbarrier *barrier, u64 arrivals)
{
    *barrier = (struct mbarrier){.expected = arrivals, .pending = arrivals};
    return 0;
}

BARRIER_MEANING(initialise, false, reset(barrier, b))
BARRIER_MEANING(invalidate, false, reset(barrier, 0))
BARRIER_MEANING(arrive, false, change(barrier, b, 0, op_has(op, MOD_arrive_drop)))
BARRIER_MEANING(arrive_expecting, false, change(barrier, 1, (s64)b, op_has(op, MOD_arrive_drop)))
BARRIER_MEANING(expect, false, change(barrier, 0, (s64)b, false))
BARRIER_MEANING(complete, false, change(barrier, 0, -(s64)b, false))
/* Without .noinc, the arrival is matched by a rise in the count, and so changes nothing. */
BARRIER_MEANING(arrive_after_copies, false, op_has(op, MOD_noinc) ? change(barrier, 1, 0, false) : 0)

static bool has_passed(const struct op *op, const struct mbarrier *barrier, u64 b)
{
    return barrier->phase != (op_has(op, MOD_parity) ? b & 1 : b >> PHASE_BIT);
}
BARRIER_MEANING(test, true, predicate_bits(has_passed(op, barrier, b)))

bool mbarrier_test_would_fail(const struct warp *warp)
{
    const struct op *op = warp->next;
    unsigned lane = lowest_bit(warp_next_lanes(warp) ?: 1);
    u64 address = lane_address(warp, op, lane);
    const u8 *place = translate(warp, SPACE_SHARED, lane, address, sizeof(struct mbarrier), false);
    return warp_next_lanes(warp) && place && address % sizeof(struct mbarrier) == 0 &&
           !has_passed(op, (const struct mbarrier *)place, input_bits(warp, op, 1, lane));
}
GENERAL_MEANING(pending_count, (u32)a)

#define COPY "cp.async.ca|cg.$shared.global{.$prefetch}"
#define ORDER "{.release|acquire|relaxed}{.cta|cluster}{.$shared}.b64"

const struct form asynchronous_forms[] = {
    {COPY " [b], [a], c, e?", copy_some, TIMING_ASYNC_COPY, 80},
    {COPY " [b], [a], c, e:pred", copy_unless, TIMING_ASYNC_COPY, 80},
    {COPY ".L2::cache_hint [b], [a], c, e?, policy:b64", copy_some, TIMING_ASYNC_COPY, 80},
    {COPY ".L2::cache_hint [b], [a], c, e:pred, policy:b64", copy_unless, TIMING_ASYNC_COPY, 80},
    {"cp.async.commit_group", only_timing, TIMING_ASYNC_COMMIT, 80},
    {"cp.async.wait_group a", only_timing, TIMING_ASYNC_WAIT, 80},
    {"cp.async.wait_all", only_timing, TIMING_ASYNC_WAIT, 80},
    {"cp.async.mbarrier.arrive{.noinc}{.$shared}.b64 [a]", arrive_after_copies, TIMING_ASYNC_WAIT, 80},
    {"mbarrier.init{.$shared}.b64 [a], b:u32", initialise, TIMING_STORE, 80},
    {"mbarrier.inval{.$shared}.b64 [a]", invalidate, TIMING_STORE, 80},
    {"mbarrier.arrive|arrive_drop{.noComplete}" ORDER " d, [a], b:u32?", arrive, TIMING_ATOMIC, 80},
    {"mbarrier.arrive|arrive_drop.expect_tx" ORDER " d, [a], b:u32", arrive_expecting, TIMING_ATOMIC, 90},
    {"mbarrier.expect_tx" ORDER " [a], b:u32", expect, TIMING_ATOMIC, 90},
    {"mbarrier.complete_tx" ORDER " [a], b:u32", complete, TIMING_ATOMIC, 90},
    {"mbarrier.test_wait" ORDER " p, [a], b", test, TIMING_LOAD, 80},
    {"mbarrier.test_wait.parity" ORDER " p, [a], b:u32", test, TIMING_LOAD, 80},
    {"mbarrier.try_wait" ORDER " p, [a], b, c:u32?", test, TIMING_LOAD, 90},
    {"mbarrier.try_wait.parity" ORDER " p, [a], b:u32, c:u32?", test, TIMING_LOAD, 90},
    {"mbarrier.pending_count.b64 d:u32, a", pending_count, TIMING_INTEGER, 80},
    {0},
};
