/* Which accesses come before which.
 *
 * Barriers and __syncwarp() pass on what their threads know. Between other threads, an access
 * must be fenced, and then published by a strong write of its CTA; and the later thread must have read a strong write
 * that is no older than the access. That allows all that the PTX memory model does, and a little more. */
#include "tools/check/state.h"

static uint32_t threads_of(const struct visit *visit)
{
    return visit->grid->launch->warps_per_cta * WARP_SIZE;
}

/* Once time has run out, all accesses of synchronising threads count as ordered. */
uint32_t next_time(struct checked_grid *grid)
{
    if (grid->now == IN_FLIGHT - 2)
        system_report(grid->checker->device->system,
                      "a launch has synchronised so often that --check may miss its later races");
    return grid->now == IN_FLIGHT - 1 ? grid->now : grid->now++;
}

static uint32_t known_time(const struct visit *visit, unsigned lane, uint32_t thread)
{
    const struct checked_warp *own = visit->own;
    uint32_t warp = thread / WARP_SIZE, known = MAX(own->known_of_all, own->known_of_warps[warp]);
    return warp == visit->warp->index ? MAX(known, own->known_of_lanes[lane][thread % WARP_SIZE]) : known;
}

bool comes_before(const struct visit *visit, unsigned lane, struct stamp earlier)
{
    const struct checked_grid *grid = visit->grid;
    bool is_own_cta = earlier.cta == visit->cta->serial;
    if (is_own_cta && earlier.time <= known_time(visit, lane, stamp_thread(earlier)))
        return true;
    const uint32_t *published = is_own_cta        ? visit->cta->published
                                : grid->published ? grid->published[earlier.cta - grid->first_serial]
                                                  : NULL;
    return published && earlier.time <= MIN(visit->own->acquired[lane], published[stamp_thread(earlier)]);
}

static void raise_all(uint32_t *restrict times, const uint32_t *restrict others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        times[i] = MAX(times[i], others[i]);
}

static uint32_t latest_acquired(const struct checked_warp *warp, uint32_t lanes)
{
    uint32_t latest = 0;
    FOR_EACH_LANE(lane)
        latest = MAX(latest, warp->acquired[lane] & lane_select(lanes, lane));
    return latest;
}

static void acquire(struct checked_warp *warp, uint32_t lanes, uint32_t time)
{
    FOR_EACH_LANE(lane)
        warp->acquired[lane] = MAX(warp->acquired[lane], time & lane_select(lanes, lane));
}

void order_lanes(const struct visit *visit, uint32_t lanes)
{
    struct checked_warp *own = visit->own;
    uint32_t time = next_time(visit->grid), known[WARP_SIZE];
    acquire(own, lanes, latest_acquired(own, lanes));
    if (!(visit->warp->live & ~lanes)) {
        own->known_of_warps[visit->warp->index] = time;
        return;
    }
    FOR_EACH_LANE(lane)
        known[lane] = time & lane_select(lanes, lane);
    FOR_EACH_BIT(lane, lanes)
        raise_all(known, own->known_of_lanes[lane], WARP_SIZE);
    FOR_EACH_BIT(lane, lanes)
        memcpy(own->known_of_lanes[lane], known, sizeof known);
}

/* A fence covers the thread's own accesses, and those that it knows to have come before. */
void order_fence(const struct visit *visit, enum fence_scope scope)
{
    struct checked_cta *cta = visit->cta;
    const struct checked_warp *own = visit->own;
    uint32_t time = next_time(visit->grid), acquired = latest_acquired(own, visit->lanes);
    for (enum fence_scope each = 0; each <= scope; each++) {
        uint32_t *fenced = cta->fenced[each], *own_lanes = fenced + thread_of(visit, 0);
        for (uint32_t thread = 0; thread < threads_of(visit); thread++) {
            uint32_t known = MAX(own->known_of_all, own->known_of_warps[thread / WARP_SIZE]);
            fenced[thread] = MAX(MAX(fenced[thread], known), MIN(cta->published[thread], acquired));
        }
        FOR_EACH_BIT(lane, visit->lanes) {
            raise_all(own_lanes, own->known_of_lanes[lane], WARP_SIZE);
            own_lanes[lane] = time;
        }
        cta->has_fenced[each] = true;
    }
    struct task *task = timeline_find_task(visit->grid->context->shadow->timeline, visit->grid->first_serial);
    if (task && scope == SCOPE_GPU)
        task->has_fenced = true;
}

