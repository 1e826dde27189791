/* The checker's state for a launch and for each of its resident CTAs. */
#include "tools/check/state.h"

static uint32_t anchor_count(const struct checked_grid *grid)
{
    const struct kernel_notes *notes = grid->launch->kernel->notes;
    return notes ? notes->numbered_anchors : 0;
}

struct checked_grid *checked_grid_create(struct context *context, const struct launch *launch)
{
    struct ordered_work *work = timeline_first_work(context->shadow->timeline, launch_of(launch)->stream->handle);
    struct checked_grid *grid = work ? calloc(1, sizeof *grid + launch->kernel->ops.count * sizeof *grid->ops) : NULL;
    if (!grid)
        return NULL;
    *grid = (struct checked_grid){.checker = context->device->checker,
                                  .context = context,
                                  .launch = launch,
                                  .work = work,
                                  .first_serial = work->task.first_serial,
                                  .serials = work->task.last_serial - work->task.first_serial + 1,
                                  .first_rival = work->first_rival,
                                  .now = 1};
    grid->pointed_to = calloc(anchor_count(grid) + 1, sizeof *grid->pointed_to);
    if (grid->pointed_to && describe_ops(grid))
        return grid;
    checked_grid_destroy(grid);
    return NULL;
}

static void free_words(struct words words)
{
    free(words.cells);
    free(words.displaced);
    free(words.written);
    free(words.origins);
    free(words.rivals);
}

void checked_grid_destroy(struct checked_grid *grid)
{
    if (!grid)
        return;
    for (struct checked_cta *cta = grid->ctas, *next = NULL; cta; cta = next) {
        next = cta->next;
        for (uint32_t i = 0; i < grid->launch->warps_per_cta; i++) {
            free(cta->warps[i].origins);
            free(cta->warps[i].pointers);
            free(cta->warps[i].accumulators);
            free_words(cta->warps[i].local);
        }
        flights_clear(cta, grid->launch->warps_per_cta);
        free_words(cta->shared);
        free(cta->published);
        free(cta->origins.items);
        free(cta);
    }
    for (uint32_t i = 0; grid->published && i < grid->serials; i++)
        free(grid->published[i]);
    free(grid->published);
    free(grid->signal_times);
    free(grid->pointed_to);
    free(grid->doubts.items);
    free(grid);
}

static struct words allocate_words(size_t bytes, bool is_shared)
{
    size_t count = bytes / WORD_BYTES + 1;
    return (struct words){.cells = is_shared ? calloc(count, sizeof(struct cell)) : NULL,
                          .displaced = is_shared ? calloc(count, sizeof(struct displaced)) : NULL,
                          .written = calloc(count, 1),
                          .origins = calloc(count, sizeof(uint32_t)),
                          .rivals = is_shared ? calloc(count, sizeof(struct stamp)) : NULL};
}

static void clear_words(struct words words, size_t bytes)
{
    if (words.cells)
        memset(words.cells, 0, bytes / WORD_BYTES * sizeof *words.cells);
    memset(words.written, 0, bytes / WORD_BYTES);
    memset(words.origins, 0, bytes / WORD_BYTES * sizeof *words.origins);
}

/* Calls may grow a stack beyond its shadow, and only its bounds are checked there. */
static struct checked_cta *create_cta(struct checked_grid *grid, const struct cta *cta)
{
    enum { MOST_LOCAL_BYTES = 4096 };
    uint32_t warps = grid->launch->warps_per_cta;
    struct checked_cta *checked = calloc(1, sizeof *checked + warps * sizeof *checked->warps);
    if (!checked)
        return NULL;
    *checked = (struct checked_cta){cta, grid->ctas, .shared = allocate_words(cta->shared_limit, true),
                                    .published = calloc((size_t)warps * (1 + SCOPES), sizeof(uint32_t[WARP_SIZE]))};
    grid->ctas = checked;
    bool is_whole = checked->shared.cells && checked->shared.displaced && checked->shared.written &&
                    checked->shared.origins && checked->shared.rivals && checked->published;
    for (enum fence_scope scope = 0; scope < SCOPES && is_whole; scope++)
        checked->fenced[scope] = checked->published + (size_t)(1 + scope) * warps * WARP_SIZE;
    for (struct checked_warp *warp = checked->warps; warp < checked->warps + warps; warp++) {
        const struct kernel *kernel = grid->launch->kernel;
        uint64_t bytes = kernel->has_stack ? kernel->all_frames_bytes : kernel->routines.items[0]->frame_bytes;
        warp->local_bytes = (uint32_t)round_up(MIN(bytes, MOST_LOCAL_BYTES), WORD_BYTES);
        warp->local = allocate_words((size_t)WARP_SIZE * warp->local_bytes, false);
        warp->pointers = calloc(anchor_count(grid) + 1, sizeof *warp->pointers);
        is_whole &= warp->local.written && warp->local.origins && warp->pointers;
    }
    return is_whole ? checked : NULL;
}

static uint32_t serial_of(const struct checked_grid *grid, const struct cta *cta)
{
    return grid->first_serial + (uint32_t)(cta->index_in_grid % grid->serials);
}

/* The times that an earlier CTA left here need no clearing, since all of this one's are later. */
static bool begin_cta(struct checked_grid *grid, struct cta *cta)
{
    struct checked_cta *checked = cta->checked = cta->checked ?: create_cta(grid, cta);
    if (!checked)
        return false;
    next_time(grid);
    checked->serial = serial_of(grid, cta);
    checked->origins.count = 0;
    cta->opened_barriers = 0;
    memset(checked->gatherings, 0, sizeof checked->gatherings);
    memset(checked->has_fenced, 0, sizeof checked->has_fenced);
    clear_words(checked->shared, cta->shared_limit);
    flights_clear(checked, grid->launch->warps_per_cta);
    for (struct checked_warp *warp = checked->warps; warp < checked->warps + grid->launch->warps_per_cta; warp++) {
        memset(warp->acquired, 0, sizeof warp->acquired);
        memset(warp->barrier_branches, 0, sizeof warp->barrier_branches);
        clear_words(warp->local, (size_t)WARP_SIZE * warp->local_bytes);
        warp->has_undefined = false;
        warp->awaited_lanes = 0;
        warp->accumulator_slots = warp->products_awaited = 0;
        warp->awaits_products = false;
    }
    return true;
}

bool prepare_cluster(struct checked_grid *grid, struct cta *cta)
{
    if (cta->checked && cta->checked->serial == serial_of(grid, cta))
        return true;
    for (struct cta *member = cta->cluster[0]; member; member = member->next_peer)
        if (!begin_cta(grid, member))
            return false;
    return true;
}
