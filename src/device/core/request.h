/* A request is one command while it is being executed. Each module of the device has the handlers of its own commands,
 * and protocol/command.h says what each command takes and gives. */
#pragma once

#include "device/core/context.h"

/* What a program has last said about counting cycles, as `m5 switchgpu` does. */
enum requested_mode { REQUESTED_NOTHING, REQUESTED_NO_CYCLES, REQUESTED_CYCLES };

/* What the program had said about its work when it queued some. That work's children inherit it. */
struct annotations {
    const struct range_set *ranges; /* the NVTX ranges that were open, or null */
    bool is_profiled;               /* it was between cudaProfilerStart and cudaProfilerStop */
    enum requested_mode mode;
};

struct request {
    struct context *context;
    const struct command *command;
    struct text payload;
    struct stream *stream; /* null if the command names none that it may use */
    uint64_t time_ps;      /* no work that it queues starts earlier */
    struct annotations annotations;

    /* Filled by the handler. */
    struct reply reply;
    const void *reply_payload;
    bool is_deferred; /* the reply is sent later, when what the command waits for has happened */
};

/* Executes one kind of command. The command and its payload may hold anything at all. Returns the reply's status. */
typedef enum status command_handler(struct request *request);
