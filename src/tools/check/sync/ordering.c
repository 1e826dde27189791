#include "tools/check/sync/ordering.h"

#include <stdlib.h>
#include <string.h>

static uint32_t threads_in_cta(const struct checked_step *step)
{
    return step->cta->warp_count * WARP_SIZE;
}

/* Makes each of some times at least as late as its counterpart. */
static void raise_all(uint32_t *restrict times, const uint32_t *restrict others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        times[i] = MAX(times[i], others[i]);
}

/* The time up to which all of a warp's accesses come before those of every lane that has this ordering. */
static uint32_t time_after_warp(const struct warp_ordering *ordering, uint32_t warp)
{
    return MAX(ordering->after_cta, ordering->after_warps[warp]);
}

static uint32_t latest_acquired(const struct warp_ordering *ordering, uint32_t lanes)
{
    uint32_t latest = 0;
    FOR_EACH_LANE(lane)
        latest = MAX(latest, ordering->acquired[lane] & lane_select(lanes, lane));
    return latest;
}

void order_acquire(struct checked_warp *warp, uint32_t lanes, uint32_t time)
{
    uint32_t *acquired = warp->ordering.acquired;
    FOR_EACH_LANE(lane)
        acquired[lane] = MAX(acquired[lane], time & lane_select(lanes, lane));
}

/* Asking */

/* The time up to which barriers and __syncwarp() put the accesses of a thread of the CTA before a lane's. */
static uint32_t time_after_thread(const struct checked_step *step, unsigned lane, uint32_t thread)
{
    const struct warp_ordering *ordering = &step->state->ordering;
    uint32_t time = time_after_warp(ordering, thread / WARP_SIZE);
    if (thread / WARP_SIZE != step->warp->index)
        return time;
    return MAX(time, ordering->after_lanes[lane][thread % WARP_SIZE]);
}

/* By thread, the times up to which a CTA of the launch has published its accesses to the step's CTA; or null. */
static const uint32_t *published_by(const struct checked_step *step, uint32_t serial)
{
    const struct checked_grid *grid = step->grid;
    if (serial == step->cta->serial)
        return step->cta->ordering.published;
    return grid->published ? grid->published[serial - grid->first_serial] : NULL;
}

bool comes_before(const struct checked_step *step, unsigned lane, struct access_record earlier)
{
    uint32_t thread = record_thread(earlier);
    if (earlier.serial == step->cta->serial && earlier.time <= time_after_thread(step, lane, thread))
        return true;
    const uint32_t *published = published_by(step, earlier.serial);
    return published && earlier.time <= MIN(step->state->ordering.acquired[lane], published[thread]);
}

/* Lanes and barriers */

void order_lanes(const struct checked_step *step, uint32_t lanes)
{
    struct warp_ordering *ordering = &step->state->ordering;
    uint32_t time = checked_grid_tick(step->grid);
    order_acquire(step->state, lanes, latest_acquired(ordering, lanes));
    if (!(step->warp->live & ~lanes)) {
        ordering->after_warps[step->warp->index] = time;
        return;
    }
    uint32_t after[WARP_SIZE];
    FOR_EACH_LANE(lane)
        after[lane] = time & lane_select(lanes, lane);
    FOR_EACH_BIT(lane, lanes)
        raise_all(after, ordering->after_lanes[lane], WARP_SIZE);
    FOR_EACH_BIT(lane, lanes)
        memcpy(ordering->after_lanes[lane], after, sizeof after);
}

void order_arrive(const struct checked_step *step, struct checked_barrier *barrier)
{
    const struct warp_ordering *ordering = &step->state->ordering;
    for (unsigned warp = 0; warp < MOST_CTA_WARPS; warp++)
        barrier->after_warps[warp] = MAX(barrier->after_warps[warp], time_after_warp(ordering, warp));
    barrier->after_warps[step->warp->index] = checked_grid_tick(step->grid);
    barrier->acquired = MAX(barrier->acquired, latest_acquired(ordering, ALL_LANES));
    if (!op_has(step->op, MOD_arrive))
        barrier->waiting_warps |= lane_bits[step->warp->index];
}

void order_depart(const struct checked_step *step, const struct checked_barrier *barrier)
{
    uint32_t time = checked_grid_tick(step->grid);
    FOR_EACH_BIT(index, barrier->waiting_warps) {
        struct checked_warp *warp = &step->cta->warps[index];
        order_acquire(warp, ALL_LANES, barrier->acquired);
        /* A barrier for the whole CTA also comes after the threads that have exited. */
        if (barrier->is_for_whole_cta)
            warp->ordering.after_cta = time;
        else
            raise_all(warp->ordering.after_warps, barrier->after_warps, MOST_CTA_WARPS);
    }
}

/* Fences */

