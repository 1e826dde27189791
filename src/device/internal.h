/* The device's own state, shared by the files of this folder. */
#pragma once

#include "base/list.h"
#include "device/device.h"
#include "device/memory/memory.h"
#include "tools/check/check.h"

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
    uint32_t handle;
    char name[256];
    char *image; /* null once it is built, unless checkpoints need it */
    size_t image_bytes;
    uint64_t constant_start, constant_bytes;
    bool is_unloaded;         /* so only work that was queued before may launch its kernels */
    uint64_t last_order;      /* of that work */
    uint64_t sections[3];     /* the allocations that hold its variables, or zeros */
    uint32_t *kernel_handles; /* by function index, once compiled */
};

struct loaded_kernel {
    struct loaded_module *module;
    struct kernel *kernel;
    struct kernel_description *description;
    struct kernel_profile *profile; /* null until it is timed */
    struct sampled_kernel *sampled; /* the sampler's */
    struct card_program *on_card;   /* null until it is to run there */
};

/* A point in a stream: all its work up to the `order`-th of the context. */
struct mark {
    uint32_t stream;
    uint64_t order;
    uint32_t node_event; /* if not 0, that work is a graph, and the mark is its node that records this event */
};

struct event {
    struct mark mark;    /* of its latest record; an order of 0 if there is none */
    struct work *record; /* which that is, until it is done */
    uint64_t time_ps;
};

struct awaited_event {
    uint32_t handle;
    struct event state;
};

/* A zeroed struct is empty. */
struct stream_list {
    struct stream *first, **end;
};

enum mode { MODE_AS_SELECTED, MODE_FUNCTIONAL, MODE_TIMING };

/* What held when the program queued work. Its children inherit it. */
struct circumstances {
    const struct range_set *ranges;
    bool is_profiled;
    enum mode mode;
};

struct work {
    enum {
        WORK_KERNEL,
        WORK_COPY,
        WORK_FILL,
        WORK_FREE,
        WORK_RECORD,
        WORK_AWAIT,
        WORK_HOLD,
        WORK_GRAPH,
        WORK_NOTHING
    } kind;
    bool started;
    bool is_performed; /* so only its children can be left */
    bool repeats;      /* when they are done */
    uint64_t order;
    uint64_t due_ps; /* when it may start; once started, when its transfer, launch latency or projection ends */
    struct circumstances circumstances;
    struct family *family; /* once it has any use for one */

    struct work *next;
    union {
        struct {
            const struct loaded_kernel *kernel;
            struct launch_command shape;
            struct kernel_record *record;
            uint64_t number;
            bool is_timed, has_ended;
            bool warms;              /* the L2, for the sampler */
            uint64_t capture_number; /* among the program's launches, or 0 if it is not captured */
            struct grid *grid;
        } launch;
        struct copy_command copy;
        struct {
            uint32_t event;
            enum record_part part;
            struct stream_list sleepers; /* children's streams that wait for it */
        } record;
        struct {
            struct graph_command command;
            bool has_holds;
            /* The events that its nodes wait for, as they were at its launch, in the order of their handles. */
            struct awaited_event *awaited;
            size_t awaited_count;
        } graph;
        struct event awaited;
        uint64_t address; /* to free */
        struct {
            uint64_t token[4];
            bool is_released;
        } hold;
    };
    uint32_t payload_bytes;
    _Alignas(16) uint8_t payload[];
};

static inline struct text work_payload(const struct work *work)
{
    return (struct text){(const char *)work->payload, work->payload_bytes};
}

struct stream {
    uint32_t handle;
    int priority;
    bool is_independent, is_destroyed;
    /* Each of a process's CUDA contexts has a default stream, and is named by that stream's handle. */
    uint32_t default_handle;
    struct work *first, *last;
    uint64_t last_graph_order;
    struct stream *next_busy;
    struct stream *heap_children[2]; /* while it is in the backlog */
    struct family *owner;            /* null for the client's own streams */
    uint32_t node;                   /* of the owner's graph */
};

/* The children of the first work in `home` (families.c). */
struct family {
    struct stream *home;
    size_t busy_streams;
    bool is_dormant; /* `home` is off the list of busy streams until they have drained */

