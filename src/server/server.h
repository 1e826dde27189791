/* Runs a program against a device, serving each process that it starts as a client with a context of its own. */
#pragma once

#include "device/device.h"

#include <signal.h>

struct server_options {
    char *const *arguments;
    const char *library_folder;
    /* Called often while the device is busy. */
    void (*on_progress)(void *listener);
    void (*report)(void *listener, const char *message);
    void *listener;
};

struct server_outcome {
    bool started, used_gpu;
    int exit_status;    /* as a shell would give it */
    int program_signal; /* that killed the program, or 0 */
    int interruption;   /* the signal that stopped Heddle early, or 0 */
};

/* Blocks the signals that ask Heddle to stop, and gives their set. Call before any thread exists. */
sigset_t block_stop_signals(void);

/* Returns when the program and all connected processes have ended, or on a signal to stop. False, with an error, if the
 * program could not be started or the simulation broke down. */
bool server_run(struct device *device, const struct server_options *options, struct server_outcome *outcome,
                struct error *error);
