/* A context for a caller in the simulator's own process, which needs no ring: a call runs the device until it has its
 * reply, and the context's memory can be read and written in place. */
#pragma once

#include "device/core/context.h"

struct direct {
    struct client client;
    struct system *system;
    struct context *context;
    /* Called between slices of a wait, if set. Returning false gives the wait up, with STATUS_UNLOADING. */
    bool (*keep_waiting)(void *listener);
    void *listener;

    /* The latest. */
    bool answered;
    struct reply reply;
    _Alignas(8) uint8_t payload[MAX_PAYLOAD_BYTES];
};

bool direct_open(struct direct *direct, struct system *system, struct error *error);

enum status direct_call(struct direct *direct, struct command command, const void *payload);

/* Gives the address, or 0. `data` may be null. */
uint64_t direct_allocate(struct direct *direct, enum memory_kind kind, const void *data, size_t bytes);
void *direct_view(const struct direct *direct, uint64_t address);

enum status direct_load_module(struct direct *direct, const char *name, struct text image, uint32_t *module);

/* The description holds until the next call. */
enum status direct_find_kernel(struct direct *direct, uint32_t module, struct text name,
                               const struct kernel_description **description);

/* Prints what kernels have printed, if the last reply said that there is any. */
void direct_print_output(struct direct *direct);
