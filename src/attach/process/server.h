/* Runs a program against a device, serving each process that it starts as a client with a context of its own. */
#pragma once

#include "attach/process/signals.h"
#include "device/core/context.h"

struct server_options {
    char *const *arguments;
    const char *library_folder;
    /* Called often while the device is busy. */
    void (*on_progress)(void *listener);
    /* Called before the server sleeps. Returns the milliseconds after which to call it again, or -1 for never. */
    int (*on_idle)(void *listener);
    void (*report)(void *listener, const char *message);
    void *listener;
};

struct server_outcome {
    bool started, used_gpu;
    bool refused_process; /* one could not connect, or was cut off */
    int exit_status;      /* as a shell would give it */
    int program_signal;   /* that killed the program, or 0 */
    int interruption;     /* the signal with which Heddle was asked to stop, or 0 */
};

/* Returns when the program and all connected processes have ended, or as signals.h says. False, with an error, if the
 * program could not be started or the simulation broke down. */
bool server_run(struct system *system, const struct server_options *options, struct server_outcome *outcome,
                struct error *error);
