/* The device's side of <heddle/device.h>, for any bus. It trusts nothing that the driver writes. */
#pragma once

#include "device/core/context.h"

#include <heddle/device.h>

struct port;

/* What the port is attached to. A read or a write may take simulated time, and is false for a bad address. */
struct system_bus {
    bool (*read)(struct system_bus *bus, uint64_t address, void *data, size_t bytes);
    bool (*write)(struct system_bus *bus, uint64_t address, const void *data, size_t bytes);
    /* Called with the line's level whenever that changes, and for each further batch of completions. */
    void (*interrupt)(struct system_bus *bus, bool is_raised);
    /* Optional: the file in which the host keeps a page of system memory, and its offset there; or -1. */
    int (*locate_page)(struct system_bus *bus, uint64_t address, uint64_t *offset);
    /* Optional: takes a HEDDLE_PLATFORM command, and answers with `port_complete` if it has a tag. */
    void (*serve_platform)(struct system_bus *bus, const struct heddle_command *command, const void *payload);
    /* Optional: returns the system's time once that has reached a command's stamp. */
    uint64_t (*wait_until)(struct system_bus *bus, uint64_t ps);
};

/* It resets the registers, which must outlive it as the other two must. Null when out of memory. */
struct port *port_create(struct system *system, struct system_bus *bus, volatile struct heddle_registers *registers);
void port_destroy(struct port *port);

/* Closes all contexts, and puts the registers as they were at first. */
void port_reset(struct port *port);

/* Acts on the registers, and executes some of the commands that wait; none takes effect before `now_ps`. Returns
 * whether it is worth calling again at once. Follow it, and each `system_advance_to`, with `port_deliver`. */
bool port_take_commands(struct port *port, uint64_t now_ps);

/* Writes the completions that are ready and have room, brings the registers up to date, and sets the interrupt. */
void port_deliver(struct port *port);

/* Queues a completion that is in no context. */
void port_complete(struct port *port, uint32_t tag, struct reply reply, const void *payload);

/* The last stamp that the driver gave. */
uint64_t port_driver_time(const struct port *port);
