/* What the driver keeps of a stream. It is declared beside contexts because each context holds its legacy default
 * stream. The operations on streams are in streams/streams.h. */
#pragma once

#include "base/list.h"
#include "cuda/driver_api.h"

/* A graph's node that a later node is to wait for. */
struct edge {
    void *node;    /* its handle */
    uint64_t data; /* CUgraphEdgeData */
};

typedef LIST(struct edge) edge_list;

enum { STREAM_NON_BLOCKING = 1 };

struct stream {
    uint32_t handle; /* on the device */
    struct context *context;
    bool is_default; /* its context's legacy stream */
    unsigned flags;
    int priority;
    union attribute_value window, wait_policy, domain, domain_map; /* hints, kept to be read back */
    struct stream_capture *_Atomic capture;                        /* null unless its work is being captured */
    edge_list dependencies;   /* what the next node that it captures will wait for */
    void *shown_dependencies; /* the arrays that cuStreamGetCaptureInfo last gave the program */
};

/* Returns a new stream with no flags, given its handle on the device. */
static inline struct stream stream_new(uint32_t on_device, struct context *context)
{
    enum { WAIT_AUTOMATICALLY = 1 };
    return (struct stream){.handle = on_device, .context = context, .wait_policy = {WAIT_AUTOMATICALLY}};
}
