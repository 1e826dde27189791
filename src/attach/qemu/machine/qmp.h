/* QMP, the protocol in which QEMU's monitor takes commands. They are JSON, and may have single quotes. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

/* Makes a monitor of a socket, which it then owns. Null on failure. */
FILE *qmp_open(int socket);

/* Sends a command, with a descriptor unless that is -1. Gives what it returns, for the caller to release; or null. */
json_t *qmp_ask(FILE *monitor, const char *command, int file, struct error *error);

/* Sends a command that is made as printf would, and says whether it has succeeded. */
bool qmp_order(FILE *monitor, struct error *error, const char *format, ...) PRINTF_LIKE(3);

/* Reads and drops a message that QEMU has sent unasked. Returns false if it has gone. */
bool qmp_skip_event(FILE *monitor);

/* Makes reads and writes of a socket fail if QEMU, at its other end, has hung. */
void qmp_set_timeout(int socket);
