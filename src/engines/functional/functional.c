/* The functional engine: each host thread runs one CTA at a time, its warps in turn. A cluster goes as one, and its
 * first CTA stands for it.
 *
 * A CTA that waits for another, or that is still going when the slice ends, is parked. Its thread then starts a new
 * one, as long as the modelled GPU could hold them all, so whatever makes progress there does so here, even on one
 * thread. Time is nominal: a grid takes a cycle for each instruction of its longest warp, or for each instruction of
 * all its warps spread over the GPU's schedulers if that is more. */
#include "engines/functional/functional.h"

#include "base/clocked/clock.h"
#include "base/host/float_mode.h"
#include "device/engine/observer.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { SLICE_INSTRUCTIONS = 1 << 21, TURN_COST = 16, SPIN_COST = 256, SPINS_BEFORE_YIELD = 1024, MOST_FOLLOWERS = 255 };

/* Work that takes about as long as waking the other threads does, or far less if the host is busy. */
enum { PRELUDE_INSTRUCTIONS = 1 << 13, SHORT_SLICE_INSTRUCTIONS = 1 << 17 };

struct functional_engine {
    struct engine engine;
    const struct hardware *hardware;
    struct jit *jit;
    unsigned threads, cores;
    uint64_t slices;
    bool is_in_prelude;
    _Atomic bool slice_over;
    _Alignas(64) atomic_flag lock; /* over the grids and the parked CTAs */
    struct cta *first_parked, *last_parked;
};

/* What the engine keeps for each grid. */
struct functional_grid {
    struct translation *translation;
    bool was_translated;
    uint64_t work_done, work_reported; /* in warp instructions, or nearly */
};

static struct functional_grid *state_of(const struct grid *grid)
{
    return grid->engine_state;
}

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

static void park(struct functional_engine *self, struct cta *cta)
{
    cta->next = NULL;
    *(self->first_parked ? &self->last_parked->next : &self->first_parked) = cta;
    self->last_parked = cta;
}

/* What one host thread holds during a slice. It adds its counts to a grid's only when it takes the lock anyway. */
struct worker {
    struct cta *cta;
    bool took_new;
    uint64_t spent, spent_before_cta, longest_warp_cycles;
    struct counters finished;
};

static void measure_warps(struct worker *worker)
{
    for (struct cta *cta = worker->cta; cta; cta = cta->next_peer)
        for (const struct warp *warp = cta->warps; warp < cta->warps + cta->launch->warps_per_cta; warp++)
            worker->longest_warp_cycles =
                MAX(worker->longest_warp_cycles,
                    warp->clock_base - grid_of(cta)->record->start_cycle + warp->warp_instructions);
}

/* It is over when all its CTAs have finished, or one has come to grief. */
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

static void start(const struct functional_engine *self, struct cta *cta, uint64_t index)
{
    cta->sm_index = (uint32_t)(index % self->hardware->sm.count);
    cta_start(cta, index, grid_of(cta)->record->start_cycle);
}

/* It may be waiting for one of them after all, with plain loads. */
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
    next->followers = cta->followers - 1;
    cta->followers = 0;
    start(self, next, cta->index_in_grid + 1);
    park(self, next);
}

static void put_down(struct functional_engine *self, struct worker *worker)
{
    struct cta *cta = worker->cta;
    struct grid *grid = grid_of(cta);
    grid->longest_warp_cycles = MAX(grid->longest_warp_cycles, worker->longest_warp_cycles);
    counters_add(&grid->record->counters, &worker->finished);
    state_of(grid)->work_done += worker->spent - worker->spent_before_cta;
    worker->spent_before_cta = worker->spent;
    worker->longest_warp_cycles = 0;
    worker->finished = (struct counters){0};
    if (!cluster_is_over(cta)) {
        park(self, cta);
        if (cta->followers)
            release_followers(self, cta);
        return;
    }
    for (struct cta *member = cta; member; member = member->next_peer)
        grid_retire_cta(member);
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
    cta->followers = goes_alone ? 0 : (uint32_t)MIN(fair_share, MOST_FOLLOWERS);
    grid->ctas_started += cta->followers;
    return cta;
}