static uint32_t *published_to_gpu(const struct visit *visit, const struct checked_cta *cta)
{
    struct checked_grid *grid = visit->grid;
    if (!grid->published && !(grid->published = calloc(grid->serials, sizeof *grid->published)))
        return NULL;
    uint32_t **published = &grid->published[cta->serial - grid->first_serial];
    return *published = *published ?: calloc(threads_of(visit), sizeof **published);
}

void order_publish(const struct visit *visit)
{
    struct checked_cta *cta = visit->cta;
    for (enum fence_scope scope = 0; scope < SCOPES && cta->has_fenced[scope]; scope++) {
        uint32_t *published = scope == SCOPE_CTA ? cta->published : published_to_gpu(visit, cta);
        if (published)
            raise_all(published, cta->fenced[scope], threads_of(visit));
        else
            note_no_memory(visit);
        cta->has_fenced[scope] = false;
    }
}

void order_publish_thread(const struct visit *visit, struct checked_cta *cta, uint32_t thread, uint32_t time)
{
    cta->published[thread] = time;
    if (visit->grid->launch->cluster_ctas == 1)
        return;
    uint32_t *published = published_to_gpu(visit, cta);
    if (published)
        published[thread] = time;
    else
        note_no_memory(visit);
}

void order_signal(const struct visit *visit)
{
    struct checked_grid *grid = visit->grid;
    if (!grid->polls_global_memory || visit->op->space == SPACE_SHARED)
        return;
    if (!grid->signal_times)
        grid->signal_times = calloc(grid->serials, sizeof *grid->signal_times);
    if (grid->signal_times)
        grid->signal_times[visit->cta->serial - grid->first_serial] = grid->now;
    else
        note_no_memory(visit);
}

/* A load whose value has been used is over, so it needs no fence. A scan that works in place relies on that. */
bool load_precedes_signal(const struct visit *visit, unsigned lane, struct stamp load)
{
    const struct checked_grid *grid = visit->grid;
    if (!grid->signal_times || !is_of_launch(visit, load) || load.cta == visit->cta->serial)
        return false;
    return load.time <= MIN(visit->own->acquired[lane], grid->signal_times[load.cta - grid->first_serial]);
}

void order_arrive(const struct visit *visit, struct gathering *gathering)
{
    const struct checked_warp *own = visit->own;
    for (unsigned warp = 0; warp < MOST_CTA_WARPS; warp++)
        gathering->known_of_warps[warp] =
            MAX(gathering->known_of_warps[warp], MAX(own->known_of_all, own->known_of_warps[warp]));
    gathering->known_of_warps[visit->warp->index] = next_time(visit->grid);
    gathering->acquired = MAX(gathering->acquired, latest_acquired(own, ALL_LANES));
    gathering->warps |= op_has(visit->op, MOD_arrive) ? 0 : lane_bits[visit->warp->index];
}

/* A barrier for the whole CTA also comes after the threads that have exited. */
void order_depart(const struct visit *visit, const struct gathering *gathering)
{
    uint32_t time = next_time(visit->grid);
    FOR_EACH_BIT(index, gathering->warps) {
        struct checked_warp *warp = &visit->cta->warps[index];
        acquire(warp, ALL_LANES, gathering->acquired);
        if (gathering->is_of_all)
            warp->known_of_all = time;
        else
            raise_all(warp->known_of_warps, gathering->known_of_warps, MOST_CTA_WARPS);
    }
}
