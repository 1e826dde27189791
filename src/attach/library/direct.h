/* A context for a caller in the simulator's own process: heddle.h, `heddle launch` and `heddle replay`. It needs no
 * ring. A call runs the system until it has its reply, and the context's memory can be read and written in place. The
 * caller owns the struct, and the system owns the context. */
#pragma once

#include "device/core/context.h"

struct direct {
    struct client client;
    struct system *system;
    struct context *context;
    /* Called between the slices of a wait, if it is set. Returning false gives the wait up, with STATUS_UNLOADING. */
    bool (*keep_waiting)(void *listener);
    void *listener;

    /* The answer to the latest command. */
    bool answered;
    struct reply reply;
    _Alignas(8) uint8_t payload[MAX_PAYLOAD_BYTES];
};

/* Opens a new context on a system. */
bool direct_open(struct direct *direct, struct system *system, struct error *error);

/* Executes a command, and advances the system until that is answered. Returns the status of `direct->reply`. */
enum status direct_call(struct direct *direct, struct command command, const void *payload);

/* Allocates memory, and fills it from `data` unless that is null. Returns its address, or 0. */
uint64_t direct_allocate(struct direct *direct, enum memory_kind kind, const void *data, size_t bytes);

/* Where the host has the allocation at a device address. */
void *direct_view(const struct direct *direct, uint64_t address);

/* Loads PTX, a fat binary or a cubin, and gives the module's handle. `name` is for messages. */
enum status direct_load_module(struct direct *direct, const char *name, struct text image, uint32_t *module);

/* Finds a module's kernel by its name in the PTX. The description holds until the next call. */
enum status direct_find_kernel(struct direct *direct, uint32_t module, struct text name,
                               const struct kernel_description **description);

/* Prints what kernels have printed, if the last reply said that there is any. */
void direct_print_output(struct direct *direct);
