/* Heddle's libcuda: a thin client of the device, on which the runtime stands too. What its files share is here. */
#pragma once

#include "base/list.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver_api.h"

#define ENTERED(body) (need_context() ?: (body))

/* objects.c. A handle is a number in a table, not an address, so that a stale or wild one is an error and not a crash.
 */
enum object_kind {
    OBJECT_NONE,
    /* These outlast a reset of the device. */
    OBJECT_CONTEXT,
    OBJECT_LIBRARY,
    OBJECT_KERNEL,
    OBJECT_LINKER,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_USER,
    /* These do not. */
    OBJECT_MODULE,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_ARRAY,
    OBJECT_MIPMAP,
    OBJECT_TEXTURE,
    OBJECT_POOL,
    OBJECT_BACKING,
    OBJECT_EXECUTABLE,
    OBJECT_CONDITION,
    OBJECT_GRAPH_MEMORY,
};

/* Keeps a copy of the object, and gives that and its handle. Null when out of memory. */
void *object_create(void **handle, enum object_kind kind, const void *contents, size_t bytes);
/* Null if the handle is not one of that kind. */
void *object_find(const void *handle, enum object_kind kind);
void object_destroy(const void *handle);
/* The id of the context in which an object was made, or 0 if there is no such object. */
uint64_t object_context(const void *handle);
/* How many objects have ever been made. */
size_t objects_count(void);
/* Visits a context's objects, but for the `first` that the process made. The visitor may destroy any. */
void objects_visit(uint64_t context, size_t first, void (*visit)(void *handle, enum object_kind kind));

/* One lock covers the objects that refer to each other: modules, captures, graphs and pools. It is recursive, and is
 * not held while waiting for work. */
void driver_lock(void);
enum status driver_unlock(enum status status);
#define LOCKED(body) (driver_lock(), driver_unlock(body))

/* contexts.c */
/* The primary context's handle is not in the table, so that it is there from the start. */
#define PRIMARY_CONTEXT ((void *)0x48430000)

enum status need_driver(void);
/* Also connects, and gives the error of a kernel that has failed. */
enum status need_context(void);
void *current_context(void);
/* Waits for the work of all the process's contexts. */
enum status wait_for_context(void);
/* The share of the L1, in percent or -1, that each CUfunc_cache value asks for, and that the context's setting does. */
enum { CACHE_PREFERENCES = 4 };
extern const int carve_out_of_preference[CACHE_PREFERENCES];
int default_carve_out(void);
/* For a hint that can change only timing, and that the models do not follow. `*was_said` keeps it to one message. */
enum status note_unmodelled(const char *what, _Atomic bool *was_said);

/* device.c */
enum status check_device(int device);

/* modules.c */
/* A module or a kernel as one context has it on the device. */
struct context_copy {
    uint64_t context; /* its id */
    uint32_t on_device;
    enum status status; /* of loading it */
};

typedef LIST(struct context_copy) context_copy_list;

struct function {
    void *handle;
    struct module *module;
    char *name;
    context_copy_list copies;
    /* The rest holds once it has been compiled. */
    struct kernel_description *description;
    struct kernel_attributes attributes;
};

/* A CUfunction or a CUkernel, compiled. */
enum status function_find(const void *handle, struct function **function);
/* The same, with the device's handle for the copy that the caller's context runs. */
enum status function_find_on_device(const void *handle, struct function **function, uint32_t *on_device);
/* Fails for a kernel of a module that another context loaded. */
enum status function_check_context(const void *handle);

/* images.c */
struct image {
    char *bytes; /* the caller frees them */
    size_t size;
};

/* Copies whatever a module can be loaded from: PTX, a cubin, a fat binary or nvcc's wrapper, or what the linker made.
 */
enum status image_copy(const void *start, const char *name, struct image *image);
enum status image_read(const char *path, struct image *image);

/* launch.c */
struct kernel_call {
    void *function;
    struct launch_command shape; /* without the function's settings, which are read when it is sent */
    uint8_t *parameters;
    uint32_t parameter_bytes;
};

enum { MAX_PARAMETER_BYTES = 32 * 1024 };

/* Fills `call->parameters`, which has room for the most, from either way of passing them. */
enum status kernel_call_prepare(const struct kernel_request *request, struct kernel_call *call);
enum status kernel_call_command(const struct kernel_call *call, enum command_kind kind, struct command *command);
/* Tells the user why, if the launch is impossible. */
enum status kernel_call_check(const struct kernel_call *call);
/* Waits for a stream that has just been given a launch, if CUDA_LAUNCH_BLOCKING is set. */
enum status launch_block(uint32_t stream);
enum status launch_apply(struct launch_command *shape, const struct launch_attribute *attributes, unsigned count);

/* memory.c */
struct allocation {
    uint64_t kind; /* 0 if the device does not know the pointer */
    char *start;
    uint64_t bytes;
    uint64_t tag; /* pinned memory's flags, or the handle of the object that it belongs to */
};

