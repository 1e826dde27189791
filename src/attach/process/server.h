/* The way in for `heddle run`: starts a program, and serves each process of it that uses CUDA, with a context of its
 * own. The caller owns the system. */
#pragma once

#include "attach/process/signals.h"
#include "device/core/system.h"

struct server_options {
    char *const *arguments;     /* the program and its arguments, and then null */
    const char *library_folder; /* holds Heddle's CUDA libraries */
    /* Called often while the GPU is busy. */
    void (*on_progress)(void *listener);
    /* Called before the server sleeps. Returns the milliseconds after which to call it again, or -1 for never. */
    int (*on_idle)(void *listener);
    void *listener;
};

/* How a program's run has ended. */
struct server_outcome {
    bool started;         /* the program could be started */
    bool used_gpu;        /* some process tried to connect */
    bool refused_process; /* one could not connect, or was cut off */
    int exit_status;      /* as a shell would give it */
    int program_signal;   /* that killed the program, or 0 */
    int interruption;     /* the signal with which Heddle was asked to stop, or 0 */
};

/* Runs the program. Returns when it and all connected processes have ended, or as signals.h says. False, with an error,
 * if the program could not be started or the simulation broke down. */
bool server_run(struct system *system, const struct server_options *options, struct server_outcome *outcome,
                struct error *error);
