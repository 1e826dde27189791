/* QEMU's machine protocol, which also takes JSON with single quotes. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

/* Takes a socket. Null on failure. */
FILE *qmp_open(int socket);

/* Sends a command, with a descriptor unless that is -1. Gives what it returns, for the caller to release; or null. */
json_t *qmp_ask(FILE *monitor, const char *command, int file, struct error *error);
bool qmp_order(FILE *monitor, struct error *error, const char *format, ...) PRINTF_LIKE(3);

/* False if QEMU has gone. */
bool qmp_skip_event(FILE *monitor);

/* Makes reads and writes of a socket fail if QEMU, at its other end, has hung. */
void qmp_limit_patience(int socket);
