/* Joins the GPU to a guest's machine: DMA goes to the guest's memory, and the interrupt to QEMU. */
#pragma once

#include "attach/qemu/guest_run.h"

/* Creates a run's machine, and puts the GPU on its bus. It is called once, for a new guest or for a restored one,
 * before QEMU starts. */
bool guest_bus_create(struct guest_run *run, struct machine machine, struct error *error);

/* Takes the GPU off the bus, and ends QEMU. The run need not have got as far as `guest_bus_create`. */
void guest_bus_destroy(struct guest_run *run);
