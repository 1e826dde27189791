#include "gpu/dispatcher.h"

static void on_change(struct sm_environment *environment, unsigned sm, struct grid *grid)
{
    struct dispatcher *dispatcher = CONTAINER_OF(environment, struct dispatcher, environment);
    bitset_add(dispatcher->may_have_room, sm);
    dispatcher->grids_changed |= grid->stopped;
    *environment->grid_is_done |= grid_is_done(grid);
    clocked_wake_at(&dispatcher->clocked, 0);
}

/* The first cycle in which one of the grid's CTAs may start. */
static uint64_t opening_cycle(const struct grid *grid)
{
    return MAX(grid->opening_cycle, grid->record->start_cycle + 1);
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
    for (uint64_t i = 0; i < dispatcher->environment.hardware->sm.count && room < grid->launch.cluster_ctas; i++)
        room += sm_ctas_that_fit(&dispatcher->sms[i], &grid->footprint);
    return room >= grid->launch.cluster_ctas || grid_never_fits(grid);
}

/* A cluster starts all at once, on this SM and the next ones that have room. */
static void place_cluster(struct dispatcher *dispatcher, uint64_t sm, struct cta *first,
                          const struct decoded_grid *code, uint64_t cycle)
{
    uint64_t count = dispatcher->environment.hardware->sm.count;
    for (struct cta *cta = first; cta; cta = cta->next_peer) {
        while (!sm_ctas_that_fit(&dispatcher->sms[sm], &grid_of(cta)->footprint))
            sm = (sm + 1) % count;
        sm_place_cta(&dispatcher->sms[sm], cta, code, cycle);
        bitset_remove(dispatcher->unasked, sm);
        sm = (sm + 1) % count;
    }
}

/* False if it has had to stop the grid. */
static bool start_cluster(struct dispatcher *dispatcher, uint64_t sm, struct grid *grid, uint64_t cycle)
{
    const struct decoded_grid *code = decoded_grid_for(&dispatcher->environment.decoded_grids, grid);
    if (!code) {
        grid->stopped = true;
        grid->fault = FAULT_HOST_MEMORY;
        error_write(&grid->message, "the host has no memory for the kernel's instructions");
        return false;
    }
    struct cta *first = grid_take_cluster(grid);
    if (first)
        place_cluster(dispatcher, sm, first, code, cycle);
    else
        decoded_grid_release(&dispatcher->environment.decoded_grids, grid);
    return first;
}

static bool offer_cta(struct dispatcher *dispatcher, struct sm *sm, uint64_t cycle)
{
    for (struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        if (!grid_has_waiting_ctas(grid) || !sm_ctas_that_fit(sm, &grid->footprint) || opening_cycle(grid) > cycle ||
            (grid->launch.cluster_ctas > 1 && !dispatcher_has_room_for(dispatcher, grid)))
            continue;
        if (!start_cluster(dispatcher, sm->index, grid, cycle))
            on_change(&dispatcher->environment, sm->index, grid);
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

static void review_grids(struct dispatcher *dispatcher, uint64_t cycle)
{
    bool any_stopped = false;
    dispatcher->next_opening_cycle = NEVER;
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        any_stopped |= grid->stopped;
        dispatcher->next_opening_cycle =
            MIN(dispatcher->next_opening_cycle, opening_cycle(grid) > cycle ? opening_cycle(grid) : NEVER);
    }
    dispatcher->grids_changed = false;
    for (uint64_t sm = 0; sm < dispatcher->environment.hardware->sm.count; sm++) {
        bitset_add(dispatcher->may_have_room, sm);
        if (any_stopped)
            sm_review_ctas(&dispatcher->sms[sm]);
    }
}

/* Whether a grid's first CTA is about to start with no other work in the SMs. */
static bool is_lone_start(const struct dispatcher *dispatcher, uint64_t cycle)
{
    const struct grid *starter = NULL;
    if (dispatcher->environment.resident_warps)
        return false;
    for (const struct grid *grid = *dispatcher->grids; grid; grid = grid->next) {
        if (grid->stores_in_flight)
            return false;
        if (!starter && grid_has_waiting_ctas(grid) && opening_cycle(grid) <= cycle)
            starter = grid;
    }
    return starter && !starter->ctas_started;
}

/* All its work touches the SMs, so it is done at the cycle's end, after theirs. */
static void tick(struct clocked *clocked, uint64_t cycle)
{
    (void)cycle;
    clocked_request_commit(clocked);
}

static void commit(struct clocked *clocked, uint64_t cycle)
{
    struct dispatcher *dispatcher = (struct dispatcher *)clocked;
    const struct cta_scheduler *scheduler = dispatcher->environment.policies.cta_scheduler;
    if (dispatcher->grids_changed || cycle >= dispatcher->next_opening_cycle)
        review_grids(dispatcher, cycle);
    clocked_wake_at(clocked, dispatcher->next_opening_cycle);
    if (is_lone_start(dispatcher, cycle)) {
        memset(dispatcher->scheduler_state, 0, scheduler->state_size);
        dispatcher->on_lone_start(dispatcher, cycle);
    }
    uint64_t allowance = dispatcher->environment.hardware->ctas_per_cycle;
    memcpy(dispatcher->unasked, dispatcher->may_have_room, dispatcher->words * sizeof *dispatcher->unasked);
    while (allowance && has_unasked_sms(dispatcher) && has_waiting_ctas(dispatcher)) {
        unsigned sm = scheduler->pick(dispatcher->scheduler_state, dispatcher->unasked,
                                      (unsigned)dispatcher->environment.hardware->sm.count);
        bitset_remove(dispatcher->unasked, sm);
        if (offer_cta(dispatcher, &dispatcher->sms[sm], cycle)) {
            allowance--;
            clocked_wake_at(clocked, cycle + 1);
        } else {
            bitset_remove(dispatcher->may_have_room, sm);
        }
    }
}

void dispatcher_init(struct dispatcher *dispatcher, struct arena *arena, struct sm *sms, struct grid *const *grids,
                     bool *grid_is_done)
{
    dispatcher->clocked = (struct clocked){.kind = "dispatcher", .tick = tick, .commit = commit};
    dispatcher->environment.on_change = on_change;
    dispatcher->sms = sms;
    dispatcher->grids = grids;
    dispatcher->environment.grid_is_done = grid_is_done;
    dispatcher->scheduler_state = arena_array(arena, 1, dispatcher->environment.policies.cta_scheduler->state_size);
    dispatcher->words = bitset_words(dispatcher->environment.hardware->sm.count);
    dispatcher->may_have_room = ARENA_NEW(arena, uint64_t, dispatcher->words);
    dispatcher->unasked = ARENA_NEW(arena, uint64_t, dispatcher->words);
}
