/* Stream capture, as streams see it. While a stream is being captured, its work becomes nodes of a graph instead of
 * running, and events spread the capture to other streams. This module enforces CUDA's rules on that.
 *
 * It knows nothing of graphs. graph/capture.c begins and ends a capture, owns its struct, and supplies the functions
 * that build its graph. The driver's lock covers all captures; these functions take it unless they say otherwise. */
#pragma once

#include "cuda/driver/contexts/stream_state.h"

#include <pthread.h>

struct kernel_call;

/* CUstreamCaptureMode: whose unsafe calls a capture forbids. */
enum capture_mode { MODE_GLOBAL, MODE_THREAD, MODE_RELAXED };

/* What a capture needs of the graph that it builds. Both functions are called with the driver's lock held. */
struct capture_ops {
    /* Adds a node for a request, or else for a kernel's call, after `dependencies`. Gives the node's handle. */
    enum status (*add_node)(struct stream_capture *capture, struct node_request *request,
                            const struct kernel_call *call, const edge_list *dependencies, void **node);
    /* Ends and frees a capture whose first stream or whose context has gone. */
    void (*abandon)(struct stream_capture *capture);
};

struct stream_capture {
    const struct capture_ops *ops;
    bool is_invalidated; /* a forbidden call was made, so the capture cannot give a graph */
    uint64_t id;
    enum capture_mode mode;
    pthread_t thread;              /* that began it */
    LIST(struct stream *) streams; /* the first began it, and must end it */
    LIST(void *) events;           /* the handles of those that were recorded in it */
    struct stream_capture *next;
};

/* Starts a zeroed capture in a stream. Call capture_stop later even if this fails. The caller holds the lock. */
enum status capture_start(struct stream_capture *capture, const struct capture_ops *ops, enum capture_mode mode,
                          struct stream *stream);

/* Returns a capture's streams and events to normal, before its owner frees it. The caller holds the lock. */
void capture_stop(struct stream_capture *capture);

/* Adds a node for some work other than a kernel. A failure invalidates the capture. */
enum status capture_request(struct stream *stream, struct node_request *request);

/* Adds a node for a kernel's launch. A failure invalidates the capture. */
enum status capture_kernel(struct stream *stream, const struct kernel_call *call);

/* Makes an event stand for what a stream has captured so far. */
enum status capture_record(struct stream *stream, void *event);

struct event;

/* Makes a stream's next node wait for an event's nodes. A stream that is not being captured joins the event's capture.
 */
enum status capture_wait(struct stream *stream, const struct event *event);

/* Invalidates a stream's capture, if it has one, and returns `reason` unchanged. */
enum status capture_invalidate(struct stream *stream, enum status reason);

/* Fails if a stream's capture is invalidated, or if the stream is a legacy one that would have to wait for captured
 * streams. It is called before any work is queued, and takes no lock while nothing is being captured. */
enum status capture_check_stream(const struct stream *stream);

/* Fails if a legacy stream would have to wait for captured streams, as it does for all but non-blocking ones. Their
 * captures are then invalidated, if that is asked. The caller holds the lock. */
enum status capture_check_legacy_stream(const struct stream *legacy, bool invalidates);

/* Is called before anything that may wait for the device. Fails, and invalidates them, if captures' modes forbid it. */
enum status capture_check_unsafe_call(void);

/* Takes a stream that is being destroyed out of its capture, and abandons the capture if the stream began it. */
void capture_forget_stream(struct stream *stream);

/* Abandons every capture, when the last context ends. */
void captures_end(void);

/* Adds edges to a list, except those from nodes that it has already. It takes no lock. */
enum status edges_merge(edge_list *into, const edge_list *edges);
