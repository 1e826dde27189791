/* Finds kernels that spin for ever. The executor proves that no resident warp can get any further by itself
 * (exec/progress.h). This module decides whether a program could still come to their help, and if none can, ends them.
 * `system_note_activity` makes it start again. */
#pragma once

#include "device/core/context.h"

/* Gives a new system this module's state. Returns false when out of memory. */
bool deadlock_watch_create(struct system *system);

/* Frees that state, with its system. */
void deadlock_watch_destroy(struct system *system);

/* Gives a new context its record of failed queries. Returns false when out of memory. */
bool poll_history_create(struct context *context);

/* Frees that record, with its context. */
void poll_history_destroy(struct context *context);

/* Advances the running engine by a slice, and the system's time with it. It spares kernels that are proved to be stuck,
 * and keeps the host's time that they take from counting against the program. */
void deadlock_advance_engine(struct system *system, uint64_t limit_ps);

/* Judges the running kernels, and acts if they are stuck. Call it after each slice in which only kernels could move. */
void deadlock_check(struct system *system);

/* Whether `deadlock_check` has been called since anything last happened. */
bool deadlock_is_watching(struct system *system);

/* Whether the running kernels have been found stuck, and their program is being given time to release them. */
bool deadlock_is_suspected(struct system *system);

/* Starts that time again. */
void deadlock_restart_grace(struct system *system);

/* Says that a program begins to wait for its work. It may just have written what a kernel is polling. */
void deadlock_note_wait(struct system *system);

/* Says that a program is being told that its work is not ready. One that only ever asks again is no help to a kernel.
 */
void deadlock_note_failed_query(struct context *context);
