/* The device's part of a checkpoint: all that software can see of a drained device, and nothing of its timing. */
#pragma once

#include "attach/port/port.h"
#include "base/formats/archive.h"

/* Whether no work is queued, and the driver has been given all its completions. */
bool port_is_drained(const struct port *port);

/* Saves a drained port with its device, which must have `keeps_images`; or loads into ones that are new. The hardware
 * may then be any that has the compute capability and the memory. */
void port_archive(struct port *port, struct archive *archive);
