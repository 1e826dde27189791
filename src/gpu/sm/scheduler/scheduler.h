/* Warp schedulers pick the warp that a sub-core issues in each cycle (sm.scheduler). */
#pragma once

#include "config/hardware.h"
#include "results/statistics.h"

/* What a scheduler returns to issue nothing. It is then asked again in the next cycle. */
enum { NO_WARP = 64 };

/* What a scheduler can learn of the warp in one slot. */
struct warp_view {
    bool is_present; /* false for an empty slot; the rest is then zero */
    uint64_t launch; /* its kernel's, counted from 1 */
    uint64_t cta;    /* its CTA's index in that grid */
    uint16_t id;     /* its slot in the SM, as in the origin of its memory accesses */
    bool is_running; /* false at a barrier, and once it has ended; the rest is then zero */
    bool waits_for_memory;
    bool is_at_memory_instruction;
    uint32_t pc;         /* of its next instruction */
    enum slot_use stall; /* the latest reason for which that had to wait */
};

/* The warps of one sub-core, by their slot in it. */
struct warp_pool {
    uint64_t ready;       /* a mask of those that can issue in this cycle; never empty */
    const uint64_t *ages; /* lower for a warp that came to the SM earlier */
    uint64_t cycle;
    /* Describes the warp in a slot, from 0 to 63, whether it is ready or not. */
    struct warp_view (*view)(const struct warp_pool *pool, unsigned slot);
    const struct sub_core *sub_core; /* for `view` */
    const struct warp_scheduler *scheduler;
};

struct warp_scheduler {
    const char *name;
    size_t state_size; /* each sub-core has this much, zeroed when a new kernel finds its SM empty */
    /* Gives the slot of a ready warp, or NO_WARP. It is called in each cycle in which some warp is ready. */
    unsigned (*pick)(void *state, const struct warp_pool *pool);
    struct plugin *plugin; /* null for Heddle's own */
};

/* The choices, from list.c. */
extern const struct warp_scheduler *const warp_schedulers[];

/* Finds the scheduler that sm.scheduler names, among the plug-ins first. False, with an error, if there is none. */
bool warp_scheduler_find(const struct hardware *hardware, struct warp_scheduler *found, struct error *error);

/* Whether the warp in a slot can issue in this cycle. */
static inline bool warp_is_ready(const struct warp_pool *pool, unsigned slot)
{
    return slot < NO_WARP && pool->ready >> slot & 1;
}

/* The slot of the ready warp that came to the SM first. */
static inline unsigned oldest_ready_warp(const struct warp_pool *pool)
{
    uint64_t oldest = NEVER; /* an age, and below it the slot */
    FOR_EACH_BIT(slot, pool->ready) {
        uint64_t own = pool->ages[slot] * 64 + slot;
        oldest = MIN(oldest, own);
    }
    return oldest % 64;
}
