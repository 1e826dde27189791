/* A program's synchronisation with its work: cudaDeviceSynchronize, cudaStreamQuery and their like. Each becomes a
 * waiter, whose reply is held back until the work is done or, for a query, until the system's time has reached the
 * program's. A context owns its waiters. */
#pragma once

#include "device/queues/stream.h"

struct waiter {
    enum wait_scope {
        WAITS_FOR_POSITION,     /* in one stream */
        WAITS_FOR_CUDA_CONTEXT, /* the one whose default stream is `position.stream`, up to `position.order` */
        WAITS_FOR_ALL,          /* the work of the process, up to `position.order` */
    } scope;
    struct stream_position position;
    uint32_t reply_slot;
    uint64_t deadline_ps; /* when a query is told that its work is not ready; NEVER for a wait that blocks */
    bool is_alone;        /* its process has no other thread */
    bool orders_nothing;  /* the CUDA library waits for reasons of its own, so the program may not count on it */
    double since_seconds; /* when it began, by the host's clock, if kernels were stuck then; else 0 */
    struct waiter *next;
};

/* Frees the waiters of a context that is being freed, with no reply. */
void waits_destroy(struct context *context);

/* Handles cudaDeviceSynchronize, and the wait with which a CUDA context or a process ends. */
command_handler handle_wait_for_context;

/* Handles cudaStreamSynchronize and cudaStreamQuery. */
command_handler handle_wait_for_stream;

/* Handles cudaEventSynchronize and cudaEventQuery. */
command_handler handle_wait_for_event;

/* Answers the waiters whose work is done or whose deadline has come, and lowers `*next_ps` to the earliest deadline of
 * the others. Returns whether it answered any. */
bool waits_answer(struct context *context, uint64_t *next_ps);
