/* The end of a run: its status, its files, its summary and its exit status. */
#pragma once

#include "cli/common/simulation.h"

/* How the program, the guest or the launches of a run have ended. A zeroed struct is a success. */
struct ending {
    int exit_status;      /* as a shell would give it */
    int interruption;     /* the signal with which Heddle was asked to stop, or 0 */
    int program_signal;   /* the signal that killed the program, or 0 */
    bool has_broken_down; /* the simulation itself could not go on */
    bool left_gpu_unused; /* no process connected */
    bool refused_process; /* a process could not connect, or was cut off */
};

/* Writes the results and the summary, and frees the simulation. Returns the run's exit status, which is a failure too
 * if a file could not be written, or if an option found errors or had nothing to work on. */
int simulation_finish(struct simulation *simulation, struct ending ending);
