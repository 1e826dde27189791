/* The errors that the device finds by itself: faults, and launches and copies that it refuses. Programs often ignore a
 * refusal, and go on with results that were never computed, so a checked run counts each as an error. */
#pragma once

#include "tools/check/common/process.h"

/* Counts an error of which the device is about to tell the user. Returns true if it has told the user itself. */
bool check_program_error(struct checked_process *process, const struct program_error *error);

/* Reports a launch that the program's CUDA library says has failed, unless the device has given the reason already. */
void check_failed_launch(struct checked_process *process, enum status status);

/* Reports a copy or a fill that the device refuses, since it does not lie within allocations. */
void check_refused_transfer(struct checked_process *process, const struct copy_command *copy, bool has_source);
