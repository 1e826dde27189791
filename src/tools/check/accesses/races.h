/* Compares an access with the latest ones to the same word, and records it there. Two accesses race if they reach the
 * same byte, one of them writes, they are not both strong, and nothing orders them. The quick tests are inline here,
 * since nearly every access of a checked run makes them. */
#pragma once

#include "exec/memory/access.h"
#include "tools/check/accesses/lane_access.h"

/* What the records of all the step's accesses have in common. It is that of lane 0, with no bytes. */
ALWAYS_INLINE struct access_record record_of_step(const struct checked_step *step)
{
    uint32_t op = MIN(op_index(step, step->op), UINT32_MAX >> RECORD_OP_SHIFT);
    uint32_t is_strong = step->info->is_strong;
    return (struct access_record){.serial = step->cta->serial,
                                  .time = step->grid->now,
                                  .packed =
                                      op << RECORD_OP_SHIFT | is_strong << RECORD_STRONG_SHIFT | thread_of(step, 0)};
}

/* Adds a lane and some bytes to such a record. */
ALWAYS_INLINE struct access_record record_with(struct access_record record, unsigned lane, uint32_t bytes)
{
    record.packed |= bytes << RECORD_BYTES_SHIFT | lane;
    return record;
}

/* Whether an access comes before the step's `own` for one of the usual reasons: it is of earlier work, or before a
 * barrier of the whole CTA, or of the same thread. */
ALWAYS_INLINE bool is_plainly_before(const struct checked_step *step, struct access_record earlier,
                                     struct access_record own)
{
    if (earlier.serial != own.serial)
        return earlier.serial < step->grid->first_concurrent;
    return earlier.time <= step->state->ordering.after_cta ||
           (record_thread(earlier) == record_thread(own) && earlier.time != IN_FLIGHT);
}

/* Whether no thread of the launch can race with an access any more. */
ALWAYS_INLINE bool is_before_every_thread(const struct checked_step *step, enum space space,
                                          struct access_record earlier)
{
    if (earlier.serial < step->grid->first_concurrent)
        return true;
    return space == SPACE_SHARED && earlier.serial == step->cta->serial &&
           earlier.time <= step->state->ordering.after_cta;
}

/* The bytes for which an earlier write may race with later accesses that a new write does not race with. */
ALWAYS_INLINE uint32_t bytes_not_superseded(struct access_record earlier, struct access_record own)
{
    uint32_t superseded = record_is_strong(own) && !record_is_strong(earlier) ? 0 : own.packed;
    return (earlier.packed & ~superseded) >> RECORD_BYTES_SHIFT & WHOLE_WORD;
}

/* For a strong read that has seen a strong write of another launch. If that had fenced, the step's launch follows it.
 */
void acquire_from_other_launch(const struct checked_step *step, struct access_record write);

/* For a strong access to a word: the latest write there may be a flag that stands for earlier accesses. */
ALWAYS_INLINE void acquire_from_word(const struct checked_step *step, unsigned lane, const struct word_history *history)
{
    struct access_record write = history->write;
    if (!step->info->reads || step->info->reads_data || !record_is_strong(write) || write.time == IN_FLIGHT)
        return;
    uint32_t *acquired = step->state->ordering.acquired;
    if (is_of_launch(step, write))
        acquired[lane] = MAX(acquired[lane], write.time);
    else if (write.serial >= step->grid->first_concurrent)
        acquire_from_other_launch(step, write);
}

/* Records a read of a word. It replaces the first of the word's two reads only if that one plainly came before. */
ALWAYS_INLINE void record_read(const struct checked_step *step, struct word_history *history, struct access_record own)
{
    history->reads[!is_plainly_before(step, history->reads[0], own)] = own;
}

/* Reports any race of an access with the history of one of its words, and records the access there. `word` counts from
 * the start of the place's shadow. */
void check_word_for_races(const struct checked_step *step, const struct lane_access *access,
                          const struct shadow_place *place, uint32_t word, struct access_record own);

/* After a step that has suspect stores. Each that has changed something is reported, or marks its bytes as raced. */
void settle_suspect_stores(const struct checked_step *step);

/* Whether a lane's store of registers would leave the bytes at `data` as they are. */
bool stores_what_is_there(const struct checked_step *step, unsigned lane, const uint8_t *data);

/* The lanes of a plain store that only put back in global memory what their CTA has read there. */
uint32_t lanes_putting_back(const struct checked_step *step, const struct access *warp_access);
