/* What the SMs need to know of a grid's operations, worked out once for all of them. */
#pragma once

#include "base/host/cache_hints.h"
#include "device/engine/observer.h"

enum { SCOREBOARD_SLOTS = 256, DECODED_SOURCES = 3 };

struct decoded_op {
    STARTS_HOST_LINE const struct op *op;
    struct decoded_grid *grid;
    uint64_t *profile_slots;
    uint64_t touched_slots; /* of the first 64 in the frame, by it and by the private operations that follow it */
    uint32_t code_line;
    uint16_t private_run; /* how many operations from here on touch nothing but their warp's registers */
    struct cost cost;
    enum timing_class timing;
    /* Places in the scoreboard. Sources repeat to fill the array, which is quicker to read than to count. */
    uint8_t sources[DECODED_SOURCES], guard, result;
    uint8_t in_count;
    bool has_sources, has_guard, has_result;
    bool is_unusual; /* it has more operands than these, or waits for more than operands */
    bool is_folded, is_folded_into_next, acts_outside_sm;
    bool addresses_shared, may_end_warp, tries_wait;
};

/* It lasts while its grid has CTAs on the SMs. */
struct decoded_grid {
    struct decoded_grid *next;
    const struct grid *grid;
    struct counters *counters;
    struct observer *observers;
    uint64_t first_code_line, last_code_line; /* in the instruction caches */
    struct decoded_op ops[];
};

/* Finds a grid in the list, or adds it. Null when out of memory. */
struct decoded_grid *decoded_grid_for(struct decoded_grid **list, const struct grid *grid);
/* Frees a grid's entry if no CTA needs it. */
void decoded_grid_release(struct decoded_grid **list, const struct grid *grid);
void decoded_grids_free(struct decoded_grid **list);
