/* The functional engine: each host thread runs one CTA at a time, its warps in turn. A cluster goes as one, and its
 * first CTA stands for it.
 *
 * A CTA that waits for another, or that is still going when the slice ends, is suspended. Its thread then starts a new
 * one, as long as the modelled GPU could hold them all, so whatever makes progress there does so here, even on one
 * thread. Time is nominal: a grid takes a cycle for each instruction of its longest warp, or for each instruction of
 * all its warps spread over the GPU's schedulers if that is more. */
#include "engines/functional/functional.h"

#include "base/clocked/clock.h"
#include "base/host/float_mode.h"
#include "device/engine/observer.h"
#include "engines/functional/rounds.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* What each thread may do in one slice, in warp instructions. */
enum { SLICE_INSTRUCTIONS = 1 << 21 };

/* Work that takes about as long as waking the other threads does, or far less if the host is busy. */
enum { PRELUDE_INSTRUCTIONS = 1 << 13 };

enum { SPINS_BEFORE_YIELD = 1024, MOST_FOLLOWERS = 255 };

struct functional_engine {
    struct engine engine;
    const struct hardware *hardware;
    enum jit_mode jit_mode;
    struct jit_worker **jit_workers; /* by thread */
    unsigned threads;
    uint64_t slices;    /* so far */
    bool is_in_prelude; /* see run_prelude */
    _Atomic bool slice_over;
    _Alignas(HOST_LINE_BYTES) atomic_flag lock; /* over the grids and the suspended CTAs */
    struct cta *first_suspended, *last_suspended;
};

static void lock(struct functional_engine *self)
{
    for (unsigned spins = 1; atomic_flag_test_and_set_explicit(&self->lock, memory_order_acquire); spins++)
        if (spins % SPINS_BEFORE_YIELD == 0)
            sched_yield();
}

static void unlock(struct functional_engine *self)
{
    atomic_flag_clear_explicit(&self->lock, memory_order_release);
}

/* Whether the modelled GPU could hold one more of a grid's clusters. */
static bool has_place(const struct functional_engine *self, const struct grid *grid)
{
    return !grid->ctas_resident ||
           grid->ctas_resident + grid->launch.cluster_ctas <= grid->footprint.ctas_per_sm * self->hardware->sm.count;
}

static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    return grid_has_waiting_ctas(grid) && has_place((const struct functional_engine *)engine, grid);
}

static struct grid *grid_with_room(const struct functional_engine *self)
{
    for (struct grid *grid = self->engine.grids; grid; grid = grid->next)
        if (has_room_for(&self->engine, grid))
            return grid;
    return NULL;
}

static void suspend(struct functional_engine *self, struct cta *cta)
{
    cta->next = NULL;
    if (self->first_suspended)
        self->last_suspended->next = cta;
    else
        self->first_suspended = cta;
    self->last_suspended = cta;
}

/* What one host thread holds during a slice. It adds its counts to a grid's only when it takes the lock anyway. */
struct worker {
    struct jit_worker *jit;
    struct cta *cta; /* or null */
    bool took_new;   /* its last CTA had not run before */
    uint64_t spent;  /* in this slice */
    uint64_t longest_warp_cycles;
    struct counters finished; /* of the CTAs that have run in this one's place */
};

/* Notes how long the warps of the thread's cluster have run, in nominal cycles. */
static void measure_warps(struct worker *worker)
{
    uint64_t start_cycle = grid_of(worker->cta)->record->start_cycle;
    uint32_t warp_count = worker->cta->launch->warps_per_cta;
    uint64_t longest = worker->longest_warp_cycles;
    for (const struct cta *cta = worker->cta; cta; cta = cta->next_peer)
        for (const struct warp *warp = cta->warps; warp < cta->warps + warp_count; warp++)
            longest = MAX(longest, warp->clock_base - start_cycle + warp->warp_instructions);
    worker->longest_warp_cycles = longest;
}

/* A cluster is over when all its CTAs have finished, or when one has faulted, deadlocked or been stopped. */
static bool cluster_is_over(const struct cta *first)
{
    bool all_finished = true;
    for (const struct cta *cta = first; cta; cta = cta->next_peer) {
        if (cta->fault || (cta->live_warps && cta_is_over(cta)))
            return true;
        all_finished &= !cta->live_warps;
    }
    return all_finished;
}

/* A CTA that spins may be waiting for one of its followers after all, with plain loads. They then get a CTA of their
 * own. */
static void release_followers(struct functional_engine *self, struct cta *cta)
{
    struct grid *grid = grid_of(cta);
    bool spins = false;
    FOR_EACH_BIT(index, cta->running_warps)
        spins |= cta->warps[index].progress.spinning;
    struct cta *next = spins && has_place(self, grid) ? grid_take_cluster(grid) : NULL;
    if (!next)
        return;
    grid->ctas_started--; /* it was counted when it was claimed */
    functional_cta_of(next)->followers = functional_cta_of(cta)->followers - 1;
    functional_cta_of(cta)->followers = 0;
    rounds_start_cta(next, cta->index_in_grid + 1);
    suspend(self, next);
}

