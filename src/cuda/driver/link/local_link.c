/* The link to `heddle run`: a ring in shared memory, and a socket that is its doorbell (protocol/ring.h). */
#include "base/host/socket.h"
#include "cuda/driver/link/link.h"
#include "cuda/driver/link/shared_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The descriptors that come with the greeting. */
enum { RING_FILE, MEMORY_FILE, GREETING_FILES };

/* Whether the simulator has closed the socket, or does so within the timeout. */
static bool device_is_gone(const struct link *link, int timeout_ms)
{
    return poll(&(struct pollfd){link->file, POLLRDHUP, 0}, 1, timeout_ms) > 0;
}

/* Sleeps briefly without the ring's lock, while the device makes room. Returns true with the lock held again, or false
 * without it if the device has gone. */
static bool nap(struct link *link)
{
    pthread_mutex_unlock(&link->ring_lock);
    usleep(100);
    if (device_is_gone(link, 0))
        return false;
    pthread_mutex_lock(&link->ring_lock);
    return true;
}

/* Takes a free reply slot, or returns 0. Slot 1 is kept for urgent commands, so that waiting threads cannot starve
 * them. */
static uint32_t claim_slot(struct link *link, bool is_urgent)
{
    for (uint32_t slot = is_urgent ? 1 : 2; slot < REPLY_SLOTS; slot++)
        if (link->ring->slots[slot].state == SLOT_FREE) {
            link->ring->slots[slot].state = SLOT_AWAITED;
            return slot;
        }
    return 0;
}

static bool send_command(struct link *link, struct command command, const void *payload, struct reply *reply,
                         void *reply_payload, bool is_urgent)
{
    pthread_mutex_lock(&link->ring_lock);
    while (reply) {
        command.reply_slot = claim_slot(link, is_urgent);
        if (command.reply_slot)
            break;
        if (!nap(link))
            return false;
    }
    while (!ring_write(link->ring, &command, payload))
        if (!nap(link))
            return false;
    if (link->ring->device_sleeps && atomic_exchange(&link->ring->device_sleeps, 0))
        send(link->file, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    pthread_mutex_unlock(&link->ring_lock);
    if (!reply)
        return true;
    struct reply_slot *slot = &link->ring->slots[command.reply_slot];
    while (!ring_await_answer(slot))
        if (device_is_gone(link, 0))
            return false;
    *reply = slot->reply;
    if (reply_payload)
        memcpy(reply_payload, slot->payload, reply->payload_bytes);
    slot->state = SLOT_FREE;
    return true;
}

/* Receives the server's greeting and its descriptors. On failure errno says why. */
static bool receive_greeting(const struct link *link, struct greeting *greeting, int descriptors[GREETING_FILES])
{
    union descriptor_message control;
    struct iovec data = {greeting, sizeof *greeting};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(link->file, &message, MSG_CMSG_CLOEXEC | MSG_WAITALL));
    const struct cmsghdr *header = received == sizeof *greeting ? CMSG_FIRSTHDR(&message) : NULL;
    if (!header || header->cmsg_len != CMSG_LEN(GREETING_FILES * sizeof(int))) {
        errno = received > 0 && message.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
        return false;
    }
    memcpy(descriptors, CMSG_DATA(header), GREETING_FILES * sizeof(int));
    errno = EPROTO;
    return greeting->version == PROTOCOL_VERSION;
}

/* Moves the context's addresses if this process cannot have the usual ones. */
static void choose_addresses(struct link *link, struct greeting *greeting)
{
    uint64_t wanted = shared_pages_wanted_base(), distance = wanted - greeting->host_visible_base;
    struct command command = {.kind = COMMAND_RELOCATE, .memory.address = wanted};
    struct reply reply;
    if (!wanted || !send_command(link, command, NULL, &reply, NULL, false) || reply.status != STATUS_OK)
        return;
    greeting->device_base += distance;
    greeting->host_visible_base += distance;
    greeting->end += distance;
}

