/* The warp executor. A CTA owns its warps and their memory; an engine owns the CTA and decides which warp steps next.
 * Nothing here knows about time. */
#pragma once

#include "exec/launch.h"

#define ALL_LANES UINT32_MAX
#define FOR_EACH_LANE(lane) for (unsigned lane = 0; lane < WARP_SIZE; lane++)

#if defined(__x86_64__)
#include <emmintrin.h>
#define TARGET_AVX2 __attribute__((target("avx2,f16c,fma,bmi,bmi2,lzcnt,popcnt")))
#define TARGET_AVX512 __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,avx2,f16c,fma,bmi,bmi2,lzcnt,popcnt")))
#else
#define TARGET_AVX2
#define TARGET_AVX512
#endif

/* Lanes often reach consecutive addresses in runs of this many, as the rows of a tile do. */
enum { PIECE_LANES = 8, PIECES = WARP_SIZE / PIECE_LANES };

enum { HOST_LINE_BYTES = 64 };

enum { CTA_BARRIERS = 16, WARPGROUP_WARPS = 4, PRODUCT_GROUPS = 8 };

enum __attribute__((packed)) wait { WAIT_NOTHING, WAIT_MEMBERS, WAIT_WARP, WAIT_BARRIER };

/* Lanes that are at the same operation, but not running. */
struct path {
    uint32_t op, lanes, frame;
    enum wait wait;
    uint8_t barrier;
};

/* A place where lanes that have parted will meet again. */
struct join {
    uint32_t op, frame, members, arrived;
    bool parted_in_compiled_code; /* so the patterns that it expects there are certain */
};

/* Evidence of whether a warp is getting anywhere (progress.c). */
struct progress {
    uint32_t loops, stale_polls;
    bool lap_due, saw_stale_poll;
    bool spinning; /* on its last lap, it seemed to wait for another thread */
    bool changed_something, repeated_itself, polls_host_memory;
    uint32_t recent_polls[4], next_poll;
    uint32_t idle_clock_reads; /* by one instruction, since the last store or poll */
    const struct op *clock_reader;
    uint64_t laps, watched_laps, saved_state, instructions_when_watched;
};

struct warp {
    const struct op *next;
    const struct op *stop_at; /* the operation before which the paths need attention */
    uint32_t *files[2];       /* by enum register_file */
    uint32_t active, live;
    uint32_t frame; /* the running path's first slot */
    bool interrupted;
    bool holds_scalars; /* some registers are in `scalars`, as compiled code left them, and not in the frame */
    uint8_t index;      /* in its CTA */
    uint8_t path_count, join_count;
    uint64_t warp_instructions, thread_instructions;
    struct cta *cta;
    const struct op *code;
    uint32_t parting_lanes; /* that take the branch at which compiled code has stopped */
    uint64_t *scalars;      /* by slot: see jit/plan.h */

    uint64_t clock_base; /* %clock is this plus the instructions executed; the engine sets it */
    uint32_t hardware_slot;
    uint32_t barrier_threads, barrier_votes;
    const uint32_t *gathered; /* while a collective instruction spans paths: every member's operand */
    uint32_t gathered_lanes;

    uint32_t *registers, register_slots;
    uint8_t *local; /* `local_bytes` for each lane, interleaved: see local_place */
    uint32_t local_bytes;

    struct progress progress;
    uint32_t cluster_arrivals; /* lanes that have arrived at the cluster's barrier, which has yet to complete */
    struct {
        uint32_t issued, groups;
        uint32_t issued_by_group[PRODUCT_GROUPS]; /* when each of the latest was committed, in a circle */
    } products;                                   /* wgmma's */
    struct path paths[WARP_SIZE];
    struct join joins[WARP_SIZE];
};

enum fault_kind {
    FAULT_NONE,
    FAULT_ILLEGAL_ADDRESS,
    FAULT_MISALIGNED,
    FAULT_ADDRESS_SPACE,
    FAULT_ILLEGAL_INSTRUCTION,
    FAULT_INVALID_PC,
    FAULT_STACK,
    FAULT_TRAP,
    FAULT_ASSERT,
    FAULT_DEADLOCK,
    FAULT_HOST_MEMORY,
};

struct barrier {
    uint32_t arrivals, expected_warps; /* none expected means all that are alive */
    uint32_t waiting_warps, voters, ayes;
};

struct cta {
    const struct launch *launch;
    uint8_t *shared;
    uint32_t shared_limit;              /* hardware faults only beyond the rounded-up allocation */
    uint32_t live_warps, running_warps; /* masks; a warp that is alive but not running waits for others */
    uint64_t index_in_grid;
    struct extent position;
    uint32_t followers; /* for the engine: the next CTAs of the grid, which it has claimed to run in this one's place */
    uint32_t sm_index;
    bool used_jit;
    uint32_t copies_in_flight; /* bulk ones, which the timed engine has yet to complete */
    uint32_t rank;             /* in its cluster */
    uint32_t unretired;        /* for the engine, in a cluster's first CTA: how many of them it still holds */
    struct cta *cluster[MAX_CLUSTER_CTAS], *next_peer; /* by rank */
    struct barrier barriers[CTA_BARRIERS];
    uint32_t opened_barriers;    /* a mask, for the checker, which clears it */
    struct checked_cta *checked; /* the checker's own */