    struct stream *tail; /* a kernel's; it is held back until all else is done */
    uint64_t tail_launches;
    void *belongings; /* a search tree */

    const struct loaded_graph *graph;
    size_t *dependencies_left; /* by node */
};

enum belonging_kind {
    OWN_CTA_STREAM,
    OWN_THREAD_STREAM,
    OWN_NAMED_STREAM,
    OWN_EVENT,
    OWN_BUFFER,
    OWN_LAST_ERROR,
    OWN_RECORDED_EVENT, /* a graph's, once one of its nodes has recorded that event */
};

struct belonging {
    enum belonging_kind kind;
    uint64_t key; /* a CTA, a thread, a name or an address */
    struct stream *stream;
    enum status status;
    const struct loaded_kernel *kernel; /* that a buffer is for, if it is known */
    struct launch_command shape;
};

/* A reply that is held back until work is done. */
struct waiter {
    uint32_t slot;
    enum { WAITS_FOR_MARK, WAITS_FOR_CUDA_CONTEXT, WAITS_FOR_ALL } scope; /* a CUDA context is `mark.stream`'s */
    struct mark mark;
    uint64_t deadline_ps; /* of a poll, else NEVER */
    bool is_alone;
    bool orders_nothing;  /* the driver waits for reasons of its own, so --check learns nothing from it */
    double since_seconds; /* by the host's clock, if kernels were stuck when it began; else 0 */
    struct waiter *next;
};

/* A module or an allocation that goes when the work up to the `order`-th is done. */
struct retirement {
    uint64_t order, address;
    struct loaded_module *module;
    struct retirement *next;
};

struct output {
    char *text;
    size_t length, taken, capacity;
};

/* The client's streams that have work, but no place among the busy ones (backlog.c). */
struct backlog {
    struct stream *oldest; /* the root of a heap */
    uint64_t taken_places, added_places;
};

/* How the work of a process, or of a CUDA context, that is ending gets on (exits.c). The times are the host's. */
struct exit_watch {
    bool has_begun;
    bool is_for_one; /* CUDA context, which `default_handle` names */
    bool has_told_user, drops_work;
    uint32_t default_handle;
    uint64_t progress;
    double progress_seconds; /* when `progress` last changed */
    double next_look_seconds;
};

/* A program's polls while its kernels are stuck (deadlock.c). The times are the host's. */
struct vain_polls {
    double last_seconds;
    double engine_seconds; /* the watch's count at that poll */
    double total_seconds;  /* that it has spent polling */
};

/* One process's use of the device. Its CUDA contexts share this, as they share its addresses. */
struct context {
    struct device *device;
    struct client *client; /* null once closed */
    uint32_t number;
    uint64_t clock_ps; /* the program's */
    enum status status;
    struct memory memory;
    struct shadow *shadow;     /* null unless the run is checked */
    unsigned image_capability; /* picks the PTX of its modules */
    bool is_replayed;          /* from a capture, so it has no program */
    struct handles modules, kernels, streams, events, graphs;
    struct stream default_stream;
    struct stream_list busy;
    struct backlog backlog;
    struct exit_watch exit;
    struct vain_polls vain_polls;
    uint64_t functions_loaded; /* in all its modules so far, each with an address of its own */
    struct error load_error;   /* why its latest module was refused, for the reply */
    struct stream_list waiting_children;
    uint64_t pending_launches; /* from kernels */
    bool was_told_of_pending_limit, is_profiled;
    uint64_t last_order;
    struct waiter *waiters;
    struct retirement *first_retirement, *last_retirement;
    uint64_t limits[LIMIT_COUNT];

    size_t holds_queued;
    uint32_t hold_slot; /* for the reply that announces the next */
    struct work *announced_hold;
    bool holds_end;
    bool is_held; /* a stream had reached one when the device last looked, and none has been released since */

    struct kernel_services services;
    struct output outputs[2]; /* standard output, standard error */
    bool output_overflowed;
    struct ranges heap;
    LIST(struct kept_string {
        const char *text;
        uint64_t address;
    }) strings;

    struct context *next;
};

enum copy_path { COPY_TO_DEVICE, COPY_TO_HOST, COPY_WITHIN_DEVICE, COPY_PATHS };

/* Of the one launch that is being verified. */
struct verification {
    const struct work *work; /* or null */
    bool has_failed_on_card;
    LIST(struct stretch) allocations;
};

