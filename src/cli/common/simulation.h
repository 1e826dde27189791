/* A simulator with what the command puts round it: a results folder that is kept up to date, a progress line, and
 * messages on standard error. `run`, `launch`, `replay` and `fs` each own one. It ends with `simulation_finish`
 * (ending.h), or with `simulation_abandon`. */
#pragma once

#include "attach/library/direct.h"
#include "cli/common/options.h"
#include "cli/common/progress_line.h"
#include "system/saver.h"

#include <signal.h>

struct simulation {
    const struct run_options *options;
    struct hardware hardware;
    struct simulator *simulator;
    struct saver saver;
    bool has_failed_to_save; /* and has told the user so */
    struct progress_line progress;
    sigset_t stop_signals; /* those that ask Heddle to stop; they are blocked */
    int interruption;      /* the one of them that ended `simulation_await`, or 0 */
};

/* Loads the hardware, takes the results folder and assembles the simulator. Returns 0, or an exit status after saying
 * why not. */
int simulation_begin(struct simulation *simulation, const struct run_options *options);

/* Frees a simulation in which nothing has run, and writes no results. */
void simulation_abandon(struct simulation *simulation);

/* Waits for a context's work, and prints what its kernels have printed. Returns an exit status. */
int simulation_await(struct simulation *simulation, struct direct *direct);

/* Shows the progress line, and saves the results when that is due. A way in calls it often while the GPU is busy. */
void simulation_show_progress(void *simulation);

/* Saves the results while the GPU is idle. Returns the milliseconds after which to call it again, or -1 for never. */
int simulation_on_idle(void *simulation);

/* Prints a message for the user, in place of the progress line. */
void simulation_report(void *simulation, const char *message);
