/* A port's own state, for port.c and for checkpoints. */
#pragma once

#include "attach/port/port.h"
#include "base/list.h"

enum { MAX_PORT_CONTEXTS = 256 };

struct shared_page {
    uint64_t device_address, system_address;
};

struct port_client {
    struct client client;
    struct port *port;
    struct context *context; /* null while the place is free */
    uint32_t awaited;        /* completions that it is owed */
    LIST(struct shared_page) shared_pages;
};

/* A close completes when its context's memory is free again. */
struct closing {
    uint32_t context, tag;
    uint32_t device_number;
};

struct port {
    struct system *system;
    struct system_bus *bus;
    volatile struct heddle_registers *registers;
    struct heddle_registers own; /* the truth, as the driver can overwrite anything in the other */
    bool is_raised;
    uint64_t driver_ps;
    size_t shared_page_count;
    LIST(struct closing) closings;
    struct {
        uint8_t *bytes;
        size_t length, capacity;
    } backlog;                                     /* completions that have not been written yet */
    struct port_client clients[MAX_PORT_CONTEXTS]; /* a context's number is its index, plus one */
    _Alignas(16) uint8_t payload[MAX_PAYLOAD_BYTES];
};

struct port_client *port_client_at(struct port *port, size_t index);
/* Lets a new context reach the memory that its program registers, if the bus allows. False when out of memory. */
bool port_lend_system(struct port_client *client);
enum status port_share_page(struct port_client *client, struct shared_page page, bool keeps_contents);
bool port_add_to_backlog(struct port *port, const void *data, size_t bytes);
