/* Which accesses of one launch come before which: its happens-before relation.
 *
 * Barriers and __syncwarp() pass on what their threads come after. Between other threads, an access must be fenced, and
 * then published by a strong write of its CTA; and the later thread must have acquired, by reading it, a strong write
 * that is no older than the access. That allows all that the PTX memory model does, and a little more. */
#pragma once

#include "tools/check/state/step.h"

/* Whether an access of the step's launch comes before what one of the step's lanes does now. */
bool comes_before(const struct checked_step *step, unsigned lane, struct access_record earlier);

/* Orders some lanes of the step's warp after each other's accesses, as __syncwarp() does. */
void order_lanes(const struct checked_step *step, uint32_t lanes);

/* Puts a fence after the accesses of the step's lanes, and after those that they come after. */
void order_fence(const struct checked_step *step, enum fence_scope scope);

/* For a strong write: lets whoever acquires it come after all that the step's CTA has fenced. */
void order_publish(const struct checked_step *step);

/* Lets whoever has acquired `time` come after the accesses that one thread of the cluster has made up to then. */
void order_publish_thread(const struct checked_step *step, struct checked_cta *cta, uint32_t thread, uint32_t time);

/* Makes some lanes of a warp acquire all strong writes up to a time. */
void order_acquire(struct checked_warp *warp, uint32_t lanes, uint32_t time);

/* For a strong write: notes its time, since by it a CTA may tell others that it has loaded its input. */
void order_signal(const struct checked_step *step);

/* Whether another CTA of the launch made a load before a strong write that one of the step's lanes may have seen. */
bool load_precedes_signal(const struct checked_step *step, unsigned lane, struct access_record load);

/* Adds the step's warp, and all that it comes after, to a barrier at which it arrives. */
void order_arrive(const struct checked_step *step, struct checked_barrier *barrier);

/* Puts the warps that have waited at a barrier after all that arrived there, when it opens. */
void order_depart(const struct checked_step *step, const struct checked_barrier *barrier);

/* Follows a step that is a fence, or an arrival or a wait at its cluster's barrier. */
void follow_fence(const struct checked_step *step);

/* The scope of the step's fence, or of the fence that its release implies. */
enum fence_scope fence_scope_of(const struct checked_step *step);
