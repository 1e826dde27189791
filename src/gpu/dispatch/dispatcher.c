#include "gpu/dispatch/dispatcher.h"

#include <string.h>

static unsigned sm_count(const struct dispatcher *dispatcher)
{
    return (unsigned)dispatcher->sms->config->count;
}

/* One of an SM's CTAs has left, or has stopped its grid. */
static void on_cta_over(struct sm_listener *listener, unsigned sm, struct grid *grid)
{
    struct dispatcher *dispatcher = CONTAINER_OF(listener, struct dispatcher, listener);
    bitset_add(dispatcher->may_have_room, sm);
    dispatcher->grids_changed |= grid->stopped;
    *dispatcher->grid_is_done |= grid_is_done(grid);
    clocked_wake_next_cycle(&dispatcher->clocked);
}

/* The first cycle in which one of the grid's CTAs may start. */
static uint64_t opening_cycle(const struct grid *grid)
{
    return MAX(grid->opening_cycle, grid->record->start_cycle + 1);
}

static bool is_open(const struct grid *grid, uint64_t cycle)
{
    return grid_has_waiting_ctas(grid) && opening_cycle(grid) <= cycle;
}

static bool has_waiting_ctas(const struct dispatcher *dispatcher)
{
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next)
        if (grid_has_waiting_ctas(grid))
            return true;
    return false;
}

bool dispatcher_has_room_for(const struct dispatcher *dispatcher, const struct grid *grid)
{
    uint64_t room = 0;
    for (unsigned sm = 0; sm < sm_count(dispatcher) && room < grid->launch.cluster_ctas; sm++)
        room += sm_ctas_that_fit(&dispatcher->sms->all[sm], &grid->footprint);
    return room >= grid->launch.cluster_ctas || grid_never_fits(grid);
}

/* A cluster starts all at once, on this SM and the next ones that have room. */
static void place_cluster(struct dispatcher *dispatcher, unsigned sm, struct cta *first,
                          const struct decoded_grid *code, uint64_t cycle)
{
    struct sm *sms = dispatcher->sms->all;
    for (struct cta *cta = first; cta; cta = cta->next_peer) {
        while (!sm_ctas_that_fit(&sms[sm], &grid_of(cta)->footprint))
            sm = (sm + 1) % sm_count(dispatcher);
        sm_place_cta(&sms[sm], cta, code, cycle);
        bitset_remove(dispatcher->unasked, sm);
        sm = (sm + 1) % sm_count(dispatcher);
    }
}

/* Starts a grid's next cluster. False if it has had to stop the grid. */
static bool start_cluster(struct dispatcher *dispatcher, unsigned sm, struct grid *grid, uint64_t cycle)
{
    account_open(grid, dispatcher->grid_is_done);
    const struct decoded_grid *code = decoded_grid_for(&dispatcher->sms->decoded_grids, grid);
    if (!code) {
        grid->stopped = true;
        grid->fault = FAULT_HOST_MEMORY;
        error_write(&grid->message, "the host has no memory for the kernel's instructions");
        return false;
    }
    struct cta *first = grid_take_cluster(grid);
    if (!first) {
        decoded_grid_release(&dispatcher->sms->decoded_grids, grid);
        return false;
    }
    place_cluster(dispatcher, sm, first, code, cycle);
    return true;
}

static bool can_start_on(const struct dispatcher *dispatcher, unsigned sm, const struct grid *grid, uint64_t cycle)
{
    if (!is_open(grid, cycle) || !sm_ctas_that_fit(&dispatcher->sms->all[sm], &grid->footprint))
        return false;
    return grid->launch.cluster_ctas <= 1 || dispatcher_has_room_for(dispatcher, grid);
}

/* Offers an SM a CTA of each grid in turn. False if none fits. */
static bool offer_cta(struct dispatcher *dispatcher, unsigned sm, uint64_t cycle)
{
    for (struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        if (!can_start_on(dispatcher, sm, grid, cycle))
            continue;
        bool has_started = start_cluster(dispatcher, sm, grid, cycle);
        if (!has_started)
            on_cta_over(&dispatcher->listener, sm, grid);
        return true;
    }
    return false;
}

static bool has_unasked_sms(const struct dispatcher *dispatcher)
{
    for (size_t word = 0; word < dispatcher->words; word++)
        if (dispatcher->unasked[word])
            return true;
    return false;
}