/* Raises the times of a CTA's fence, by thread, to cover all that the step's lanes come after. */
static void extend_fence(const struct checked_step *step, uint32_t *fenced, uint32_t time)
{
    const struct warp_ordering *ordering = &step->state->ordering;
    const uint32_t *published = step->cta->ordering.published;
    uint32_t acquired = latest_acquired(ordering, step->lanes);
    for (uint32_t thread = 0; thread < threads_in_cta(step); thread++) {
        uint32_t by_barriers = time_after_warp(ordering, thread / WARP_SIZE);
        uint32_t by_flags = MIN(published[thread], acquired);
        fenced[thread] = MAX(fenced[thread], MAX(by_barriers, by_flags));
    }
    uint32_t *own_lanes = fenced + thread_of(step, 0);
    FOR_EACH_BIT(lane, step->lanes) {
        raise_all(own_lanes, ordering->after_lanes[lane], WARP_SIZE);
        own_lanes[lane] = time;
    }
}

void order_fence(const struct checked_step *step, enum fence_scope scope)
{
    struct cta_ordering *ordering = &step->cta->ordering;
    uint32_t time = checked_grid_tick(step->grid);
    extend_fence(step, ordering->fenced[SCOPE_CTA], time);
    ordering->has_fenced[SCOPE_CTA] = true;
    if (scope == SCOPE_CTA)
        return;
    extend_fence(step, ordering->fenced[SCOPE_GPU], time);
    ordering->has_fenced[SCOPE_GPU] = true;
    struct task *task = task_table_find(step->grid->process->tasks, step->grid->first_serial);
    if (task)
        task->has_fenced = true;
}

enum fence_scope fence_scope_of(const struct checked_step *step)
{
    bool only_cta_sees_it =
        step->info->role == ROLE_ACCESS && step->op->space == SPACE_SHARED && step->grid->launch->cluster_ctas == 1;
    return op_has(step->op, MOD_cta) || only_cta_sees_it ? SCOPE_CTA : SCOPE_GPU;
}

void follow_fence(const struct checked_step *step)
{
    const struct op *op = step->op;
    if (op->opcode == OP_cluster_wait) {
        order_acquire(step->state, step->lanes, checked_grid_tick(step->grid));
        return;
    }
    if (op_has(op, MOD_sys))
        step->grid->work->has_fenced_for_host = true;
    if (!op_has(op, MOD_acquire))
        order_fence(step, fence_scope_of(step));
    if (op->opcode == OP_cluster_arrive)
        order_publish(step);
}

/* Publishing */

/* By thread, the times up to which a CTA has published its accesses to the whole GPU. Null when out of memory, which
 * faults the step. */
static uint32_t *published_to_gpu(const struct checked_step *step, const struct checked_cta *cta)
{
    struct checked_grid *grid = step->grid;
    if (!grid->published)
        grid->published = (uint32_t **)calloc(grid->serial_count, sizeof *grid->published);
    if (!grid->published) {
        step_fail_for_memory(step);
        return NULL;
    }
    uint32_t **published = &grid->published[cta->serial - grid->first_serial];
    if (!*published)
        *published = calloc(cta->warp_count, sizeof(uint32_t[WARP_SIZE]));
    if (*published)
        return *published;
    step_fail_for_memory(step);
    return NULL;
}

void order_publish(const struct checked_step *step)
{
    struct cta_ordering *ordering = &step->cta->ordering;
    if (ordering->has_fenced[SCOPE_CTA])
        raise_all(ordering->published, ordering->fenced[SCOPE_CTA], threads_in_cta(step));
    uint32_t *to_gpu = ordering->has_fenced[SCOPE_GPU] ? published_to_gpu(step, step->cta) : NULL;
    if (to_gpu)
        raise_all(to_gpu, ordering->fenced[SCOPE_GPU], threads_in_cta(step));
    ordering->has_fenced[SCOPE_CTA] = false;
    ordering->has_fenced[SCOPE_GPU] = false;
}

void order_publish_thread(const struct checked_step *step, struct checked_cta *cta, uint32_t thread, uint32_t time)
{
    cta->ordering.published[thread] = time;
    if (step->grid->launch->cluster_ctas == 1)
        return;
    uint32_t *to_gpu = published_to_gpu(step, cta);
    if (to_gpu)
        to_gpu[thread] = time;
}

/* Signals. A load whose value has been used is over, so it needs no fence. A scan that works in place relies on that.
 */

void order_signal(const struct checked_step *step)
{
    struct checked_grid *grid = step->grid;
    if (!grid->kernel.polls_global_memory || step->op->space == SPACE_SHARED)
        return;
    if (!grid->signal_times)
        grid->signal_times = calloc(grid->serial_count, sizeof *grid->signal_times);
    if (grid->signal_times)
        grid->signal_times[step->cta->serial - grid->first_serial] = grid->now;
    else
        step_fail_for_memory(step);
}

bool load_precedes_signal(const struct checked_step *step, unsigned lane, struct access_record load)
{
    const struct checked_grid *grid = step->grid;
    if (!grid->signal_times || !is_of_launch(step, load) || load.serial == step->cta->serial)
        return false;
    return load.time <= MIN(step->state->ordering.acquired[lane], grid->signal_times[load.serial - grid->first_serial]);
}
