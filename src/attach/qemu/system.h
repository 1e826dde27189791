/* A guest and its device, as the files of this folder share them. */
#pragma once

#include "attach/qemu/fs.h"
#include "attach/qemu/qemu.h"
#include "attach/qemu/share.h"
#include "base/list.h"
#include "device/archive.h"
#include "device/commands/controls.h"
#include "device/run.h"
#include "tools/checkpoint/checkpoint.h"

#include <termios.h>

/* The commands that the guest is waiting on are known by their tags, which are 0 otherwise. */
struct full_system {
    struct system_bus bus;
    const struct fs_options *options;
    struct system *gpu_system;
    struct port *port;
    struct qemu qemu;
    struct share share;
    struct piece_receiver results;
    char disk[PATH_MAX];
    char *script;
    size_t script_bytes;

    uint32_t task; /* an enum guest_task */
    uint32_t order_tag;
    LIST(uint32_t) checkpoint_tags;
    enum { FILES_UNSENT, FILES_BEING_SENT, FILES_SENT } before_checkpoint;
    enum { GUEST_RUNS, GUEST_MUST_FINISH, GUEST_FINISHES, GUEST_HAS_FINISHED } stage;
    int exit_status;
    bool has_lost_output; /* a file or a checkpoint could not be written */
    bool was_told_of_no_share, input_has_ended;
    double order_seconds, next_send_seconds; /* by the host's clock */
    double last_piece_seconds;               /* when the guest last sent a part of a shared file */
    bool was_interrupted, has_started_driver, has_terminal;
    struct termios terminal; /* as it was */
};

/* services.c */
void full_system_report(const struct full_system *system, const char *format, ...) PRINTF_LIKE(2);
void serve_platform(struct system_bus *bus, const struct heddle_command *command, const void *payload);
/* Has the guest end its programs, and send its files. Only the first status counts. */
void system_finish(struct full_system *system, int exit_status);
/* Gives the guest's agent its next order, if one is due. */
void system_give_orders(struct full_system *system);
/* Whether a checkpoint has been asked for, and only the device has yet to drain. */
bool system_awaits_drain(const struct full_system *system);
bool system_wants_input(const struct full_system *system);
/* For a readable standard input. False if the user has typed the key that quits. */
bool system_pass_input(struct full_system *system);
void system_restore_terminal(struct full_system *system);

/* setup.c: gets as far as a running guest. */
bool system_start(struct full_system *system, struct fs_outcome *outcome, struct error *error);
/* Creates the machine, and attaches the device to it. */
bool system_assemble(struct full_system *system, struct machine machine, struct error *error);

/* checkpoint.c */
/* For a drained device. A checkpoint that cannot be saved is reported; false if the run cannot go on either. */
bool checkpoint_take(struct full_system *system, struct error *error);
/* Assembles the system as it was saved. */
bool checkpoint_load(struct full_system *system, struct error *error);
/* Removes what saves that were killed have left in the results folder. */
void checkpoint_remove_drafts(const char *out);