/* Adds the thread's counts to its grid's, and retires or suspends its CTA. The lock must be held. */
static void put_down(struct functional_engine *self, struct worker *worker)
{
    struct cta *cta = worker->cta;
    struct grid *grid = grid_of(cta);
    grid->longest_warp_cycles = MAX(grid->longest_warp_cycles, worker->longest_warp_cycles);
    counters_add(&grid->record->counters, &worker->finished);
    worker->longest_warp_cycles = 0;
    worker->finished = (struct counters){0};
    if (!cluster_is_over(cta)) {
        suspend(self, cta);
        if (functional_cta_of(cta)->followers)
            release_followers(self, cta);
        return;
    }
    for (struct cta *member = cta; member; member = member->next_peer) {
        grid->record->used_jit |= jit_cta_ran_code(functional_cta_of(member)->jit);
        grid_retire_cta(member);
    }
    if (grid->stopped || (grid_is_done(grid) && self->engine.grids->next))
        self->slice_over = true;
}

/* Where no CTA can wait for another, a thread claims several neighbours at once. They share its cache lines, and not
 * the other threads'. */
static struct cta *take_new(const struct functional_engine *self, struct grid *grid)
{
    struct cta *cta = grid_take_cluster(grid);
    if (!cta)
        return NULL;
    uint64_t fair_share = (grid->cta_count - grid->ctas_started) / (4 * (uint64_t)self->threads);
    bool goes_alone = grid->launch.kernel->may_wait_for_others || grid->launch.cluster_ctas > 1;
    functional_cta_of(cta)->followers = goes_alone ? 0 : (uint32_t)MIN(fair_share, MOST_FOLLOWERS);
    grid->ctas_started += functional_cta_of(cta)->followers;
    return cta;
}

/* The CTA that has been suspended for longest, or null. */
static struct cta *take_suspended(struct functional_engine *self)
{
    struct cta *cta = self->first_suspended;
    if (cta)
        self->first_suspended = cta->next;
    return cta;
}

/* Hands back the thread's CTA, if any, and gets its next, if there is one. New and suspended CTAs take turns. */
static void exchange(struct functional_engine *self, struct worker *worker)
{
    /* Another thread may resume the CTA, and its fences would not send this one's writes to registered memory. */
    if (worker->cta && !self->slice_over && !cluster_is_over(worker->cta))
        address_space_send_writes(worker->cta->launch->memory);
    lock(self);
    if (worker->cta)
        put_down(self, worker);
    struct grid *grid = grid_with_room(self);
    worker->took_new = grid && !(worker->took_new && self->first_suspended);
    worker->cta = NULL;
    if (!self->slice_over)
        worker->cta = worker->took_new ? take_new(self, grid) : take_suspended(self);
    unlock(self);
    if (worker->cta && worker->took_new)
        for (struct cta *cta = worker->cta; cta; cta = cta->next_peer)
            rounds_start_cta(cta, cta->index_in_grid);
}

/* Takes in what the JIT has done with the followers of the thread's CTA. */
static void count_followers(struct worker *worker, const struct followers *followers)
{
    functional_cta_of(worker->cta)->followers -= (uint32_t)followers->ctas;
    worker->finished.ctas += followers->ctas;
    worker->finished.warp_instructions += followers->warp_instructions;
    worker->finished.thread_instructions += followers->thread_instructions;
    worker->longest_warp_cycles = MAX(worker->longest_warp_cycles, followers->longest_warp);
}

/* Runs the thread's cluster until it is over, all of it spins, or the thread's budget is spent. */
static void run_cluster(const struct functional_engine *self, struct worker *worker, uint64_t budget)
{
    struct cta *first = worker->cta;
    uint64_t left = budget - worker->spent;
    /* A round cut short is unfair to the last warps, which does no harm just once. */
    struct round round = {.limit = self->is_in_prelude ? left : UINT64_MAX};
    struct followers followers = {.budget = left, .must_stop = &self->slice_over};
    /* A grid that lists each CTA's instructions must see each end. */
    if (!grid_of(first)->cta_instructions)
        followers.count = functional_cta_of(first)->followers;
    while (!cluster_is_over(first) && !round.all_spin && round.spent < left && !self->slice_over) {
        round.all_spin = true;
        for (struct cta *cta = first; cta; cta = cta->next_peer)
            rounds_run(worker->jit, cta, &round, &followers);
    }
    worker->spent += round.spent;
    count_followers(worker, &followers);
}

/* Does one thread's part of a slice. Returns whether it spent its whole budget. */
static bool work(struct functional_engine *self, unsigned thread, bool resumes_first, uint64_t budget)
{
    struct worker worker = {.jit = self->jit_workers[thread], .took_new = resumes_first};
    jit_worker_reset(worker.jit);
    exchange(self, &worker);
    while (worker.cta) {
        struct cta *cta = worker.cta;
        run_cluster(self, &worker, budget);
        measure_warps(&worker);
        bool goes_on = functional_cta_of(cta)->followers && !cta->live_warps && !cta->fault;
        if (goes_on) {
            cta_count_into(cta, &worker.finished);
            functional_cta_of(cta)->followers--;
            rounds_start_cta(cta, cta->index_in_grid + 1);
        }
        if (worker.spent >= budget)
            self->slice_over = true;
        if (!goes_on || self->slice_over)
            exchange(self, &worker);
    }
    return worker.spent >= budget;
}

