/* What the handlers of the device runtime's functions have in common. Only this folder uses this header. */
#pragma once

#include "device/modules/kernels.h"
#include "device/queues/child_resources.h"
#include "device/services/device_runtime.h"

/* The values of cudaStream_t. */
enum { STREAM_LEGACY = 1, STREAM_PER_THREAD, STREAM_TAIL, STREAM_FIRE_AND_FORGET, FIRST_NAMED_STREAM = 256 };

/* One thread that is in a call. */
struct caller {
    struct device_runtime *runtime;
    const struct runtime_call *call;
    const uint64_t *arguments; /* in the order of the function's parameters; a structure takes several */
    struct context *context;
    const struct kernel_launch *launch; /* the thread's own */
    struct child_group *group;          /* that launch's */

    /* A handler sets these for a function that returns something other than its status. */
    bool gives_value;
    uint64_t value;
};

/* Performs one of the device runtime's functions. Any status but STATUS_OK becomes the thread's last error. */
typedef enum status runtime_handler(struct caller *caller);

/* A number for the calling thread that no other in its grid has. */
uint64_t caller_thread_key(const struct caller *caller);

/* Stores a result where the call's first argument points. */
enum status caller_give(const struct caller *caller, void *data, size_t bytes);

/* Gives the kernel that a function pointer of the caller's module names. */
enum status caller_find_kernel(const struct caller *caller, uint64_t address, struct loaded_kernel **kernel);

/* The grid's stream of that kind and key, which is made if it is not there. Null when out of memory. */
struct stream *caller_own_stream(const struct caller *caller, enum resource_kind kind, uint64_t key);

/* Queues a command's work in the stream that a cudaStream_t names for this thread. */
enum status caller_queue(const struct caller *caller, uint64_t stream_name, struct command command,
                         struct text payload);
