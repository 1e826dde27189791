/* Runs a Linux guest against a device. */
#pragma once

#include "attach/qemu/guest_log.h"
#include "device/core/system.h"

#define MOST_GUEST_MEMORY_BYTES (1024 * GIB)

enum accelerator { ACCELERATOR_ANY, ACCELERATOR_KVM, ACCELERATOR_TCG };

/* The paths may be null, but for the first two. */
struct fs_options {
    const char *library_folder, *out;
    const char *share, *script, *checkpoint;
    const char *kernel, *kernel_build, *disk;
    uint64_t memory_bytes; /* or 0 for enough */
    enum accelerator accelerator;
    bool has_network;
    /* Called often while the device is busy. The terminal is not free while it is the guest's console. */
    void (*on_progress)(void *listener, bool terminal_is_free);
    /* Called at least ten times a second while the device is idle. */
    void (*on_idle)(void *listener);
    void (*report)(void *listener, const char *message);
    void *listener;
};

struct fs_outcome {
    bool was_refused; /* for something in the options, or in what they name */
    bool started;
    int exit_status;
    int interruption; /* the signal that stopped Heddle early, or 0 */
};

/* The device must be new, and have `keeps_images`. False, with an error, unless the guest ran to its end or was
 * interrupted. */
bool fs_run(struct system *gpu_system, const struct fs_options *options, struct fs_outcome *outcome,
            struct error *error);
