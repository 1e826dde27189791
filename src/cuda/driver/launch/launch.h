/* Kernel launches: packing the arguments, and making and checking the command. Graphs' kernel nodes use the same
 * steps as a launch in a stream. */
#pragma once

#include "cuda/driver_api.h"

/* The most that a kernel's parameters can take. */
enum { MAX_PARAMETER_BYTES = 32 * 1024 };

/* A kernel with its launch's shape and its packed arguments. */
struct kernel_call {
    void *function;
    struct launch_command shape; /* without the kernel's attributes, which are read when the launch is sent */
    uint8_t *parameters;
    uint32_t parameter_bytes;
};

/* Fills a call from a request, whichever way that passes its arguments. `call->parameters` must already point to room
 * for MAX_PARAMETER_BYTES. */
enum status kernel_call_prepare(const struct kernel_request *request, struct kernel_call *call);

/* Makes a COMMAND_LAUNCH or a COMMAND_OCCUPANCY from a call and its kernel's present attributes. */
enum status kernel_call_command(const struct kernel_call *call, enum command_kind kind, struct command *command);

/* Checks a call that is to go in a graph, and tells the user why if it is impossible. */
enum status kernel_call_check(const struct kernel_call *call);

/* Waits for a stream that has just been given a launch, if CUDA_LAUNCH_BLOCKING is set. */
enum status launch_wait_if_blocking(uint32_t stream);
