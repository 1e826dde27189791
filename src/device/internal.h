/* The device's own state, shared by the files of this folder. */
#pragma once

#include "device/device.h"
#include "device/memory.h"

#include <pthread.h>
#include <stdio.h>

/* Objects by handle. Handles start at 1 and are never reused, so a stale one finds nothing. */
struct handles {
    void **objects;
    uint32_t count, capacity;
};

/* 0 when out of memory. */
uint32_t handles_add(struct handles *handles, void *object);
void *handles_find(const struct handles *handles, uint32_t handle);
void handles_remove(struct handles *handles, uint32_t handle);
void handles_free(struct handles *handles, void (*destroy)(void *object));

struct loaded_module {
    struct module module;
    uint64_t constant_start, constant_bytes;
    uint32_t *kernel_handles; /* by function index, once compiled */
};

struct loaded_kernel {
    const struct loaded_module *module;
    struct kernel *kernel;
    struct kernel_description *description;
};

/* A point in a stream: all its work up to the `order`-th of the context. */
struct mark {
    uint32_t stream;
    uint64_t order;
};

struct work {
    enum { WORK_KERNEL, WORK_COPY, WORK_FILL, WORK_FREE, WORK_RECORD, WORK_AWAIT, WORK_HOLD } kind;
    bool started;
    uint64_t order;
    uint64_t due_ps; /* when it may start; once started, when its transfer or its launch latency ends */

    struct work *next;
    union {
        struct {
            const struct loaded_kernel *kernel;
            struct launch_command shape;
            struct kernel_record *record;
            uint64_t number;
            struct grid *grid;
        } launch;
        struct copy_command copy;
        uint32_t event;
        struct mark awaited;
        uint64_t address; /* to free */
        struct {
            uint64_t token;
            bool is_released;
        } hold;
    };
    uint32_t payload_bytes;
    _Alignas(16) uint8_t payload[];
};

struct stream {
    uint32_t handle;
    int priority;
    bool is_independent, is_destroyed;
    struct work *first, *last;
    struct stream *next_busy;
};

struct event {
    struct mark mark; /* of its latest record; an order of 0 if there is none */
    uint64_t time_ps;
};

/* A reply that is held back until work is done. */
struct waiter {
    uint32_t slot;
    bool covers_context;
    struct mark mark;
    uint64_t deadline_ps; /* of a poll, else NEVER */
    bool is_alone;
    struct waiter *next;
};

struct output {
    char *text;
    size_t length, taken, capacity;
};

struct context {
    struct device *device;
    struct client *client; /* null once closed */
    uint32_t number;
    uint64_t clock_ps; /* the program's */
    enum status status;
    struct memory memory;
    struct handles modules, kernels, streams, events;
    struct stream default_stream, *busy_streams;
    uint64_t last_order;
    struct waiter *waiters;
    uint64_t limits[LIMIT_COUNT];

    size_t holds_queued;
    uint32_t hold_slot; /* for the reply that announces the next */
    struct work *announced_hold;
    bool is_held; /* a stream had reached one when the device last looked, and none has been released since */

    struct kernel_services services;
    pthread_mutex_t services_lock;
    struct output outputs[2]; /* standard output, standard error */
    bool output_overflowed;
    struct ranges heap;

    struct context *next;
};

enum copy_path { COPY_TO_DEVICE, COPY_TO_HOST, COPY_WITHIN_DEVICE, COPY_PATHS };

struct device {
    struct device_options options;
    struct engine *engine;
    /* A launch waits for the engine to drain, unless the kernels on it turn out to be waiting for that launch. */
    enum { CHANGE_NONE, CHANGE_AWAITED, CHANGE_POSTPONED } change_of_engine;
    struct context *contexts;
    uint32_t contexts_opened;
    struct physical_memory physical;
    struct results results;
    struct device_description description;
    uint64_t launches, kernels_done, grids_running;
    uint64_t copy_path_free_ps[COPY_PATHS];

    struct {
        uint64_t slices, patience;
        double stuck_since_seconds; /* by the host's clock, or 0 */
    } watch;
};

/* One command being executed. A handler fills the reply, or sets `deferred` if it has added a waiter. */
struct request {
    struct context *context;
    const struct command *command;
    struct text payload;
    struct reply reply;
    const void *reply_payload;
    bool deferred;
};

typedef enum status command_handler(struct request *request);

/* device.c */
void device_report(const struct device *device, const char *format, ...) PRINTF_LIKE(2);
void context_answer(struct context *context, uint32_t slot, struct reply reply, const void *payload);
/* The first failure sticks. Queued work is dropped, and running kernels are stopped. */
void context_fail(struct context *context, enum status status);

/* modules.c */
command_handler load_module, find_kernel, find_variable;
void loaded_module_destroy(void *module);
void loaded_kernel_destroy(void *kernel);

/* streams.c */
command_handler create_stream, destroy_stream, create_event, destroy_event, record_event, await_event, event_time,
    wait_for_context, wait_for_stream, wait_for_event;
struct stream *context_stream(struct context *context, uint32_t handle);
/* Adds work, with the request's payload, to the request's stream. */
enum status enqueue(struct request *request, struct work work, struct work **added);
enum status defer_until(struct request *request, struct mark mark);
void event_happen(struct context *context, const struct work *record);
bool mark_is_reached(struct context *context, struct mark mark);
bool may_start(const struct context *context, const struct stream *stream);
/* Returns whether it answered any. */
bool answer_waiters(struct context *context);

/* holds.c */
command_handler queue_hold, await_hold, release_hold;
/* For a hold whose turn has come. Returns whether it is over. */
bool hold_pursue(struct context *context, struct work *work);

/* commands.c: frees an allocation that a client made, if it is of one of the kinds. */
enum status context_free(struct context *context, uint64_t address, uint32_t kinds);

/* transfers.c */
command_handler queue_transfer;
uint64_t transfer_begin(struct context *context, const struct work *work);
void transfer_finish(struct context *context, const struct work *work);

/* launches.c */
command_handler queue_launch, query_occupancy;
/* Gives the work its grid, unless it must wait for room on the GPU. */
void launch_begin(struct context *context, const struct stream *stream, struct work *work);
void launch_finish(struct context *context, struct work *work);
void grid_stop(struct device *device, struct grid *grid);
void grid_destroy(struct grid *grid);

/* services.c */
command_handler take_output, access_limit;
void services_init(struct context *context);
void services_destroy(struct context *context);
bool services_have_output(const struct context *context);

/* deadlock.c */
void deadlock_reset_watch(struct device *device);
void deadlock_watch(struct device *device);