/* Hands back the thread's CTA, if any, and gets its next, if there is one. New and parked CTAs take turns. */
static void exchange(struct functional_engine *self, struct worker *worker)
{
    /* Another thread may resume the CTA, and its fences would not send this one's writes to registered memory. */
    if (worker->cta && !self->slice_over && !cluster_is_over(worker->cta))
        address_space_send_writes(worker->cta->launch->memory);
    lock(self);
    if (worker->cta)
        put_down(self, worker);
    struct grid *grid = grid_with_room(self);
    worker->took_new = grid && !(worker->took_new && self->first_parked);
    worker->cta = self->slice_over ? NULL : worker->took_new ? take_new(self, grid) : self->first_parked;
    if (worker->cta && !worker->took_new)
        self->first_parked = worker->cta->next;
    unlock(self);
    if (worker->cta && worker->took_new)
        for (struct cta *cta = worker->cta; cta; cta = cta->next_peer)
            start(self, cta, cta->index_in_grid);
}

/* For a grid that has observers. */
static __attribute__((noinline)) void run_watched_warp(struct warp *warp, struct grid *grid)
{
    if (grid_is_observed(grid) || warp_is_picked(warp))
        warp_run_watched(warp);
    else if (state_of(grid)->translation)
        warp_run_translated(warp, state_of(grid)->translation);
    else
        warp_run(warp);
}

/* Gives each running warp a turn, unless `spent` reaches `limit` first. Returns whether all of them only spun. */
static bool run_warps(struct cta *cta, uint64_t *spent, uint64_t limit)
{
    struct grid *grid = grid_of(cta);
    bool is_watched = grid->observers;
    const struct translation *translation = state_of(grid)->translation;
    bool all_spin = true;
    FOR_EACH_BIT(index, cta->running_warps) {
        struct warp *warp = &cta->warps[index];
        uint64_t before = warp->warp_instructions;
        if (is_watched)
            run_watched_warp(warp, grid);
        else if (translation)
            warp_run_translated(warp, translation);
        else
            warp_run(warp);
        *spent += warp->warp_instructions - before + (warp->progress.spinning ? SPIN_COST : TURN_COST);
        all_spin &= warp->progress.spinning;
        if (cta->fault || *spent >= limit)
            break;
    }
    return all_spin;
}

/* Runs a cluster until it is over, all of it spins, or the budget is spent. Returns what it spent. */
static uint64_t run_cluster(const struct functional_engine *self, struct cta *first, uint64_t budget)
{
    /* A round cut short is unfair to the last warps, which does no harm just once. */
    uint64_t spent = 0, limit = self->is_in_prelude ? budget : UINT64_MAX;
    bool all_spin = false;
    while (!cluster_is_over(first) && !all_spin && spent < budget && !self->slice_over) {
        all_spin = true;
        for (struct cta *cta = first; cta; cta = cta->next_peer)
            all_spin &= run_warps(cta, &spent, limit);
    }
    return spent;
}

/* Returns whether it spent all that it may. */
static bool work(struct functional_engine *self, bool resumes_first, uint64_t budget)
{
    struct worker worker = {.took_new = resumes_first};
    for (exchange(self, &worker); worker.cta;) {
        struct cta *cta = worker.cta;
        worker.spent += run_cluster(self, cta, budget - worker.spent);
        measure_warps(&worker);
        bool goes_on = cta->followers && !cta->live_warps && !cta->fault;
        if (goes_on) {
            cta_count_into(cta, &worker.finished);
            cta->followers--;
            start(self, cta, cta->index_in_grid + 1);
        }
        if (worker.spent >= budget)
            self->slice_over = true;
        if (!goes_on || self->slice_over)
            exchange(self, &worker);
    }
    return worker.spent >= budget;
}