    /* The first fault, after which the engine must stop the grid. */
    enum fault_kind fault;
    struct {
        const struct op *op;
        unsigned thread;
        char text[200];
    } fault_detail;

    struct cta *next, *sibling; /* for its owners' lists */
    struct warp warps[];
};

/* Null when out of memory. A CTA is a cluster of one until its owner says otherwise, and may be started any number of
 * times. */
struct cta *cta_create(const struct launch *launch);
void cta_start(struct cta *cta, uint64_t index_in_grid, uint64_t cycle);
void cta_destroy(struct cta *cta);

void warp_fault(struct warp *warp, const struct op *op, unsigned lane, enum fault_kind kind, const char *format, ...)
    PRINTF_LIKE(5);

/* Steps a running warp until it stops running, faults or ends a lap. */
void warp_run(struct warp *warp);

/* The same, showing the warp to an observer before each step. */
void warp_run_observed(struct warp *warp, void (*observe)(void *observer, const struct warp *warp), void *observer);

void paths_settle(struct warp *warp);

ALWAYS_INLINE uint32_t *frame_slot(const struct warp *warp, uint32_t slot)
{
    return warp->files[FILE_FRAME] + (size_t)slot * WARP_SIZE;
}

/* The lanes' local memories take turns in pieces as large as the largest access, so that the parts of a large array
 * that no lane touches cost the host no pages. */
ALWAYS_INLINE uint8_t *local_place(const struct warp *warp, unsigned lane, size_t offset)
{
    return warp->local + (offset / MAX_ACCESS_BYTES * WARP_SIZE + lane) * MAX_ACCESS_BYTES + offset % MAX_ACCESS_BYTES;
}

ALWAYS_INLINE const uint32_t *input(const struct warp *warp, const struct op *op, unsigned index)
{
    return warp->files[op->in[index].file] + (size_t)op->in[index].index * WARP_SIZE;
}

ALWAYS_INLINE uint32_t *output(const struct warp *warp, const struct op *op, unsigned index)
{
    return frame_slot(warp, op->out[index].index);
}

/* A table, because not every instruction set can shift each element of a vector by a different amount. */
#define EIGHT_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n), 16U << (n), 32U << (n), 64U << (n), 128U << (n)
static const uint32_t lane_bits[WARP_SIZE] = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16), EIGHT_BITS(24)};

/* Not memcpy, which may store in narrower pieces than the next instruction loads, and so stall it. */
ALWAYS_INLINE void copy_slot(uint32_t *restrict to, const uint32_t *restrict from)
{
    FOR_EACH_LANE(lane)
        to[lane] = from[lane];
}

/* All ones if the lane is in the mask. */
ALWAYS_INLINE uint32_t lane_select(uint32_t mask, unsigned lane)
{
    return mask & lane_bits[lane] ? UINT32_MAX : 0;
}

ALWAYS_INLINE uint32_t lanes_equal_to(const uint32_t *slot, uint32_t value)
{
    uint32_t lanes = 0;
#if defined(__x86_64__)
    /* No compiler finds this in the loop below, which takes three times as long. */
    for (unsigned first = 0; first < WARP_SIZE; first += 16) {
        __m128i equal[4];
        for (unsigned i = 0; i < 4; i++)
            equal[i] =
                _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)(slot + first) + i), _mm_set1_epi32((int)value));
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3]));
        lanes |= (uint32_t)_mm_movemask_epi8(bytes) << first;
    }
#else
    FOR_EACH_LANE(lane)
        lanes |= lane_bits[lane] & (slot[lane] == value ? UINT32_MAX : 0);
#endif
    return lanes;
}

/* The lanes that will perform the warp's next operation. */
ALWAYS_INLINE uint32_t warp_next_lanes(const struct warp *warp)
{
    const struct op *op = warp->next;
    if (op->guard == GUARD_NONE)
        return warp->active;
    uint32_t false_lanes = lanes_equal_to(input(warp, op, op->in_count), 0);
    return warp->active & (op->guard == GUARD_IF ? ~false_lanes : false_lanes);
}

ALWAYS_INLINE void warp_count(struct warp *warp, const struct op *op)
{
    if (op->counted) {
        warp->warp_instructions += op->counted;
        warp->thread_instructions += (uint64_t)op->counted * count_bits(warp->active);
    }
}

/* Performs a running warp's next operation. */
ALWAYS_INLINE void warp_step(struct warp *warp)
{
    const struct op *op = warp->next;
    warp_count(warp, op);
    uint32_t lanes = warp_next_lanes(warp);
    warp->next = op + 1;
    if (lanes)
        op->run(warp, op, lanes);
    if (warp->next == warp->stop_at)
        paths_settle(warp);
}
