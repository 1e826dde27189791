#include "protocol/scatter/scatter.h"

#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A pipe is copied out a page at a time, and a program must not see a word that a kernel stored half written. So a
 * piece that crosses a page of the pipe is padded, until that happens between the program's words. Padding is a piece
 * with no address. */
enum { PIPE_PAGE_BYTES = 4096, WORD_BYTES = 16, MOST_PADDINGS = 2 * SCATTER_BYTES / PIPE_PAGE_BYTES };

enum { PIPE_BYTES = SCATTER_BYTES + MOST_PADDINGS * WORD_BYTES };

/* How long the device waits for the thread. */
enum { PATIENCE_MS = 100 };

/* The list that goes over the socket. */
struct scatter_request {
    struct iovec pieces[SCATTER_PIECES + MOST_PADDINGS];
    size_t count;
};

/* Opens a new pipe for both reading and writing. Returns -1 on failure. */
static int open_pipe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    int both = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    /* A pipe that stays smaller only carries less at a time. */
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    close(ends[0]);
    close(ends[1]);
    return both;
}

bool scatter_open(struct scatter_channel *channel, int *device_socket)
{
    *channel = NO_SCATTER_CHANNEL;
    channel->pipe = open_pipe();
    int ends[2];
    if (channel->pipe < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        scatter_close(channel);
        return false;
    }
    channel->socket = ends[0];
    *device_socket = ends[1];
    return true;
}

void scatter_close(struct scatter_channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    if (channel->pipe >= 0)
        close(channel->pipe);
    *channel = NO_SCATTER_CHANNEL;
}

/* The thread's side */

/* Reads the pipe into a request's pieces, until they are done or a read falls short. */
static void read_into_pieces(int pipe, struct scatter_request *request)
{
    uint8_t padding[WORD_BYTES];
    for (size_t first = 0; first < request->count; first += IOV_MAX) {
        struct iovec *pieces = &request->pieces[first];
        size_t count = MIN(request->count - first, IOV_MAX);
        size_t bytes = 0;
        for (size_t i = 0; i < count; i++) {
            bytes += pieces[i].iov_len;
            if (!pieces[i].iov_base)
                pieces[i].iov_base = padding;
        }
        /* ThreadSanitizer would take the C library's readv for a write by this thread, and not by the GPU. */
        if (syscall(SYS_readv, pipe, pieces, count) != (long)bytes)
            return;
    }
}

void scatter_serve(const struct scatter_channel *channel)
{
    struct scatter_request request;
    for (;;) {
        ssize_t bytes = TEMP_FAILURE_RETRY(recv(channel->socket, request.pieces, sizeof request.pieces, 0));
        if (bytes <= 0)
            return;
        request.count = (size_t)bytes / sizeof(struct iovec);
        read_into_pieces(channel->pipe, &request);
        send(channel->socket, "", 1, MSG_NOSIGNAL);
    }
}

/* The device's side */

/* A request, and the bytes that go in the pipe with it. */
struct parcel {
    struct scatter_request request;
    uint8_t bytes[PIPE_BYTES];
    size_t byte_count;
};

/* The padding that a piece needs if it is next in a parcel. */
static size_t padding_before(const struct parcel *parcel, struct iovec piece)
{
    bool crosses_page = parcel->byte_count % PIPE_PAGE_BYTES + piece.iov_len > PIPE_PAGE_BYTES;
    return crosses_page ? ((uintptr_t)piece.iov_base - parcel->byte_count) % WORD_BYTES : 0;
}

/* Fills a parcel with as many of the first pieces as fit. */
static void pack(struct parcel *parcel, const struct iovec *pieces, size_t count, const uint8_t *data)
{
    struct scatter_request *request = &parcel->request;
    request->count = 0;
    parcel->byte_count = 0;
    for (size_t i = 0; i < count && request->count + 2 <= COUNT_OF(request->pieces); i++) {
        size_t padding = padding_before(parcel, pieces[i]);
        if (padding + pieces[i].iov_len > sizeof parcel->bytes - parcel->byte_count)
            return;
        if (padding) {
            request->pieces[request->count++] = (struct iovec){.iov_len = padding};
            memset(parcel->bytes + parcel->byte_count, 0, padding);
            parcel->byte_count += padding;
        }
        request->pieces[request->count++] = pieces[i];
        memcpy(parcel->bytes + parcel->byte_count, data, pieces[i].iov_len);
        parcel->byte_count += pieces[i].iov_len;
        data += pieces[i].iov_len;
    }
}

/* Shortens a request to the pieces that lie wholly within its first bytes. */
static void cut_request(struct scatter_request *request, size_t bytes)
{
    size_t count = 0;
    for (; count < request->count && request->pieces[count].iov_len <= bytes; count++)
        bytes -= request->pieces[count].iov_len;
    request->count = count;
}

/* Whether the thread has answered, or does so within the timeout. */
static bool take_answer(const struct scatter_channel *channel, int timeout_ms)
{
    char answer = 0;
    poll(&(struct pollfd){.fd = channel->socket, .events = POLLIN}, 1, timeout_ms);
    return recv(channel->socket, &answer, 1, MSG_DONTWAIT) == 1;
}

static size_t bytes_moved(ssize_t result)
{
    return result < 0 ? 0 : (size_t)result;
}

/* Hands a parcel to the thread, and shortens its request to what the thread has written. */
static void deliver(struct scatter_channel *channel, struct parcel *parcel)
{
    struct scatter_request *request = &parcel->request;
    size_t put = bytes_moved(write(channel->pipe, parcel->bytes, parcel->byte_count));
    cut_request(request, put);
    size_t list_bytes = request->count * sizeof(struct iovec);
    ssize_t sent = list_bytes ? send(channel->socket, request->pieces, list_bytes, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    if (sent > 0)
        channel->is_behind = !take_answer(channel, PATIENCE_MS);
    /* Reads of a pipe take turns. So once this one has emptied it, the thread has written all that it ever will. */
    size_t left = bytes_moved(read(channel->pipe, parcel->bytes, sizeof parcel->bytes));
    cut_request(request, put - MIN(left, put));
}

size_t scatter_write(struct scatter_channel *channel, const struct iovec *pieces, size_t count, const void *data)
{
    /* A thread that is behind would read the next bytes into the last request's pieces. */
    if (channel->is_behind)
        channel->is_behind = !take_answer(channel, 0);
    struct parcel *parcel = channel->socket < 0 || channel->is_behind ? NULL : malloc(sizeof *parcel);
    if (!parcel)
        return 0;
    pack(parcel, pieces, count, data);
    deliver(channel, parcel);
    size_t written = 0;
    for (size_t i = 0; i < parcel->request.count; i++)
        written += parcel->request.pieces[i].iov_base != NULL;
    free(parcel);
    return written;
}
