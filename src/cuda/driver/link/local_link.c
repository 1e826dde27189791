/* Through a ring in memory that is shared with `heddle run`. */
#include "base/host/socket.h"
#include "cuda/driver/link/link.h"
#include "cuda/driver/link/shared_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock; /* over the writing end of the ring */
    int socket;
    struct ring *ring;
    _Atomic bool has_lent_memory;
} local = {PTHREAD_MUTEX_INITIALIZER, -1, MAP_FAILED};

static bool device_is_gone(int timeout_ms)
{
    return poll(&(struct pollfd){local.socket, POLLRDHUP, 0}, 1, timeout_ms) > 0;
}

/* Returns with the lock held, unless the device has gone. */
static bool nap(void)
{
    pthread_mutex_unlock(&local.lock);
    usleep(100);
    if (device_is_gone(0))
        return false;
    pthread_mutex_lock(&local.lock);
    return true;
}

static uint32_t claim_slot(bool is_urgent)
{
    for (uint32_t slot = is_urgent ? 1 : 2; slot < REPLY_SLOTS; slot++)
        if (local.ring->slots[slot].state == SLOT_FREE) {
            local.ring->slots[slot].state = SLOT_AWAITED;
            return slot;
        }
    return 0;
}

static bool send_command(struct command command, const void *payload, struct reply *reply, void *reply_payload,
                         bool is_urgent)
{
    pthread_mutex_lock(&local.lock);
    while (reply && !(command.reply_slot = claim_slot(is_urgent)))
        if (!nap())
            return false;
    while (!ring_write(local.ring, &command, payload))
        if (!nap())
            return false;
    if (local.ring->device_sleeps && atomic_exchange(&local.ring->device_sleeps, 0))
        send(local.socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    pthread_mutex_unlock(&local.lock);
    if (!reply)
        return true;
    struct reply_slot *slot = &local.ring->slots[command.reply_slot];
    while (!ring_await_answer(slot))
        if (device_is_gone(0))
            return false;
    *reply = slot->reply;
    if (reply_payload)
        memcpy(reply_payload, slot->payload, reply->payload_bytes);
    slot->state = SLOT_FREE;
    return true;
}

static bool receive_greeting(struct greeting *greeting, int descriptors[2])
{
    union descriptor_message control;
    struct iovec data = {greeting, sizeof *greeting};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(local.socket, &message, MSG_CMSG_CLOEXEC | MSG_WAITALL));
    const struct cmsghdr *header = received == sizeof *greeting ? CMSG_FIRSTHDR(&message) : NULL;
    if (!header || header->cmsg_len != CMSG_LEN(2 * sizeof(int))) {
        errno = received > 0 && message.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
        return false;
    }
    memcpy(descriptors, CMSG_DATA(header), 2 * sizeof(int));
    errno = EPROTO;
    return greeting->version == PROTOCOL_VERSION;
}

/* Moves the context's addresses if this process cannot have the usual ones. */
static void choose_addresses(struct greeting *greeting)
{
    uint64_t wanted = addresses_wanted(), distance = wanted - greeting->host_visible_base;
    struct command command = {COMMAND_RELOCATE, .memory.address = wanted};
    struct reply reply;
    if (!wanted || !send_command(command, NULL, &reply, NULL, false) || reply.status != STATUS_OK)
        return;
    greeting->device_base += distance;
    greeting->host_visible_base += distance;
    greeting->end += distance;
}

static int open_link(struct greeting *greeting)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", getenv(SOCKET_VARIABLE));
    int descriptors[2] = {-1, -1};
    local.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (TEMP_FAILURE_RETRY(connect(local.socket, (struct sockaddr *)&address, sizeof address)) == 0 &&
        receive_greeting(greeting, descriptors))
        local.ring = mmap(NULL, sizeof *local.ring, PROT_READ | PROT_WRITE, MAP_SHARED, descriptors[0], 0);
    for (int i = 0; i < (local.ring == MAP_FAILED ? 2 : 1) && descriptors[i] >= 0; i++)
        close(descriptors[i]);
    if (local.ring == MAP_FAILED)
        return -1;
    local.has_lent_memory = false;
    choose_addresses(greeting);
    return descriptors[1];
}

static void forget(void)
{
    close(local.socket);
    if (local.ring != MAP_FAILED)
        munmap(local.ring, sizeof *local.ring);
    local.ring = MAP_FAILED;
}

static void await_end(void)
{
    while (!device_is_gone(-1)) {
    }
}

static void close_link(void)
{
    if (shutdown(local.socket, SHUT_WR) == 0)
        await_end();
    forget();
}

/* A process may always open its own memory, and whoever has the descriptor may use it, even where ptrace is forbidden.
 */
static enum status lend_memory(void)
{
    if (local.has_lent_memory)
        return STATUS_OK;
    int file = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    bool is_lent = file >= 0 && socket_send(local.socket, "", 1, &file, 1);
    if (is_lent)
        local.has_lent_memory = true;
    else
        complain("cannot register memory, since /proc/self/mem cannot be passed to the simulator: %m");
    if (file >= 0)
        close(file);
    return is_lent ? STATUS_OK : STATUS_OPERATING_SYSTEM;
}

/* Through that descriptor the device finds pages wherever they are. */
static enum status pin(const void *start, size_t bytes, bool writes)
{
    (void)start, (void)bytes, (void)writes;
    return STATUS_OK;
}

static void unpin(const void *start)
{
    (void)start;
}

const struct link local_link = {.open = open_link,
                                .send = send_command,
                                .close = close_link,
                                .forget = forget,
                                .await_end = await_end,
                                .lend_memory = lend_memory,
                                .pin = pin,
                                .unpin = unpin};
