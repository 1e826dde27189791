/* What watches a run, and changes nothing in it: a trace, or a plug-in. Any of its functions may be null. */
#pragma once

#include "device/engine/engine.h"

struct clock_domain;

struct observer {
    /* Before a warp performs its next operation. The functional engine must then have one thread. */
    void (*on_step)(struct observer *observer, const struct warp *warp, uint64_t cycle);
    /* These two are for the timed engine: when a CTA comes to an SM or leaves it, and after each edge of one of
     * the clocks. */
    void (*on_cta)(struct observer *observer, const struct cta *cta, bool has_left, uint64_t cycle);
    void (*on_edge)(struct observer *observer, const struct clock_domain *domains, size_t index);
    /* When a launch is over, with its children. */
    void (*on_launch)(struct observer *observer, const struct kernel_record *record, uint64_t number);
    bool wants_only_timed_steps;
    /* Such an observer, if it is first in a grid's list, may still pick some warps of a functional launch. Its
     * `on_step` is then called from any of the engine's threads. */
    bool (*picks_warp)(const struct observer *observer, const struct warp *warp);
    struct observer *next;
};

#define TELL_OBSERVERS(first, event, ...)                              \
    for (struct observer *each_ = (first); each_; each_ = each_->next) \
        if (each_->event)                                              \
    each_->event(each_, __VA_ARGS__)

static inline bool observers_see_steps(const struct observer *observer, bool are_timed)
{
    while (observer && !(observer->on_step && (are_timed || !observer->wants_only_timed_steps)))
        observer = observer->next;
    return observer;
}

/* For the functional engine. */
static inline bool grid_is_observed(const struct grid *grid)
{
    return grid->warmed || observers_see_steps(grid->observers, false);
}

static inline bool warp_is_picked(const struct warp *warp)
{
    const struct observer *first = grid_of(warp->cta)->observers;
    return first && first->picks_warp && first->picks_warp(first, warp);
}

static inline void grid_show_step(const struct warp *warp)
{
    TELL_OBSERVERS(grid_of(warp->cta)->observers, on_step, warp, warp->clock_base + warp->warp_instructions);
}