struct device {
    struct device_options options;
    struct engine *engine;
    /* A launch waits for the engine to drain, unless the kernels on it turn out to be waiting for that launch. */
    enum { CHANGE_NONE, CHANGE_AWAITED, CHANGE_POSTPONED } change_of_engine;
    bool is_stalled; /* all its work waits for a client, so only a command can give it more to do */
    struct context *contexts;
    uint32_t contexts_opened;
    struct physical_memory physical;
    struct memory_listener copy_warming;
    struct results results;
    struct sampler *sampler; /* null unless the run is sampled */
    struct checker *checker; /* likewise */
    struct engine *native;   /* null unless it has a card */
    struct verification verification;
    struct capture *capture;
    struct handles range_sets; /* which the results own */
    enum mode mode;
    bool was_told_to_stop;
    bool was_told_of_other_code; /* that a module runs other code than a card would */
    int exit_status;
    struct device_description description;
    pthread_mutex_t services_lock; /* kernels reach the device from several threads */
    uint64_t launches, host_launches, kernels_done, grids_running, grids_ended;
    uint64_t copy_path_free_ps[COPY_PATHS];

    struct {
        uint64_t slices, patience;
        double stuck_since_seconds; /* by the host's clock, or 0 */
        bool polls_only_device;     /* so the program cannot release its stuck kernels without a command */
        bool is_frozen;             /* that has just been proved, so running the kernels would change nothing */
        bool has_warned;
        double engine_seconds; /* of the host's, spent on running stuck kernels */
    } watch;
};

/* One command being executed. A handler fills the reply, or sets `deferred` if it has added a waiter. */
struct request {
    struct context *context;
    const struct command *command;
    struct text payload;
    struct stream *stream; /* null if the command names none that it may use */
    uint64_t time_ps;
    struct reply reply;
    const void *reply_payload;
    bool deferred;
};

typedef enum status command_handler(struct request *request);

/* device.c */
/* Brings an idle engine to a later time. */
void engine_catch_up(struct engine *engine, uint64_t ps);
void device_report(const struct device *device, const char *format, ...) PRINTF_LIKE(2);
void context_answer(struct context *context, uint32_t slot, struct reply reply, const void *payload);
/* The first failure sticks. Queued work is dropped, and running kernels are stopped. */
void context_fail(struct context *context, enum status status);

/* commands.c */
enum { ORDERED_MEMORY = MEMORY_DEVICE | MEMORY_PINNED | MEMORY_MANAGED }; /* what a stream can free */
struct device_description describe_hardware(const struct hardware *hardware);
/* Frees an allocation that a client made, if it is of one of the kinds. */
enum status context_free(struct context *context, uint64_t address, uint32_t kinds);
/* Executes a command for a kernel or a graph. It must be one that only puts work in a stream. */
enum status queue_in_stream(struct context *context, struct stream *stream, struct command command, struct text payload,
                            uint64_t time_ps);

/* controls.c */
command_handler name_ranges, control;
/* For a request that has its stream. */
struct circumstances circumstances_of(const struct request *request);
/* Counts a launch of the program's, or of a graph's, and decides. */
bool launch_is_timed(struct device *device, const struct kernel_record *record, struct circumstances circumstances);

/* modules.c */
command_handler load_module, next_kernel, find_kernel, find_variable;
/* From its name and its image. A restored one has its sections already, and their contents. */
enum status module_build(struct context *context, struct loaded_module *loaded, bool is_restored, struct error *error);
/* Compiles it on first use. */
enum status module_kernel(struct context *context, struct loaded_module *module, const struct function *function,
                          const struct loaded_kernel **kernel);
/* With its memory and its kernels. */
void module_discard(struct context *context, struct loaded_module *loaded);
void loaded_module_destroy(void *module);
void loaded_kernel_destroy(void *kernel);

/* streams.c */
command_handler create_stream, destroy_stream, create_event, destroy_event, record_event, await_event, event_time,
    wait_for_context, wait_for_stream, wait_for_event;
