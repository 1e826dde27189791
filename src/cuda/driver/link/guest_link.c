/* Through the kernel driver of a guest. */
#include "cuda/driver/link/link.h"
#include "cuda/driver/link/shared_pages.h"
#include "protocol/guest_client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int device = -1;

bool link_is_in_guest(void)
{
    return !getenv(SOCKET_VARIABLE) && access(GUEST_DEVICE, F_OK) == 0;
}

static int open_link(struct greeting *greeting)
{
    struct reply reply;
    if ((device = open(GUEST_DEVICE, O_RDWR | O_CLOEXEC)) < 0)
        return -1;
    struct command command = {HEDDLE_OPEN_CONTEXT, .memory.address = addresses_wanted()};
    errno = EBUSY;
    if (guest_call(device, &command, NULL, &reply, NULL) != STATUS_OK)
        return -1;
    *greeting = (struct greeting){PROTOCOL_VERSION, reply.values[1], reply.values[2], reply.values[3]};
    return fcntl(device, F_DUPFD_CLOEXEC, 0);
}

static bool send_command(struct command command, const void *payload, struct reply *reply, void *reply_payload,
                         bool is_urgent)
{
    (void)is_urgent;
    return guest_call(device, &command, payload, reply, reply_payload) != STATUS_DEVICE_UNAVAILABLE;
}

static void close_link(void)
{
    close(device);
    device = -1;
}

static void await_end(void)
{
    for (;;)
        pause();
}

/* The device can reach all of a guest's memory, once it is told where pages are. */
static enum status lend_memory(void)
{
    return STATUS_OK;
}

static enum status pin(const void *start, size_t bytes, bool writes)
{
    struct guest_pin request = {.start = (uintptr_t)start, .bytes = bytes, .writes = writes};
    if (ioctl(device, GUEST_PIN, &request) == 0)
        return STATUS_OK;
    return errno == ENOMEM ? STATUS_OUT_OF_MEMORY : STATUS_OPERATING_SYSTEM;
}

static void unpin(const void *start)
{
    ioctl(device, GUEST_UNPIN, &(struct guest_pin){.start = (uintptr_t)start});
}

const struct link guest_link = {.open = open_link,
                                .send = send_command,
                                .close = close_link,
                                .forget = close_link,
                                .await_end = await_end,
                                .lend_memory = lend_memory,
                                .pin = pin,
                                .unpin = unpin};
