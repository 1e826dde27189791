/* A guest's checkpoints. Each is a folder cpt.N among the results, with one file: a line that gives the format, and an
 * archive of the guest and the GPU. */
#pragma once

#include "attach/qemu/guest_run.h"

/* Saves a checkpoint, and answers the programs that asked for it. The GPU must have no work. One that cannot be saved
 * is reported to the user; this returns false only if the run cannot go on either. */
bool checkpoint_take(struct guest_run *run, struct error *error);

/* Makes a run's machine, and fills it and the system from the checkpoint of --restore, before QEMU starts. */
bool checkpoint_load(struct guest_run *run, struct error *error);

/* Removes the unfinished checkpoints that killed runs have left in the results folder, which this run must hold. */
void checkpoint_remove_drafts(const char *out);
