/* Divergence within compiled code. Lanes that part there wait on the context's own small stack, and their scalars stay
 * where they are, which saves most of what divergence costs. They run in the same groups and in the same order as the
 * interpreter's paths (exec/paths.h) would, and become such paths only if the code must return before they have met.
 *
 * Compiled code calls the first three functions. Those that give an address have set the warp's active lanes, and the
 * code jumps there. */
#pragma once

#include "jit/runtime/context.h"

/* Performs a branch that only the context's `exit_lanes` take, or gives up with that branch's exit. */
const void *part_lanes(struct code_context *context, struct warp *warp, const struct exit *branch);

/* Says what runs next, now that the running lanes have come to the context's `next_join`. */
const void *reach_join(struct code_context *context, struct warp *warp);

/* Calls the handler of an operation that may look at the warp's paths, or change them. */
void run_with_paths(struct warp *warp, const struct op *op, uint32_t mask, struct code_context *context);

/* Turns the lanes that wait on the stack into the warp's own paths and joins. */
void unstack_lanes(struct code_context *context, struct warp *warp);

/* Empties the stack, for a warp that is about to run. */
static inline void divergence_begin(struct code_context *context, const struct warp *warp)
{
    context->next_join = warp->stop_at ? (uint32_t)(warp->stop_at - warp->code) : NO_JOIN;
    context->waiting[0].join = context->next_join;
    context->last_waiting = context->waiting;
}

/* The code of a block, for a warp that is at its start. */
static inline const void *entry_for(const struct plan_block *block, const struct warp *warp)
{
    bool is_whole = warp->active == ALL_LANES && !warp->stop_at;
    return atomic_load_explicit(&block->entries[is_whole ? VERSION_WHOLE : VERSION_MASKED], memory_order_acquire);
}