enum status allocate(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag);
enum status release(const void *address, unsigned kinds);
enum status release_when_idle(const void *address, unsigned kinds);
/* These two do not wait: the device frees after the stream's work, or after all that is queued. */
enum status release_in_stream(const void *address, uint32_t stream);
enum status retire(const void *address);
enum status find_allocation(const void *pointer, struct allocation *allocation);
/* Succeeds if the bytes lie within one allocation, of one of the kinds. */
enum status check_range(const void *pointer, size_t bytes, unsigned kinds);
/* Sends a command whose `memory` holds a copy of the bytes. */
enum status send_in_memory(struct command command, const void *payload, const void *bytes, size_t size,
                           struct reply *reply);
enum { ANY_MEMORY = ~0U >> 1 };

/* pools.c */
struct access {
    struct location location;
    enum { ACCESS_NONE, ACCESS_READ, ACCESS_READ_WRITE = 3 } rights;
};

void pool_note_free(const struct allocation *allocation);
enum status check_location(struct location location);

/* host_register.c */
void registrations_end(void);

/* arrays.c */
enum array_flags { ARRAY_LAYERED = 1, ARRAY_SURFACE = 2, ARRAY_CUBE = 4, ARRAY_GATHER = 8 };

struct array {
    struct array_shape shape;
    char *start;
    size_t pitch, rows, slices;
    bool is_level; /* of a mipmap, which owns it */
};

struct mipmap {
    LIST(void *) levels;
};

enum status check_element(struct element element);

/* textures.c: destroys a texture or a surface, given its handle in the table of objects. */
void texture_destroy_object(void *handle);

/* copy.c */
struct copy {
    struct box {
        char *start;
        size_t pitch, slice_pitch;
    } to, from;
    struct triple size;
};

/* Finds what a request's sides mean. The size is zeros if there is nothing to copy. */
enum status copy_resolve(const struct copy_request *request, struct copy *copy);
struct command copy_command(struct copy copy);
void copy_on_host(const struct copy *copy);

/* A copy with one pageable side, as two. */
struct staged_copy {
    struct copy on_host, on_device;
    bool host_is_first;
};

struct staged_copy copy_through(struct copy copy, void *buffer);
/* Succeeds if the bytes lie within one allocation, or within reserved addresses. */
enum status check_reach(const char *start, size_t bytes);
/* Succeeds if each side that the device can see lies within an allocation. */
enum status copy_check(const struct copy *copy);
enum status submit_copy(const struct copy_request *request, void *stream, bool blocks);
enum status fill_command(const struct fill_request *request, struct command *command);
enum status submit_fill(struct fill_request request, void *stream, bool blocks);

/* streams.c */
struct edge {
    void *node;
    uint64_t data; /* CUgraphEdgeData */
};

typedef LIST(struct edge) edge_list;

enum { STREAM_NON_BLOCKING = 1 };

struct stream {
    uint32_t handle;
    struct context *context;
    bool is_default; /* its context's legacy stream */
    unsigned flags;
    int priority;
    union attribute_value window, wait_policy, domain, domain_map;
    struct capture *_Atomic capture;
    edge_list frontier;   /* what the next node that it captures will wait for */
    void *shown_frontier; /* as the program last asked for it */
};

/* Fills in a stream with no flags, for the device's handle. */
void stream_init(struct stream *stream, uint32_t on_device, struct context *context);
enum status stream_find(const void *handle, struct stream **stream);
/* For work that cannot be captured. */
enum status stream_handle(const void *handle, uint32_t *on_device);
int clamp_priority(int priority);

/* events.c */
struct event {
    uint32_t handle;
    unsigned flags;
    bool was_recorded;               /* outside a capture */
    struct capture *_Atomic capture; /* that last recorded it, while that lasts */
    edge_list frontier;
};

enum status event_find(const void *handle, struct event **event);

/* callbacks.c */
/* A hold that calls the function. It needs the thread that `callbacks_start` makes sure of. */
struct command host_command(struct host_request request);
enum status callbacks_start(void);
/* Whether that thread is there, so that a host function may be pending. */
bool callbacks_have_started(void);
/* Ends the thread of host functions, once none is pending. */
void callbacks_finish(void);

/* nvtx.c: the device's handle for the ranges that this thread is in, or 0. */
uint32_t open_ranges(void);

/* graph/capture.c */
/* Finds a stream that is to be given work. If it then has a capture, the work must become a node instead. */
enum status stream_for_work(const void *handle, struct stream **stream);
enum status capture_request(struct stream *stream, struct node_request *request);
enum status capture_kernel(struct stream *stream, const struct kernel_call *call);
enum status capture_record(struct stream *stream, void *event);
enum status capture_wait(struct stream *stream, const struct event *event);
/* Spoils the stream's capture, and gives the reason back. */
enum status capture_spoil(struct stream *stream, enum status reason);
/* For a call that may wait for the device. Fails, and spoils captures, where their modes forbid one. */
enum status check_no_capture(void);
void capture_forget_stream(struct stream *stream);
void captures_end(void);

/* graph/memory.c */
/* Frees what a graph's node allocated. STATUS_NOT_FOUND if it is other memory. */
enum status graph_memory_free(const struct allocation *allocation);