/* Asks the JIT for a grid's translation, the first time that the grid is seen. */
static void translate(struct functional_engine *self, struct grid *grid)
{
    struct functional_grid *own = functional_grid_of(grid);
    bool needs_one = !own->was_translated && !grid_is_observed(grid) && !grid->stopped;
    own->was_translated = true;
    if (!needs_one)
        return;
    if (!jit_translate(self->jit_mode, &grid->launch, &own->translation, &grid->message)) {
        grid->fault = FAULT_HOST_MEMORY;
        grid->stopped = true;
    }
}

static void work_as_team(struct functional_engine *self, bool resumes_first)
{
#pragma omp parallel num_threads(self->threads)
    {
        struct float_mode mode;
        float_mode_enter(&mode);
        work(self, (unsigned)omp_get_thread_num(), resumes_first, SLICE_INSTRUCTIONS);
        float_mode_leave(&mode);
    }
}

/* New grids start on the calling thread alone, which is all that a tiny one needs. Returns whether to go on. */
static bool run_prelude(struct functional_engine *self, bool resumes_first)
{
    for (const struct grid *grid = self->engine.grids; grid; grid = grid->next)
        if (grid->ctas_started)
            return true;
    self->is_in_prelude = true;
    bool has_more = work(self, 0, resumes_first, PRELUDE_INSTRUCTIONS);
    self->is_in_prelude = false;
    self->slice_over = false;
    return has_more;
}

static uint64_t advance(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    struct functional_engine *self = (struct functional_engine *)engine;
    if (engine_is_drained(engine))
        return limit_ps;
    uint64_t ctas_left = 0;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next)
        ctas_left += grid->cta_count - grid->record->counters.ctas;
    self->slice_over = false;
    /* Long CTAs are resumed first, so that they do not all become resident; now and then a new one goes first. */
    self->slices++;
    bool resumes_first = self->slices % 4 != 0;
    struct float_mode callers;
    float_mode_enter(&callers);
    for (struct grid *grid = engine->grids; grid; grid = grid->next)
        translate(self, grid);
    if (ctas_left <= 1)
        work(self, 0, resumes_first, SLICE_INSTRUCTIONS);
    else if (run_prelude(self, resumes_first))
        work_as_team(self, resumes_first);
    float_mode_leave(&callers);

    const struct sm_config *sm = &self->hardware->sm;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next) {
        uint64_t spread = ceil_div(grid->record->counters.warp_instructions, sm->count * sm->sub_cores);
        uint64_t cycle = grid->record->start_cycle + MAX(grid->has_moved ? 0 : spread, grid->longest_warp_cycles);
        now_ps = MAX(now_ps, cycle_to_ps(cycle, sm->hertz));
    }
    return now_ps;
}

/* Each slice looks at the list of grids anew, so only a grid's preempted CTAs need taking in. */
static void submit(struct engine *engine, struct grid *grid, uint64_t now_ps)
{
    (void)now_ps;
    rounds_prepare_grid(grid);
    for (struct cta *first = grid_resume_cluster(grid); first; first = grid_resume_cluster(grid)) {
        for (struct cta *cta = first; cta; cta = cta->next_peer)
            rounds_resume_cta(cta);
        suspend((struct functional_engine *)engine, first);
    }
}

static void destroy(struct engine *engine)
{
    struct functional_engine *self = (struct functional_engine *)engine;
    for (unsigned i = 0; self->jit_workers && i < self->threads; i++)
        jit_worker_destroy(self->jit_workers[i]);
    free((void *)self->jit_workers);
    free(self);
}

static bool create_jit_workers(struct functional_engine *self)
{
    self->jit_workers = (struct jit_worker **)calloc(self->threads, sizeof(struct jit_worker *));
    for (unsigned i = 0; self->jit_workers && i < self->threads; i++) {
        self->jit_workers[i] = jit_worker_create();
        if (!self->jit_workers[i])
            return false;
    }
    return self->jit_workers;
}

struct engine *functional_engine_create(const struct hardware *hardware, unsigned threads, enum jit_mode jit_mode,
                                        struct error *error)
{
    if (!jit_choose_mode(&jit_mode, error))
        return NULL;
    error_write(error, "out of memory");
    struct functional_engine *self = aligned_alloc(_Alignof(struct functional_engine), sizeof *self);
    if (!self)
        return NULL;
    *self = (struct functional_engine){.engine = {.submit = submit,
                                                  .advance = advance,
                                                  .has_room_for = has_room_for,
                                                  .destroy = destroy,
                                                  .grid_state_bytes = sizeof(struct functional_grid)},
                                       .hardware = hardware,
                                       .jit_mode = jit_mode,
                                       .threads = threads ? threads : (unsigned)omp_get_max_threads(),
                                       .lock = ATOMIC_FLAG_INIT};
    if (create_jit_workers(self))
        return &self->engine;
    destroy(&self->engine);
    return NULL;
}
