/* Writes many small pieces into a process's memory, with the help of a thread of that process.
 *
 * Linux pins a page for each piece that one process writes into another, which takes ten times as long as a process
 * takes to scatter its own read. So the device puts the pieces' bytes in a pipe and sends their addresses over a
 * socket, and the thread reads the pipe into those addresses.
 *
 * The device does not depend on the thread. It takes back whatever is left in the pipe, as when a page is protected or
 * a debugger has stopped the process, and writes that in the slow way. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* The most that one request carries. */
enum { SCATTER_PIECES = 8192, SCATTER_BYTES = 128 * 1024 };

/* One side's ends of the way between the device and the thread. Each descriptor is -1 if there is none. */
struct scatter_channel {
    int socket;     /* carries each request's list of pieces, and a byte back when the thread has done with it */
    int pipe;       /* carries the pieces' bytes; it is open for reading and writing, and never blocks */
    bool is_behind; /* for the device: the thread has yet to answer a request that was taken back */
};

#define NO_SCATTER_CHANNEL ((struct scatter_channel){.socket = -1, .pipe = -1})

/* Makes a channel, for the process. The device is to get `*device_socket` and the same pipe. */
bool scatter_open(struct scatter_channel *channel, int *device_socket);

/* Closes one side's descriptors, if it has any. */
void scatter_close(struct scatter_channel *channel);

/* Serves requests until the socket is shut down, for the process's thread. */
void scatter_serve(const struct scatter_channel *channel);

/* Has the thread write pieces that lie end to end in `data`, for the device. Returns how many of the first pieces are
 * written. The thread will not touch the rest. */
size_t scatter_write(struct scatter_channel *channel, const struct iovec *pieces, size_t count, const void *data);
