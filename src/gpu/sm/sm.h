/* A streaming multiprocessor. Its sub-cores issue instructions, which the warp executor performs at once; the model
 * only decides when. Its load-store unit holds the L1 and shared memory, and talks to the network.
 *
 *   issue.c       the schedulers, with readiness.h and slots.h      lsu.c     accesses, with l1.c and bulk.c
 *   units.h       the time that instructions take                   fetch.c   instructions, constants, translations
 *   residency.c   CTAs coming and going                             sm.c      the tick
 *   execution.h   stepping the executor                             decode.c  what issue knows of each operation
 *   prefetch.c    hints to the host's cache, which change no result
 */
#pragma once

#include "gpu/memory/request.h"
#include "gpu/sm/coalescer.h"
#include "gpu/sm/decode.h"

enum { SUB_CORE_WARPS = 64, ISSUE_WHEEL_CYCLES = CLOCK_WHEEL_CYCLES, COPY_GROUPS = 16 };

struct resident_cta {
    struct cta *cta; /* null if the place is free */
    const struct decoded_grid *code;
    uint32_t scheduled_warps; /* those that the SM knows to be running */
    uint32_t accesses;        /* in flight, but for plain stores; the CTA stays until they are done */
    bool is_over;
    struct resident_warp *warps[MAX_CTA_THREADS / WARP_SIZE];
};

/* In this and the next structs, what every instruction needs comes first, so that it takes few of the host's lines. */
struct resident_warp {
    STARTS_HOST_LINE const struct decoded_op *next;
    struct warp *warp;
    struct resident_cta *cta;
    const uint32_t *registers; /* of its frame */
    uint64_t earliest_cycle;   /* for its next instruction */
    uint32_t frame;
    uint32_t accesses;
    uint32_t code_line;   /* the latest that it has fetched */
    uint16_t steps_ahead; /* operations from `next` on that have been performed already (execution.h) */
    uint16_t patience;    /* the cycles for which its mbarrier.try_wait will still wait */
    uint16_t place;       /* in a set of its SM's warps */
    uint8_t sub_core, slot;
    uint8_t pipe;        /* of its next instruction */
    enum slot_use stall; /* what holds it until its earliest cycle */
    bool waits_for_memory;
    bool is_starting; /* it has yet to look at its next operation */

    uint64_t drained_cycle;     /* when its latest store will have left the SM, so that it can end */
    uint64_t last_return_cycle; /* of one of its accesses */
    uint64_t
        scoreboard[SCOREBOARD_SLOTS];   /* when each register slot is ready (readiness.h); NEVER while a load is out */
    uint8_t open_group;                 /* of asynchronous copies; the committed ones come before it, in a circle */
    uint16_t group_copies[COPY_GROUPS]; /* in flight */
    uint64_t products_done_cycle, group_done_cycles[PRODUCT_GROUPS]; /* of all its wgmma, and of each latest group */
};

struct sub_core {
    STARTS_HOST_LINE uint64_t ready[PIPE_COUNT]; /* warps whose operands are ready, by the pipe that they need */
    uint64_t pipe_free_cycle[PIPE_COUNT];
    uint32_t wanted_pipes, index;
    uint64_t next_slot; /* the first cycle whose slot has not been used or accounted for */
    uint64_t lsu_free_cycle;
    uint64_t bank_time; /* when the register banks are free, in hundredths of a read */
    const struct resident_warp *last_reader;
    void *scheduler_state;
    struct resident_warp *warps; /* its first slot's */
    uint64_t slot_stride;
    uint64_t ages[SUB_CORE_WARPS];
    uint64_t all_slots, free_slots, free_registers;
};

static inline struct resident_warp *warp_in_slot(const struct sub_core *sub_core, uint64_t slot)
{
    return &sub_core->warps[slot * sub_core->slot_stride];
}

struct job_queue {
    struct bulk_job *first, *last;
};

struct lsu {
    struct line_access *first_queued, *last_queued;
    uint64_t queued;
    struct job_queue feeding_jobs;    /* copies that have lines still to queue */
    struct job_queue travelling_jobs; /* and those on their way to other SMs */
    uint64_t data_free_cycle;         /* the L1 and shared memory move one line's worth a cycle between them */
    struct quota accesses, lines;
    struct port replies, *to_network;
    struct quota requests, jobs;
    struct cache l1;
    struct miss_table misses;
};

/* A direct-mapped cache of what is only read. */
struct fetch_table {
    struct fetched {
        uint64_t tag, arrival_cycle;
    } * entries;
    uint32_t count, miss_cycles;
};

/* What all the SMs of a GPU have in common. */
struct sm_environment {
    const struct hardware *hardware;
    struct policies policies;
    const uint32_t *slice_endpoints;
    struct mirror *mirror; /* null unless the data is in external memory */
    struct observer *observers;
    struct decoded_grid *decoded_grids;
    uint64_t resident_warps;
    uint16_t pipe_interval[PIPE_COUNT]; /* cycles for which a warp instruction holds each pipe */
    /* A set of an SM's warps has this many words, and gives each sub-core this many bits, a power of two. */
    uint32_t warp_set_words, sub_core_bits;
    /* For each coming cycle and each SM, the set of warps whose operands become ready. */
    uint64_t *wheel, wheel_spoke_words;
    /* These are the SMs', side by side. */
    uint64_t *wanting;
    struct sub_core *sub_cores;
    /* By slot, and then by sub-core of the GPU, so that slots that no kernel reaches take none of the host's pages. */
    struct resident_warp *warps;
    struct quota accesses, lines, requests, jobs; /* what each load-store unit starts with */
    /* Called from an SM's commit when one of its CTAs has left, or has stopped its grid. */
    void (*on_change)(struct sm_environment *environment, unsigned sm, struct grid *grid);
    bool *grid_is_done; /* set in a cycle in which one is */
};

