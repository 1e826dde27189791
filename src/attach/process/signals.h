/* The signals that end a run early. Heddle passes each on, and serves a program that handles it until that has ended,
 * as a real GPU would. A program that ignores it, or a second signal, ends the run at once. */
#pragma once

#include "base/util.h"

#include <signal.h>
#include <sys/signalfd.h>

/* Blocks the signals that would otherwise kill Heddle, and gives the set of those that ask it to stop. Call before any
 * thread exists. */
sigset_t block_stop_signals(void);

/* The exit status that a shell gives for a program which a signal has ended. */
static inline int exit_status_of_signal(int signal)
{
    return 128 + signal;
}

/* A process of the run. */
struct process {
    pid_t id;        /* 0 if there is none */
    bool is_awaited; /* it has had the signal to stop, and does not ignore it */
};

/* The signals that a run has had. A zeroed struct has had none. */
struct interruption {
    int stop_signal;       /* the first that asked the run to stop, or 0 */
    int warning_signal;    /* the last of those with which a scheduler warns a job, and which the program may outlive */
    double stop_seconds;   /* the host's time at the stop signal */
    double demand_seconds; /* at the first of the signals that a user sends to end a program, or 0 */
    bool is_repeated;      /* another of those has followed */
};

/* Notes a signal that Heddle has got, and passes it on. The first of the processes is the program that Heddle started,
 * and the others are connected. */
void interruption_receive(struct interruption *interruption, const struct signalfd_siginfo *signal,
                          struct process *processes, size_t count);

/* Whether the run is to end without waiting for these processes any longer. */
bool interruption_ends_run(const struct interruption *interruption, const struct process *processes, size_t count);