/* Tells the JIT what each grid has done, and what the CTAs that it has yet to start should add. */
static void consult_jit(struct functional_engine *self)
{
    for (struct grid *grid = self->engine.grids; grid; grid = grid->next) {
        if (!state_of(grid)->was_translated && !grid_is_observed(grid) && !grid->stopped &&
            !jit_translate(self->jit, &grid->launch, &state_of(grid)->translation, &grid->message)) {
            grid->fault = FAULT_HOST_MEMORY;
            grid->stopped = true;
        }
        state_of(grid)->was_translated = true;
        if (!state_of(grid)->translation || state_of(grid)->work_done == state_of(grid)->work_reported)
            continue;
        uint64_t begun = grid->record->counters.ctas + grid->ctas_resident;
        double expected = (double)state_of(grid)->work_done / (double)MAX(begun, 1) * (double)(grid->cta_count - begun);
        jit_note_work(state_of(grid)->translation, state_of(grid)->work_done - state_of(grid)->work_reported,
                      (uint64_t)MIN(expected, 1e18));
        state_of(grid)->work_reported = state_of(grid)->work_done;
    }
}

/* A core is left to the JIT while it compiles, or it and a thread that others wait for would take turns. The slice is
 * then short, so that the core comes back soon. */
static void work_as_team(struct functional_engine *self, bool resumes_first)
{
    bool lends_core = self->threads > 1 && self->threads >= self->cores && jit_is_busy(self->jit);
#pragma omp parallel num_threads(self->threads - lends_core)
    {
        struct float_mode mode;
        float_mode_enter(&mode);
        work(self, resumes_first, lends_core ? SHORT_SLICE_INSTRUCTIONS : SLICE_INSTRUCTIONS);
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
    bool has_more = work(self, resumes_first, PRELUDE_INSTRUCTIONS);
    self->is_in_prelude = false;
    self->slice_over = false;
    consult_jit(self);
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
    bool resumes_first = ++self->slices % 4 != 0;
    struct float_mode callers;
    float_mode_enter(&callers);
    consult_jit(self);
    if (ctas_left <= 1)
        work(self, resumes_first, SLICE_INSTRUCTIONS);
    else if (run_prelude(self, resumes_first))
        work_as_team(self, resumes_first);
    consult_jit(self);
    float_mode_leave(&callers);

    const struct sm_config *sm = &self->hardware->sm;
    for (const struct grid *grid = engine->grids; grid; grid = grid->next) {
        uint64_t spread = ceil_div(grid->record->counters.warp_instructions, sm->count * sm->sub_cores);
        uint64_t cycle = grid->record->start_cycle + MAX(spread, grid->longest_warp_cycles);
        now_ps = MAX(now_ps, cycle_to_ps(cycle, sm->hertz));
    }
    return now_ps;
}

static void destroy(struct engine *engine)
{
    jit_destroy(((struct functional_engine *)engine)->jit);
    free(engine);
}

struct engine *functional_engine_create(const struct hardware *hardware, unsigned threads, enum jit_mode jit_mode,
                                        const char *jit_module, struct error *error)
{
    struct functional_engine *self = aligned_alloc(_Alignof(struct functional_engine), sizeof *self);
    error_write(error, "out of memory");
    struct jit *jit = self ? jit_create(jit_mode, jit_module, error) : NULL;
    if (!jit) {
        free(self);
        return NULL;
    }
    *self = (struct functional_engine){.engine = {.advance = advance,
                                                  .has_room_for = has_room_for,
                                                  .destroy = destroy,
                                                  .grid_state_bytes = sizeof(struct functional_grid)},
                                       .hardware = hardware,
                                       .jit = jit,
                                       .cores = (unsigned)omp_get_num_procs(),
                                       .threads = threads ? threads : (unsigned)omp_get_max_threads(),
                                       .lock = ATOMIC_FLAG_INIT};
    return &self->engine;
}