void stream_list_add(struct stream_list *list, struct stream *stream);
struct stream *stream_list_remove(struct stream_list *list, struct stream **link);
struct stream *context_stream(struct context *context, uint32_t handle);
/* Null, or 0, when out of memory. */
struct stream *stream_create(struct context *context, int priority, bool is_independent);
uint32_t event_create(struct context *context);
/* It is freed once it has no work. */
void stream_destroy(struct context *context, struct stream *stream);
void event_destroy(struct context *context, uint32_t handle);
/* Adds work, with the request's payload, to the request's stream. Its order is then the context's last. */
enum status enqueue(struct request *request, struct work work);
enum status defer_until(struct request *request, struct mark mark);
/* For a stream whose first work is a record. */
void event_happen(struct context *context, const struct stream *stream);
bool mark_is_reached(struct context *context, struct mark mark);
/* Whether its first work waits for another stream. */
bool stream_is_blocked(struct context *context, const struct stream *stream);
/* Whether another kernel may run beside the one that is about to start, to judge by the work that is queued. */
bool kernel_may_have_company(struct context *context, const struct stream *stream);
/* Returns whether it answered any. */
bool answer_waiters(struct context *context);

bool context_has_work_up_to(const struct context *context, uint64_t order);
/* The record that an awaiting work is still to wait for. Null if there is none, or if it is a graph's node. */
struct work *awaited_record(struct context *context, const struct work *awaiting);

/* backlog.c */
/* Takes one of the client's streams that has just been given work. */
void backlog_add(struct context *context, struct stream *stream);
/* Makes waiting streams busy while there are places. Returns whether it admitted any. */
bool backlog_admit(struct context *context);
/* For one of the client's streams that has left the busy list. If it still has work, it waits here. */
void backlog_give_up_place(struct context *context, struct stream *stream);
bool backlog_has_work_up_to(const struct context *context, uint64_t order);
/* Adds places, since what has them may be waiting for the backlog after all. Returns whether it admitted any stream. */
bool backlog_widen(struct device *device);

/* exits.c */
/* Says that the CUDA context with that default stream or, given null, the whole process will queue nothing more. */
void exit_begin(struct context *context, const struct stream *default_stream);
/* Says that the work of a CUDA context is over. */
void exit_end_for_one(struct context *context, uint32_t default_handle);
/* Whether a stream belongs to what is ending. */
bool exit_covers(const struct context *context, const struct stream *stream);
/* Whether an exiting process waits for one of its host functions, which may never return. */
bool exit_awaits_host_function(const struct context *context);
/* Called whenever the device is advanced. Drops the work of an exiting process if it seems endless. */
void exit_watch(struct context *context);
/* Gives up the work of what is ending, and tells the user. */
void exit_drop_work(struct context *context);

/* Whether a stream's work is thrown away instead of done. */
static inline bool stream_is_dropped(const struct context *context, const struct stream *stream)
{
    return context->status != STATUS_OK || (context->exit.drops_work && exit_covers(context, stream));
}

/* retirements.c */
command_handler retire_memory, unload_module;
void pursue_retirements(struct context *context, bool is_final);

/* work.c */
/* Does all that the context's streams can do now, and lowers `next_ps` to when they can do more. Returns whether
 * anything changed. */
bool pursue_streams(struct context *context, uint64_t *next_ps);
/* For a context whose engines are gone. */
void abandon_work(struct context *context);

/* families.c; the first two give null when out of memory. */
struct family *family_of(struct stream *home);
struct stream *family_add_stream(struct context *context, struct family *family);
/* The client's own stream, from whose work this one descends. */
const struct stream *stream_root(const struct stream *stream);
void family_note_busy(struct context *context, struct stream *stream);
void family_note_drained(struct context *context, struct stream *stream);
bool family_is_over(struct context *context, struct family *family);
/* Returns whether it admitted any. */
bool admit_children(struct context *context);
void family_destroy(struct context *context, struct family *family);

/* belongings.c */
struct belonging *belonging_find(const struct family *family, enum belonging_kind kind, uint64_t key);
/* Adds it if it is not there. Null when out of memory. */
struct belonging *belonging_need(struct family *family, enum belonging_kind kind, uint64_t key);
void belonging_release(struct context *context, struct family *family, struct belonging *belonging);
void belongings_release(struct context *context, struct family *family);

/* device_runtime.c */
uint64_t device_runtime_call(struct context *context, const struct runtime_call *call);

