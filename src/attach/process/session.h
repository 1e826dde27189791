/* One connected process: its socket, its ring and its context. The server owns it. */
#pragma once

#include "device/core/context.h"
#include "protocol/ring.h"

struct session {
    struct client client;
    int socket;        /* carries the doorbell and descriptors, and closes when the process goes */
    struct ring *ring; /* in memory that the process shares */
    uint64_t consumed; /* how much of the ring has been read; the process cannot change this copy */
    struct context *context;
};

/* Gives a process that has connected a context and a ring. It takes the socket, even if it fails and returns null. */
struct session *session_open(struct system *system, int socket, struct error *error);

/* Frees a session. Its context's queued work runs on. */
void session_close(struct session *session);

/* Executes some of the commands that are waiting; the result is that of the last look at the ring. */
enum ring_result session_drain(struct session *session, bool *executed_any);

/* Takes what has come on a readable socket. Returns false if the process has gone. */
bool session_check_socket(const struct session *session);
