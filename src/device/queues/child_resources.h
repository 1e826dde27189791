/* What a kernel has made through CUDA's device runtime, such as streams, events and parameter buffers. Only that grid
 * can use them. Its group of children owns them, and they go when the group does. */
#pragma once

#include "device/queues/children.h"

/* Each kind's comment says what its key is. */
enum resource_kind {
    RESOURCE_CTA_STREAM,       /* a CTA, whose default stream it is */
    RESOURCE_THREAD_STREAM,    /* a thread, whose cudaStreamPerThread it is */
    RESOURCE_NAMED_STREAM,     /* the cudaStream_t that the kernel was given */
    RESOURCE_EVENT,            /* the event's handle */
    RESOURCE_PARAMETER_BUFFER, /* its address */
    RESOURCE_LAST_ERROR,       /* a thread, whose cudaGetLastError it is */
    RESOURCE_RECORDED_EVENT,   /* in a graph's group: the handle of an event that one of its nodes has recorded */
};

struct child_resource {
    enum resource_kind kind;
    uint64_t key;

    struct stream *stream; /* of the three kinds of stream */
    enum status status;    /* of a last error */
    /* The launch that a parameter buffer is for, if the kernel said so as it asked for the buffer. */
    struct loaded_kernel *kernel;
    struct launch_command shape;
};

/* A group's resource of that kind and key, or null. */
struct child_resource *child_resource_find(const struct child_group *group, enum resource_kind kind, uint64_t key);

/* A group's resource of that kind and key, which is added if it is not there. Null when out of memory. */
struct child_resource *child_resource_need(struct child_group *group, enum resource_kind kind, uint64_t key);

/* Frees one resource, with the stream, the event or the buffer that it stands for. */
void child_resource_release(struct context *context, struct child_group *group, struct child_resource *resource);

/* Frees all the resources of a group that is over. */
void child_resources_release_all(struct context *context, struct child_group *group);
