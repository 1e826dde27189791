/* Compares an access with the last ones to the same word. */
#pragma once

#include "tools/check/state.h"

ALWAYS_INLINE struct stamp stamp_of_step(const struct visit *visit)
{
    uint32_t op = MIN(op_index(visit, visit->op), UINT32_MAX >> OP_SHIFT);
    return (struct stamp){visit->cta->serial, visit->grid->now,
                          op << OP_SHIFT | (uint32_t)visit->traits->is_strong << STRONG_SHIFT | thread_of(visit, 0)};
}

ALWAYS_INLINE struct stamp stamp_for(struct stamp step, unsigned lane, uint32_t bytes)
{
    step.access |= bytes << BYTES_SHIFT | lane;
    return step;
}

/* The usual reasons why an access comes before another, which are quick to test. */
ALWAYS_INLINE bool is_plainly_before(const struct visit *visit, struct stamp earlier, struct stamp own)
{
    if (earlier.cta != own.cta)
        return earlier.cta < visit->grid->first_rival;
    return earlier.time <= visit->own->known_of_all ||
           (stamp_thread(earlier) == stamp_thread(own) && earlier.time != IN_FLIGHT);
}

/* Whether no thread of the launch can race with it any more. */
ALWAYS_INLINE bool is_past_for_all(const struct visit *visit, enum space space, struct stamp earlier)
{
    return earlier.cta < visit->grid->first_rival ||
           (space == SPACE_SHARED && earlier.cta == visit->cta->serial && earlier.time <= visit->own->known_of_all);
}

/* The bytes for which an earlier write may race with accesses that a new one does not race with. */
ALWAYS_INLINE uint32_t bytes_outliving(struct stamp earlier, struct stamp own)
{
    uint32_t covered = stamp_is_strong(own) && !stamp_is_strong(earlier) ? 0 : own.access;
    return (earlier.access & ~covered) >> BYTES_SHIFT & WHOLE_WORD;
}

/* A strong read has seen a strong write of another launch. */
void acquire_from_launch(const struct visit *visit, struct stamp write);

/* For a strong access: what it reads may be a flag that stands for earlier accesses. */
ALWAYS_INLINE void acquire_from(const struct visit *visit, unsigned lane, const struct cell *cell)
{
    struct stamp write = cell->write;
    if (!visit->traits->reads || visit->traits->reads_data || !stamp_is_strong(write) || write.time == IN_FLIGHT)
        return;
    if (is_of_launch(visit, write))
        visit->own->acquired[lane] = MAX(visit->own->acquired[lane], write.time);
    else if (write.cta >= visit->grid->first_rival)
        acquire_from_launch(visit, write);
}

/* Of the many threads that may have read a word, two are enough to catch a writer that is one of them. */
ALWAYS_INLINE struct stamp *place_for_read(const struct visit *visit, struct cell *cell, struct stamp own)
{
    return &cell->reads[!is_plainly_before(visit, cell->reads[0], own)];
}

/* Reports any race, and leaves the stamp. `place` is the word itself. */
void stamp_word(const struct visit *visit, const struct touch *touch, struct cell *cell, struct displaced *displaced,
                const uint32_t *place, struct stamp own);
