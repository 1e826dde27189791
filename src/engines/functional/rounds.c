#include "engines/functional/rounds.h"

#include "device/engine/observer.h"

void rounds_prepare_grid(struct grid *grid)
{
    grid->launch.engine_cta_bytes = sizeof(struct functional_cta) + jit_cta_bytes(&grid->launch);
}

void rounds_resume_cta(struct cta *cta)
{
    struct functional_cta *own = functional_cta_of(cta);
    own->jit = (struct jit_cta *)(own + 1);
    jit_cta_attach(own->jit, cta);
}

void rounds_start_cta(struct cta *cta, uint64_t index)
{
    if (!functional_cta_of(cta)->jit)
        rounds_resume_cta(cta);
    cta->sm_index = (uint32_t)(index % cta->launch->hardware->sm.count);
    cta_start(cta, index, grid_of(cta)->record->start_cycle);
}

static void show_turn(void *subject, struct warp *warp)
{
    (void)subject;
    warp_run_watched(warp);
}

/* For a grid whose observer picks some warps, and leaves the rest to run at full speed. The subject is the thread's
 * jit_worker. */
static void show_turn_if_picked(void *subject, struct warp *warp)
{
    struct translation *translation = functional_grid_of(grid_of(warp->cta))->translation;
    if (warp_is_picked(warp))
        warp_run_watched(warp);
    else if (translation)
        jit_run_warp(subject, functional_cta_of(warp->cta)->jit, translation, warp);
    else
        warp_run(warp);
}

void rounds_run(struct jit_worker *jit, struct cta *cta, struct round *round, struct followers *followers)
{
    struct grid *grid = grid_of(cta);
    struct translation *translation = functional_grid_of(grid)->translation;
    if (grid_is_observed(grid))
        cta_run_round(cta, round, show_turn, NULL);
    else if (grid->observers && grid->observers->picks_warp)
        cta_run_round(cta, round, show_turn_if_picked, jit);
    else if (translation)
        jit_run_rounds(jit, functional_cta_of(cta)->jit, translation, round, followers);
    else
        cta_run_round(cta, round, interpret_turn, NULL);
}
