/* Moves a system's time, and its queued work with it. There are three ways, for three kinds of owner:
 *
 * - With no clock of its own, it calls `system_advance` when `system_need` says so.
 * - With a clock that the GPU must not pass, such as a guest's, it calls `system_advance_to`.
 * - If it ticks the GPU's models itself, it calls `system_settle_at`, and `system_run_slice` for any other engine. */
#pragma once

#include "device/core/system.h"

/* How much a system wants `system_advance`, from the least to the most. */
enum system_need {
    SYSTEM_IDLE,
    SYSTEM_HOLDS_WORK,    /* nobody waits for it, and running it now would let the host's speed into the results */
    SYSTEM_OWES_PROGRESS, /* nobody waits for it, but the program may be watching memory for its effects */
    SYSTEM_MUST_RUN,
};

/* How much a system wants to be advanced now. */
enum system_need system_need(const struct system *system);

/* Runs until a wait is answered, or for a slice of the host's time. False if the simulation itself has broken down. */
bool system_advance(struct system *system, struct error *error);

/* Runs all queued work for a slice of the host's time, but counts no cycle past `limit_ps`. False if the simulation
 * itself has broken down. */
bool system_advance_to(struct system *system, uint64_t limit_ps, struct error *error);

/* Sets the time, and does all that is due then without running an engine. Returns when more will be due, or NEVER. */
uint64_t system_settle_at(struct system *system, uint64_t now_ps);

/* Runs the GPU's engine for one slice, and nothing else. The system's time moves to that slice's end. */
void system_run_slice(struct system *system);

/* Whether advancing a system could do anything. */
bool system_has_work(const struct system *system);

/* Whether a system has work, on an engine that counts cycles. */
bool system_is_counting_cycles(const struct system *system);

/* Whether a system's work has all been done, or has come to a host callback. */
bool system_awaits_program(const struct system *system);

/* Whether every context has its program, and no work or wait. Only such a system can be saved. */
bool system_is_idle(const struct system *system);
