/* Sites. Each access that is compiled inline remembers the bounds of the memory that it last reached: a stretch of
 * mapped pages, or its CTA's shared memory. So its check is one comparison, with no look at the page table. When that
 * fails, the interpreter performs the access, and teaches the site on its way. */
#pragma once

#include "jit/runtime/context.h"

/* Makes all of the plan's sites fail their next check. Pages may be unmapped only before this. */
void sites_clear(struct code_context *context);

/* Teaches the site of a warp's next operation, which has METHOD_ACCESS, or else gives the access another route. Returns
 * whether the site now points into the warp's own CTA. */
bool site_learn(struct code_context *context, const struct warp *warp);

/* Notes that an access has failed its check, and gives it to its handler if it does so too often. `work` counts the
 * warp instructions that the thread has run. */
void site_note_failure(struct code_context *context, uint32_t op, uint64_t work);

/* Gives compiled code the place of some bytes that may be registered, as address_reach does. */
uint8_t *reach_registered(const struct code_context *context, uint64_t address, uint64_t bytes, enum intent intent);
