/* The GPU as software sees it: contexts that send commands, and the engines that run their kernels. One thread drives
 * it. Executing a command takes no simulated time; only `device_advance` moves the clock. */
#pragma once

#include "device/engine/observer.h"
#include "device/selection.h"
#include "protocol/command.h"

struct device;
struct context;

struct device_options {
    const struct hardware *hardware; /* must outlive the device */
    enum simd_level simd;
    /* The device takes all three. Without a timed one, everything runs functionally. */
    struct engine *functional, *timed;
    struct engine *warming; /* for sampling, a functional one with one thread */
    struct engine *(*create_timed)(const struct device_options *options, struct error *error); /* if a program asks */
    bool reverses_modules;                                                                     /* for that */
    struct selection selection;
    struct observer *observers; /* which must outlive the device */
    bool checks;                /* the functional engine must then have one thread, and be the only one */
    bool keeps_images;          /* of modules, for checkpoints and captures */
    bool warms_caches;          /* with functional launches; the functional engine must then have one thread */
    struct card *card;          /* the host's GPU, for the launches that are not timed; the device takes it */
    bool verifies;              /* each launch runs on the card and on the CPU */
    /* Tells the user of a fault, or of something that was refused. */
    void (*report)(void *listener, const char *message);
    void *listener;
};

/* How a context's replies get back to whoever sent its commands. */
struct client {
    void (*answer)(struct client *client, uint32_t slot, const struct reply *reply, const void *payload);
};

/* Null when out of memory; the engines and the card are then still the caller's. */
struct device *device_create(const struct device_options *options);
void device_destroy(struct device *device);

struct context *device_open_context(struct device *device, struct client *client, struct error *error);

/* Abandons the context's work. It is freed once its kernels have left the engine, and answers nothing more. */
void device_close_context(struct context *context);

/* For a process that has ended. As `device_close_context`, but its queued work runs on unless that seems endless. */
void device_leave_context(struct context *context);

/* The command and its payload may be anything at all. A reply comes at once, or from a later `device_advance`. */
void device_execute(struct context *context, const struct command *command, const void *payload);

enum device_need {
    DEVICE_IDLE,
    DEVICE_HOLDS_WORK,    /* nobody waits for it, and running it now would let the host's speed into the results */
    DEVICE_OWES_PROGRESS, /* the same, but the program may be watching memory for its effects */
    DEVICE_MUST_RUN,
};

enum device_need device_need(const struct device *device);

/* Runs until a wait is answered, or for a slice of the host's time. False if the simulation itself has broken down. */
bool device_advance(struct device *device, struct error *error);

/* The same, for a system whose own clock drives the device: all queued work runs, but not past `limit_ps`. */
bool device_advance_to(struct device *device, uint64_t limit_ps, struct error *error);

/* For a system that runs the engines itself: does all that is due at their time, and returns when more will be. */
uint64_t device_settle(struct device *device);

/* Whether `device_advance_to` has anything to do; and whether that is on the timed engine. */
bool device_has_work(const struct device *device);
bool device_is_timing(const struct device *device);
/* Whether its work has all been done, or has come to a host function. */
bool device_awaits_program(const struct device *device);
uint64_t device_time(const struct device *device);

/* Whether a program has asked for the run to end, and if so with what status. */
bool device_was_told_to_stop(const struct device *device, int *exit_status);

struct device_progress {
    uint64_t kernels_done, cycle;
    const struct grid *running; /* or null */
};

struct device_progress device_progress(const struct device *device);
const struct results *device_results(struct device *device);
/* Null if it has not needed one. */
const struct engine *device_timed_engine(const struct device *device);

struct check_totals {
    uint64_t errors, warnings;
};

/* Zeros unless it `checks`. */
struct check_totals device_check_totals(const struct device *device);

/* Null unless it has one. */
const char *device_card_name(const struct device *device);
bool device_verifies(const struct device *device);

/* The host's view of an address and the rest of its allocation, or null. */
void *context_view(const struct context *context, uint64_t address);
/* For one who has written the context's memory in place. */
void context_note_write(struct context *context, uint64_t address, uint64_t bytes);

/* For a transport: the context's addresses, and a descriptor of the part that its client may map. */
const struct address_space *context_address_space(const struct context *context);
int context_host_visible_fd(const struct context *context);

/* The time of the context's client, which stamps its commands. It never goes back. */
uint64_t context_clock(const struct context *context);
void context_set_clock(struct context *context, uint64_t ps);
