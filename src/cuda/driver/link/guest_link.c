/* The link through the kernel driver of a guest: each command is one ioctl. */
#include "cuda/driver/link/link.h"
#include "cuda/driver/link/shared_pages.h"
#include "protocol/guest_client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool link_is_in_guest(void)
{
    return !getenv(SOCKET_VARIABLE) && access(GUEST_DEVICE, F_OK) == 0;
}

static int open_link(struct link *link, struct greeting *greeting)
{
    struct reply reply;
    link->file = open(GUEST_DEVICE, O_RDWR | O_CLOEXEC);
    if (link->file < 0)
        return -1;
    struct command command = {.kind = HEDDLE_OPEN_CONTEXT, .memory.address = shared_pages_wanted_base()};
    errno = EBUSY;
    if (guest_call(link->file, &command, NULL, &reply, NULL) != STATUS_OK)
        return -1;
    *greeting = (struct greeting){.version = PROTOCOL_VERSION,
                                  .device_base = reply.values[1],
                                  .host_visible_base = reply.values[2],
                                  .end = reply.values[3]};
    return fcntl(link->file, F_DUPFD_CLOEXEC, 0);
}

static bool send_command(struct link *link, struct command command, const void *payload, struct reply *reply,
                         void *reply_payload, bool is_urgent)
{
    (void)is_urgent;
    return guest_call(link->file, &command, payload, reply, reply_payload) != STATUS_DEVICE_UNAVAILABLE;
}

static void close_link(struct link *link)
{
    close(link->file);
    link->file = -1;
}

static void await_end(struct link *link)
{
    (void)link;
    for (;;)
        pause();
}

/* The device can reach all of a guest's memory, once it is told where pages are. */
static enum status lend_memory(struct link *link)
{
    (void)link;
    return STATUS_OK;
}

static enum status pin(struct link *link, const void *start, size_t bytes, bool writes)
{
    struct guest_pin request = {.start = (uintptr_t)start, .bytes = bytes, .writes = writes};
    if (ioctl(link->file, GUEST_PIN, &request) == 0)
        return STATUS_OK;
    return errno == ENOMEM ? STATUS_OUT_OF_MEMORY : STATUS_OPERATING_SYSTEM;
}

static void unpin(struct link *link, const void *start)
{
    ioctl(link->file, GUEST_UNPIN, &(struct guest_pin){.start = (uintptr_t)start});
}

const struct link_ops guest_link = {.open = open_link,
                                    .send = send_command,
                                    .close = close_link,
                                    .forget = close_link,
                                    .await_end = await_end,
                                    .lend_memory = lend_memory,
                                    .pin = pin,
                                    .unpin = unpin};
