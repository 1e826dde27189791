/* Runs points as the tasks of Slurm job arrays. The jobs are named after the sweep's folder, so a later process finds
 * them again with nothing stored, however the one that submitted them ended. */
#pragma once

#include "study/sweep/sweep.h"

/* The job script in the sweep's folder, and the start by which it is known to be a sweep's. */
#define SLURM_SCRIPT "slurm.sh"
#define SLURM_SCRIPT_START "#!/bin/sh\n# Runs one point of a sweep."

struct slurm_options {
    unsigned jobs;          /* the most points that run at once, or 0 for no limit */
    unsigned cpus;          /* for each */
    json_t *sbatch_options; /* further words for sbatch */
};

/* Submits the pending points, unless Slurm has them already. Returns when they have ended, or after a signal. A point
 * that fails does not make this fail. */
bool sweep_run_on_slurm(struct sweep *sweep, const struct slurm_options *options, struct error *error);

/* Fails, and says what to do about it, while Slurm has a job of this sweep. */
bool sweep_is_off_slurm(const struct sweep *sweep, struct error *error);
