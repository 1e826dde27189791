/* A step is one operation of one warp, being checked. Each part of the checker that watches kernels is given the step,
 * and reports its findings through it. */
#pragma once

#include "tools/check/state/grid.h"

struct checked_step {
    struct checked_grid *grid;
    struct checked_cta *cta;
    struct checked_warp *state; /* of `warp` */
    struct warp *warp;
    const struct op *op;
    struct op_info *info; /* of `op` */
    uint32_t lanes;       /* those that perform it */
};

/* The index in its CTA of the thread in one of the step's lanes. */
static inline uint32_t thread_of(const struct checked_step *step, unsigned lane)
{
    return step->warp->index * WARP_SIZE + lane;
}

/* The index of an operation in the step's kernel. */
static inline uint32_t op_index(const struct checked_step *step, const struct op *op)
{
    return (uint32_t)(op - step->warp->code);
}

/* Whether the step's own launch has made an access. */
static inline bool is_of_launch(const struct checked_step *step, struct access_record record)
{
    return record.serial - step->grid->first_serial < step->grid->serial_count;
}

/* Faults the step's CTA, because the host has no memory for the checker. */
void step_fail_for_memory(const struct checked_step *step);

/* The call that a lane is in: the innermost at depth 0, and null beyond the outermost. */
const struct op *enclosing_call(const struct checked_step *step, unsigned lane, unsigned depth);

/* The frame of registers of the function that made a call, given the callee's. */
uint32_t callers_frame(uint32_t frame, const struct op *call);

/* One lane's value of a linkage slot (such as SLOT_RETURN) in any of a warp's frames. */
static inline uint32_t linkage_value(const struct warp *warp, uint32_t frame, unsigned slot, unsigned lane)
{
    return warp->registers[(size_t)(frame + slot) * WARP_SIZE + lane];
}

/* Returns true once for each kind of finding and place in the source, or pair of places if `other` is not null. The
 * caller then reports it. */
bool step_finding_is_new(const struct checked_step *step, enum finding_kind kind, const struct op *op,
                         const struct op *other);

/* Appends the calls that the step is in to a message. */
void step_append_calls(const struct checked_step *step, struct error *text);

/* Reports an error of a thread of the step's CTA. The place of `op` ends the message. */
void step_report(const struct checked_step *step, uint32_t thread, const struct op *op, const char *format, ...)
    PRINTF_LIKE(4);