struct sm {
    STARTS_HOST_LINE struct clocked clocked;
    struct sm_environment *environment;
    const struct sm_config *config;
    struct sub_core *sub_cores;
    uint64_t *wheel;   /* its part of the first spoke */
    uint64_t *wanting; /* a set with the first place of each sub-core that has ready warps */
    bool has_cta_to_review;
    uint8_t deferred_count;
    struct lsu lsu;
    struct fetch_table instructions, translations, constants;
    uint32_t index, endpoint, partition;
    struct resident_warp **deferred; /* issued in this cycle, and to be performed at its end */

    struct resident_cta *ctas;
    uint64_t cta_count, warps_launched, newest_launch, launch_free_cycle;
    uint64_t shared_bytes_used, carve_out_bytes;
};

/* Works out the rest of an environment that has its hardware. */
void sm_environment_init(struct sm_environment *environment, struct arena *arena);
void sm_init(struct sm *sm, struct arena *arena, struct sm_environment *environment, uint32_t index, uint32_t endpoint,
             struct port *to_network);

/* prefetch.c: for the clock domain, whose first models must be the SMs. */
void sms_prefetch(const struct clock_domain *domain);

static inline uint64_t *wheel_spoke(const struct sm *sm, uint64_t cycle)
{
    return &sm->wheel[cycle % ISSUE_WHEEL_CYCLES * sm->environment->wheel_spoke_words];
}

static inline struct sub_core *sub_core_at(const struct sm *sm, uint64_t place)
{
    return &sm->sub_cores[place >> lowest_bit(sm->environment->sub_core_bits)];
}

/* residency.c; all but the first only from a commit. */
uint64_t sm_ctas_that_fit(const struct sm *sm, const struct footprint *footprint);
void sm_place_cta(struct sm *sm, struct cta *cta, const struct decoded_grid *code, uint64_t cycle);
/* Abandons CTAs that are over, and retires those with nothing in flight. */
void sm_review_ctas(struct sm *sm);

static inline void sm_request_review(struct sm *sm)
{
    sm->has_cta_to_review = true;
    clocked_request_commit(&sm->clocked);
}

/* issue.c */
void issue_step(struct sm *sm, uint64_t cycle);
void issue_perform(struct sm *sm, struct resident_warp *warp, uint64_t cycle);
/* Finds when the warp's next instruction can issue. */
void issue_schedule(struct sm *sm, struct resident_warp *warp, uint64_t cycle);
/* Lets a warp that was not running go on, from `start_cycle`. */
void issue_start(struct sm *sm, struct resident_warp *warp, uint64_t start_cycle, enum slot_use stall, uint64_t cycle);
void issue_withdraw(struct sm *sm, struct resident_warp *warp);

/* fetch.c. The last two return the cycle at which all is there. */
void fetch_init(struct sm *sm, struct arena *arena);
void fetch_instruction(struct sm *sm, struct resident_warp *warp, uint64_t cycle);
uint64_t fetch_constants(struct sm *sm, const struct resident_warp *resident, uint64_t cycle);
uint64_t fetch_translation(struct sm *sm, uint64_t line, uint64_t cycle, struct counters *counters);

/* Returns the last of the cycles. */
static inline uint64_t lsu_reserve_data_path(struct lsu *lsu, uint64_t cycle, uint64_t passes)
{
    lsu->data_free_cycle = MAX(lsu->data_free_cycle, cycle) + passes;
    return lsu->data_free_cycle - 1;
}

static inline bool lsu_has_work(const struct lsu *lsu)
{
    return lsu->replies.count || lsu->first_queued || lsu->feeding_jobs.first || lsu->travelling_jobs.first;
}

/* The first cycle in which it takes another instruction; NEVER until it has made progress. */
static inline uint64_t lsu_accepts_at(const struct sm *sm)
{
    const struct lsu *lsu = &sm->lsu;
    if (lsu->accesses.left < sm->config->sub_cores * WARP_SIZE || lsu->queued >= sm->config->lsu.queue ||
        lsu->lines.left < sm->config->sub_cores * MAX_TOUCHED_LINES)
        return NEVER;
    return lsu->data_free_cycle - MIN(lsu->data_free_cycle, sm->config->lsu.queue - 1);
}

/* lsu.c */
void lsu_environment_init(struct sm_environment *environment, struct arena *arena);
void lsu_init(struct sm *sm, struct arena *arena, struct port *to_network);
void lsu_step(struct sm *sm, uint64_t cycle);
/* Takes the warp's next instruction. Returns the cycle at which its result is ready, or NEVER if it will say later. */
uint64_t lsu_issue(struct sm *sm, struct resident_warp *warp, uint64_t cycle);

/* bulk.c: completes the copies that have reached other SMs. */
void bulk_commit(struct sm *sm, uint64_t cycle);
