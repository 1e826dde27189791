/* What the device asks of an engine, and the grids that it hands over. An engine is never told to run a kernel to its
 * end: it is given grids, and advanced. */
#pragma once

#include "device/engine/occupancy.h"
#include "exec/progress.h"
#include "jit/jit.h"
#include "results/results.h"

#include <stdio.h>

/* One launch, from its start to its end. The device owns it. */
struct grid {
    struct launch launch;
    struct footprint footprint;
    struct kernel_record *record;
    struct kernel_profile *profile; /* only in a timed engine */
    int priority;
    uint64_t cta_count, ctas_started, ctas_resident, stores_in_flight;
    uint64_t opening_cycle;       /* a timed engine starts no CTA before it */
    uint64_t longest_warp_cycles; /* for an engine that has no clock of its own */
    struct cta *all_ctas, *spare_ctas;
    bool retired_a_cta;
    struct translation *translation; /* the functional engine's, as are the next two */
    bool was_translated;
    uint64_t work_done, work_reported; /* in warp instructions, or nearly */
    struct observer *observers;
    struct checked_grid *checked; /* null unless the run is checked */
    struct engine *warmed;        /* if not null, an idle engine whose caches should see this grid's accesses */

    /* A stopped grid starts nothing more, and its engine abandons its resident CTAs. */
    bool stopped;
    enum fault_kind fault;
    struct error message;

    struct grid *next;
};

struct engine {
    /* Takes a grid that has just joined `grids`, or that has been stopped. Null says that a kernel has queued work,
     * so `advance` should return soon. */
    void (*submit)(struct engine *engine, struct grid *grid);
    /* Runs until `limit_ps`, until a grid is done, or for some tens of the host's milliseconds. */
    void (*advance)(struct engine *engine, uint64_t limit_ps);
    /* Whether one of the grid's waiting CTAs could start now. */
    bool (*has_room_for)(const struct engine *engine, const struct grid *grid);
    void (*destroy)(struct engine *engine);
    /* Only for an engine with caches: leaves them as the next operation of another engine's warp would. */
    void (*warm)(void *engine, const struct warp *warp);
    /* The same for a copy or a fill that has just written some memory. Null if they go round the caches. */
    void (*take_copy)(struct engine *engine, const struct address_space *memory, uint64_t address, uint64_t bytes);
    /* Only for an engine with a network: writes what its channels have carried. */
    void (*write_network)(FILE *stream, const void *engine);
    bool is_timed;
    bool has_failed; /* it cannot go on, and nor can the device */
    uint64_t now_ps;
    struct grid *grids; /* the device's list: most urgent first, then oldest first */
};

/* An engine that has drained can be exchanged for another. */
static inline bool engine_is_drained(const struct engine *engine)
{
    return !engine->grids;
}

static inline struct grid *grid_of(const struct cta *cta)
{
    return CONTAINER_OF(cta->launch, struct grid, launch);
}

static inline bool grid_has_waiting_ctas(const struct grid *grid)
{
    return !grid->stopped && grid->ctas_started < grid->cta_count;
}

static inline bool grid_is_done(const struct grid *grid)
{
    return !grid_has_waiting_ctas(grid) && !grid->ctas_resident && !grid->stores_in_flight;
}

/* True when its engine must retire it: it has finished, faulted or deadlocked, or its grid has been stopped. */
static inline bool cta_is_over(const struct cta *cta)
{
    return !cta->running_warps || cta->fault || grid_of(cta)->stopped;
}

/* Whether even the empty GPU is too small for a cluster. An engine then takes one regardless, which fails. */
static inline bool grid_never_fits(const struct grid *grid)
{
    return !footprint_ctas_per_gpu(&grid->launch.hardware->sm, grid->footprint, grid->launch.cluster_ctas);
}

/* The first CTA of the next cluster in x, y, z order. Each of them knows its index, and is not yet started. Null, with
 * the grid stopped, on failure. */
struct cta *grid_take_cluster(struct grid *grid);

/* Stops the grid if the CTA has faulted or deadlocked. */
void grid_check_cta(struct cta *cta);

void cta_count_into(const struct cta *cta, struct counters *counters);
/* Its memory is reused only when all of its cluster has been retired. */
void grid_retire_cta(struct cta *cta);
void grid_free_ctas(struct grid *grid);

/* `threads` is 0 for OpenMP's choice; the next two are for `jit_create`. Null on failure. */
struct engine *functional_engine_create(const struct hardware *hardware, unsigned threads, enum jit_mode jit_mode,
                                        const char *jit_module, struct error *error);
