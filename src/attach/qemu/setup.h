/* From the options of `heddle fs run` to a guest that is running. */
#pragma once

#include "attach/qemu/guest_run.h"

/* Checks and opens what the options name, makes the machine, and boots or restores the guest. On failure the outcome
 * says whether the options were at fault, or a signal came. */
bool guest_start(struct guest_run *run, struct fs_outcome *outcome, struct error *error);
