/* One connected process: its socket, its ring and its context. */
#pragma once

#include "device/core/context.h"
#include "protocol/ring.h"

struct session {
    struct client client;
    int socket;
    struct ring *ring;
    uint64_t consumed;
    struct context *context;
};

/* Takes the socket. Null on failure. */
struct session *session_open(struct system *system, int socket, struct error *error);
void session_close(struct session *session);

/* Executes some of the commands that are waiting; the result is that of the last look at the ring. */
enum ring_result session_drain(struct session *session, bool *executed_any);

/* Clears the doorbell. False if the process has gone. */
bool session_check_socket(const struct session *session);
