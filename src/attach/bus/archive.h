/* The GPU's part of a guest's checkpoint: all that software can see of it, and nothing of its timing. */
#pragma once

#include "attach/bus/bus_device.h"
#include "base/formats/archive.h"

/* Whether a device has no work queued, and has given the driver all its completions. Only then can it be saved. */
bool bus_device_is_drained(const struct bus_device *device);

/* Saves a drained device with its system, which must have `keeps_images`; or loads into ones that are new. The hardware
 * may then be any that has the compute capability and the memory. */
void bus_device_archive(struct bus_device *device, struct archive *archive);
