/* What the host does for a guest beside being its GPU: it prints its output, passes files both ways, and takes its
 * requests for a checkpoint or for the end of the run. protocol/guest.h lists these services. */
#pragma once

#include "attach/qemu/guest_run.h"

/* Serves one of the guest's HEDDLE_PLATFORM commands. It is answered at once, unless it is one that waits. */
void guest_serve(struct guest_run *run, const struct heddle_command *command, const void *payload);