static int open_link(struct link *link, struct greeting *greeting)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", getenv(SOCKET_VARIABLE));
    link->file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (TEMP_FAILURE_RETRY(connect(link->file, (struct sockaddr *)&address, sizeof address)) != 0)
        return -1;
    int descriptors[GREETING_FILES] = {-1, -1};
    void *ring = MAP_FAILED;
    if (receive_greeting(link, greeting, descriptors))
        ring = mmap(NULL, sizeof *link->ring, PROT_READ | PROT_WRITE, MAP_SHARED, descriptors[RING_FILE], 0);
    if (descriptors[RING_FILE] < 0)
        return -1;
    close(descriptors[RING_FILE]);
    if (ring == MAP_FAILED) {
        close(descriptors[MEMORY_FILE]);
        return -1;
    }
    link->ring = ring;
    link->has_lent_memory = false;
    choose_addresses(link, greeting);
    return descriptors[MEMORY_FILE];
}

static void forget(struct link *link)
{
    close(link->file);
    if (link->has_scatter_thread)
        scatter_close(&link->scatter);
    link->has_scatter_thread = false;
    if (link->ring)
        munmap(link->ring, sizeof *link->ring);
    link->ring = NULL;
    link->file = -1;
}

static void await_end(struct link *link)
{
    while (!device_is_gone(link, -1)) {
    }
}

static void close_link(struct link *link)
{
    if (shutdown(link->file, SHUT_WR) == 0)
        await_end(link);
    if (link->has_scatter_thread) {
        shutdown(link->scatter.socket, SHUT_RDWR);
        pthread_join(link->scatter_thread, NULL);
    }
    forget(link);
}

static void *serve_scatter(void *channel)
{
    scatter_serve(channel);
    return NULL;
}

/* Starts the thread that helps the device with small writes, and gives the device's socket. The thread takes none of
 * the program's signals. Without it, those writes are only slower. */
static bool start_scatter_thread(struct link *link, int *device_socket)
{
    if (link->has_scatter_thread || !scatter_open(&link->scatter, device_socket))
        return false;
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    link->has_scatter_thread = pthread_create(&link->scatter_thread, NULL, serve_scatter, &link->scatter) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (!link->has_scatter_thread) {
        scatter_close(&link->scatter);
        close(*device_socket);
    }
    return link->has_scatter_thread;
}

/* Sends the device a descriptor of this process's memory. A process may always open its own memory, and whoever has the
 * descriptor may use it, even where ptrace is forbidden. */
static bool send_lent_files(struct link *link)
{
    int files[LENT_FILES] = {[LENT_MEMORY] = open("/proc/self/mem", O_RDWR | O_CLOEXEC)};
    if (files[LENT_MEMORY] < 0)
        return false;
    bool scatters = start_scatter_thread(link, &files[LENT_SCATTER_SOCKET]);
    files[LENT_SCATTER_PIPE] = link->scatter.pipe;
    bool is_sent = socket_send(link->file, "", 1, files, scatters ? LENT_FILES : 1);
    close(files[LENT_MEMORY]);
    if (scatters)
        close(files[LENT_SCATTER_SOCKET]);
    return is_sent;
}

static enum status lend_memory(struct link *link)
{
    pthread_mutex_lock(&link->ring_lock);
    if (!link->has_lent_memory)
        link->has_lent_memory = send_lent_files(link);
    bool is_lent = link->has_lent_memory;
    pthread_mutex_unlock(&link->ring_lock);
    if (!is_lent)
        complain("cannot register memory, since /proc/self/mem cannot be passed to the simulator: %m");
    return is_lent ? STATUS_OK : STATUS_OPERATING_SYSTEM;
}

/* Nothing needs pinning, since through that descriptor the device finds pages wherever they are. */
static enum status pin(struct link *link, const void *start, size_t bytes, bool writes)
{
    (void)link, (void)start, (void)bytes, (void)writes;
    return STATUS_OK;
}

static void unpin(struct link *link, const void *start)
{
    (void)link, (void)start;
}

const struct link_ops local_link = {.open = open_link,
                                    .send = send_command,
                                    .close = close_link,
                                    .forget = forget,
                                    .await_end = await_end,
                                    .lend_memory = lend_memory,
                                    .pin = pin,
                                    .unpin = unpin};
