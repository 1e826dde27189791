/* A driver for <heddle/device.h>, with a system memory of its own, on a rig's device. */
#pragma once

#include "attach/bus/bus_device.h"
#include "device/archive.h"
#include "device/run.h"
#include "support/rig.h"

enum {
    SYSTEM_BYTES = 2 << 20,
    COMMAND_RING = 0,
    COMPLETION_RING = HEDDLE_LEAST_RING_BYTES,
    FREE_SYSTEM_MEMORY = 2 * HEDDLE_LEAST_RING_BYTES
};

struct driver {
    struct system_bus bus;
    struct hardware hardware;
    struct simulator *simulator;
    struct system *system; /* the simulator's */
    struct bus_device *device;
    struct heddle_registers registers;
    int memory_file;
    uint8_t *memory;
    bool is_interrupted;
    uint32_t context, last_tag;
    uint8_t payload[HEDDLE_MOST_PAYLOAD_BYTES]; /* of the last completion */
};

/* The first leaves the device off; the second enables it, and opens a context. */
struct driver *driver_attach(const char *settings, bool is_timed);
struct driver *driver_open(const char *settings, bool is_timed);
void driver_enable(struct driver *driver);

void driver_put(struct driver *driver, const void *data, size_t bytes);
/* Rings the doorbell, and lets the device run for a slice. */
void driver_step(struct driver *driver);
bool driver_take(struct driver *driver, struct heddle_completion *completion);

/* Sends a command, in the driver's context unless it names one, and waits. The second requires success. */
struct heddle_completion driver_try(struct driver *driver, struct heddle_command command, const void *payload);
uint64_t driver_call(struct driver *driver, struct heddle_command command, const void *payload);

uint64_t driver_upload(struct driver *driver, const void *data, size_t bytes);
const uint32_t *driver_download(struct driver *driver, uint64_t address, size_t bytes);
/* Gives the handle of the module's kernel k. */
uint32_t driver_compile(struct driver *driver, const char *ptx);
/* Launches k(out, in) on one CTA, without a tag. */
void driver_launch(struct driver *driver, uint32_t kernel, uint32_t threads, uint64_t out, uint64_t in);
