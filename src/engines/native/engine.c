/* The native engine. Its one grid has been started on the card, and it only waits for the end. */
#include "base/clocked/clock.h"
#include "base/host/host_clock.h"
#include "device/work/launch.h"
#include "engines/native/native.h"
#include "engines/native/rewrite.h"
#include "engines/native/twin.h"
#include "exec/explain.h"

#include <stdlib.h>
#include <unistd.h>

#define SLICE_SECONDS 0.02
#define EAGER_SECONDS 0.002
/* Nothing stops a kernel on a card. If its program has gone, it gets so long to end by itself. */
#define GRACE_SECONDS 2.0

enum { NAP_MICROSECONDS = 50 };

struct native_engine {
    struct engine engine;
    const struct offload *offload;
    double start_seconds, stop_seconds;
    struct tally tallies[TALLIES];
};

static void submit(struct engine *engine, struct grid *grid, uint64_t now_ps)
{
    (void)now_ps;
    struct native_engine *self = (struct native_engine *)engine;
    self->stop_seconds = host_seconds();
    if (grid->stopped)
        return;
    self->start_seconds = self->stop_seconds;
    grid->ctas_started = grid->cta_count;
    grid->stores_in_flight = 1;
}

static enum fault_kind fault_of(enum status status)
{
    for (enum fault_kind kind = FAULT_ILLEGAL_ADDRESS; kind < FAULT_HOST_MEMORY; kind++)
        if (fault_status(kind) == status)
            return kind;
    return FAULT_TRAP;
}

static void note_fault(struct grid *grid, const struct card *card)
{
    char name[256];
    kernel_display_name(grid->launch.kernel->function->name, name, sizeof name);
    error_write(&grid->message, "kernel %s failed on the host's GPU: %s; --check may find its line", name,
                card->failure.message);
    grid->fault = fault_of(card->status);
    grid->stopped = true;
}

static void read_tallies(struct native_engine *self, struct card *card, struct grid *grid)
{
    size_t count = MIN(grid->cta_count * grid->launch.warps_per_cta, TALLIES);
    if (!CARD_CALL(card, cuMemcpyDtoH, self->tallies, card->scratch, count * sizeof *self->tallies))
        return;
    for (const struct tally *tally = self->tallies; tally < self->tallies + count; tally++) {
        grid->record->counters.warp_instructions += tally->warp_instructions;
        grid->record->counters.thread_instructions += tally->thread_instructions;
        grid->longest_warp_cycles = MAX(grid->longest_warp_cycles, tally->warp_instructions);
    }
}

/* Where anything is timed, the card's speed must not show, so a kernel takes a nominal cycle for each warp. */
static uint64_t duration_ps(const struct native_engine *self, struct card *card, const struct grid *grid)
{
    const struct sm_config *sm = &grid->launch.hardware->sm;
    float milliseconds = 0;
    if (!self->offload->system->is_repeatable &&
        CARD_CALL(card, cuEventElapsedTime, &milliseconds, card->events[0], card->events[1]))
        return (uint64_t)((double)milliseconds * 1e9);
    return cycle_to_ps(ceil_div(grid->cta_count * grid->launch.warps_per_cta, sm->count * sm->sub_cores), sm->hertz);
}

/* Counts a grid that the card has finished, and returns how long it is taken to have run. */
static uint64_t finish(struct native_engine *self, struct card *card, struct grid *grid)
{
    if (self->offload->options.is_for_trials || grid->stopped)
        return 0;
    grid->record->counters.ctas = grid->cta_count;
    if (self->offload->options.counts_instructions)
        read_tallies(self, card, grid);
    uint64_t ps = duration_ps(self, card, grid);
    twin_merge_shown_pages(twin_of(card, &launch_of(&grid->launch)->context->memory));
    return ps;
}

static uint64_t advance(struct engine *engine, uint64_t now_ps, uint64_t limit_ps)
{
    struct native_engine *self = (struct native_engine *)engine;
    struct card *card = self->offload->card;
    struct grid *grid = engine->grids;
    if (!grid)
        return limit_ps;
    double end_seconds = host_seconds() + SLICE_SECONDS;
    while (!CARD_CALL(card, cuEventQuery, card->events[1]) && !card->is_lost) {
        double now = host_seconds();
        if (card->status != STATUS_NOT_READY)
            card_abandon(card, NULL);
        else if (grid->stopped && now > self->stop_seconds + GRACE_SECONDS)
            card_abandon(card, "it still runs a kernel whose program has gone");
        else if (now > end_seconds)
            return now_ps;
        else if (now > self->start_seconds + EAGER_SECONDS)
            usleep(NAP_MICROSECONDS);
    }
    if (card->is_lost && !grid->stopped)
        note_fault(grid, card);
    grid->stores_in_flight = 0;
    return now_ps + finish(self, card, grid);
}

static bool has_room_for(const struct engine *engine, const struct grid *grid)
{
    (void)engine, (void)grid;
    return false;
}

/* Freeing what a running kernel uses would wait for it. */
static void destroy(struct engine *engine)
{
    if (engine->grids)
        card_abandon(((struct native_engine *)engine)->offload->card, "the run is over");
    free(engine);
}

struct engine *native_engine_create(const struct offload *offload)
{
    struct native_engine *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->engine = (struct engine){
        .submit = submit, .advance = advance, .has_room_for = has_room_for, .destroy = destroy, .is_external = true};
    self->offload = offload;
    return &self->engine;
}