static unsigned resident_ctas(const struct sm_pool *pool, unsigned sm)
{
    return (unsigned)pool->sms[sm].cta_count;
}

/* Offers CTAs to the SMs that the scheduler picks, until as many have started as one cycle allows. */
static void offer_ctas(struct dispatcher *dispatcher, uint64_t cycle)
{
    const struct sm_pool pool = {.candidates = dispatcher->unasked,
                                 .sm_count = sm_count(dispatcher),
                                 .cycle = cycle,
                                 .resident_ctas = resident_ctas,
                                 .sms = dispatcher->sms->all};
    uint64_t starts_left = dispatcher->sms->hardware->ctas_per_cycle;
    memcpy(dispatcher->unasked, dispatcher->may_have_room, dispatcher->words * sizeof *dispatcher->unasked);
    while (starts_left && has_unasked_sms(dispatcher) && has_waiting_ctas(dispatcher)) {
        unsigned sm = dispatcher->scheduler->pick(dispatcher->scheduler_state, &pool);
        INVARIANT(sm < pool.sm_count && bitset_has(dispatcher->unasked, sm));
        bitset_remove(dispatcher->unasked, sm);
        bool has_taken = offer_cta(dispatcher, sm, cycle);
        if (has_taken) {
            starts_left--;
            clocked_wake_next_cycle(&dispatcher->clocked);
        } else {
            bitset_remove(dispatcher->may_have_room, sm);
        }
    }
}

/* After a grid has come, has opened or has been stopped, every SM is worth asking again. */
static void review_grids(struct dispatcher *dispatcher, uint64_t cycle)
{
    bool any_stopped = false;
    dispatcher->next_opening_cycle = NEVER;
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        any_stopped |= grid->stopped;
        if (opening_cycle(grid) > cycle)
            dispatcher->next_opening_cycle = MIN(dispatcher->next_opening_cycle, opening_cycle(grid));
    }
    dispatcher->grids_changed = false;
    for (unsigned sm = 0; sm < sm_count(dispatcher); sm++) {
        bitset_add(dispatcher->may_have_room, sm);
        if (any_stopped)
            sm_review_ctas(&dispatcher->sms->all[sm]);
    }
}

/* Whether a grid's first CTA is about to start with no other work in the SMs. */
static bool is_lone_start(const struct dispatcher *dispatcher, uint64_t cycle)
{
    if (dispatcher->sms->resident_warps)
        return false;
    const struct grid *starter = NULL;
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        if (grid->stores_in_flight)
            return false;
        if (!starter && is_open(grid, cycle))
            starter = grid;
    }
    return starter && !starter->ctas_started;
}

static void tick(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    clocked_request_commit(clocked);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    struct dispatcher *dispatcher = (struct dispatcher *)clocked;
    if (dispatcher->grids_changed || cycle >= dispatcher->next_opening_cycle)
        review_grids(dispatcher, cycle);
    clocked_wake_at(clocked, dispatcher->next_opening_cycle);
    if (is_lone_start(dispatcher, cycle)) {
        memset(dispatcher->scheduler_state, 0, dispatcher->scheduler->state_size);
        dispatcher->on_lone_start(dispatcher, cycle);
    }
    offer_ctas(dispatcher, cycle);
}

void dispatcher_notice_grids(struct dispatcher *dispatcher, uint64_t now_ps)
{
    dispatcher->grids_changed = true;
    clocked_wake_after(&dispatcher->clocked, now_ps);
}

void dispatcher_init(struct dispatcher *dispatcher, struct arena *arena, struct clock_domain *domain)
{
    dispatcher->clocked = (struct clocked){.kind = "dispatcher", .tick = tick, .commit = commit};
    dispatcher->listener.on_cta_over = on_cta_over;
    dispatcher->sms->listener = &dispatcher->listener;
    dispatcher->scheduler_state = arena_array(arena, 1, dispatcher->scheduler->state_size);
    dispatcher->words = bitset_words(sm_count(dispatcher));
    dispatcher->may_have_room = ARENA_NEW(arena, uint64_t, dispatcher->words);
    dispatcher->unasked = ARENA_NEW(arena, uint64_t, dispatcher->words);
    clock_add(domain, arena, &dispatcher->clocked);
}