/* graphs.c */
command_handler load_graph, unload_graph, queue_graph;
/* Null on failure. An unloaded one lasts as long as later graphs need it. */
struct loaded_graph *graph_build(struct context *context, struct text image, bool is_unloaded, struct error *error);
struct text graph_image(const struct loaded_graph *graph, bool *is_unloaded);
void graph_begin(struct context *context, struct stream *stream);
void graph_note_node_done(struct context *context, struct family *family, uint32_t node);
/* An event as it was when the program launched the graph of which `stream` runs a node; or null. */
const struct event *graph_awaited_event(const struct stream *stream, uint32_t handle);
void graph_forget_launch(struct context *context, const struct work *work);
void loaded_graph_destroy(void *graph);

/* holds.c */
command_handler queue_hold, await_hold, release_hold, end_holds;
/* For a hold whose turn has come. Returns whether it is over. */
bool hold_pursue(struct context *context, const struct stream *stream);
void holds_note_one_less(struct context *context);

/* transfers.c */
command_handler queue_transfer;
uint64_t transfer_begin(struct context *context, const struct work *work);
void transfer_finish(struct context *context, const struct work *work);

/* launches.c */
command_handler queue_launch, query_occupancy;
struct footprint launch_footprint(const struct device *device, const struct loaded_kernel *kernel,
                                  const struct launch_command *shape);
/* Gives the stream's first work its grid, unless it must wait for room on the GPU. */
void launch_begin(struct context *context, struct stream *stream);
struct stream *stream_of_launch(const struct launch *launch);
/* The first when its grid is done, and the second when its children are too. The first returns whether it has yet to
 * run on the CPU. */
bool launch_finish(struct context *context, struct work *work);
void launch_conclude(struct context *context, struct stream *stream);
enum status fault_status(enum fault_kind kind);
void grid_stop(struct device *device, struct grid *grid);
void grid_destroy(struct grid *grid);

/* sampling.c; null, or false, when out of memory */
struct sampler *sampler_create(void);
void sampler_destroy(struct sampler *sampler);
/* For the stream's first work, a launch that would be timed: the first before it starts, and the second once it is
 * complete. */
bool sampling_choose(struct context *context, struct stream *stream);
bool sampling_learn(struct context *context, struct stream *stream);
/* For a grid that is done. Returns when it is projected to end, or 0 if it was timed. */
uint64_t sampling_measure(const struct grid *grid);

/* capture.c */
/* Gives the launch's `capture_number`. */
uint64_t capture_choose(struct device *device, const struct kernel_record *record, struct circumstances circumstances);
void capture_begin(struct context *context, const struct work *work);
void capture_conclude(struct context *context, const struct work *work);

/* context_archive.c. An archiver saves the object that it is given; given null it loads one, or gives null. */
struct archive;
typedef void *object_archiver(struct archive *archive, struct context *context, void *object);
void archive_handles(struct archive *archive, struct context *context, struct handles *handles,
                     object_archiver *archive_object);
/* Its memory, its services and its modules. */
void archive_what_kernels_see(struct archive *archive, struct context *context);

/* services.c */
command_handler take_output, access_limit;
void services_init(struct context *context);
void services_destroy(struct context *context);
bool services_have_output(const struct context *context);
/* Shows the user what kernels printed for a process that has gone without it. */
void services_report_output(struct context *context);
bool heap_create(struct context *context, const struct range *whole);
/* These three are for callers that hold the services' lock. An address is 0 when there is no room. */
uint64_t heap_allocate(struct context *context, uint64_t bytes);
bool heap_release(struct context *context, uint64_t address);
/* A copy in device memory of a string that lasts. */
uint64_t context_string(struct context *context, const char *text);

/* deadlock.c */
/* For anything that may have released a stuck kernel. */
void deadlock_reset_watch(struct device *device);
/* For a program that begins to wait for its work. */
void deadlock_note_wait(struct device *device);
/* For a program that is told that its work is not ready. */
void deadlock_note_vain_poll(struct context *context);
/* Runs the engine for a slice, in the knowledge of whether its kernels are stuck. */
void deadlock_advance_engine(struct device *device, uint64_t limit_ps);
/* Called after each slice in which only kernels could move. */
void deadlock_watch(struct device *device);
