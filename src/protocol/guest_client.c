#include "protocol/guest_client.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

/* The status of a call whose ioctl has failed. */
static enum status status_of_errno(int cause)
{
    switch (cause) {
    case EFAULT: return STATUS_INVALID_VALUE;
    case ENOMEM: return STATUS_OUT_OF_MEMORY;
    default: return STATUS_DEVICE_UNAVAILABLE;
    }
}

enum status guest_call(int device, const struct command *command, const void *payload, struct reply *reply,
                       void *reply_payload)
{
    struct guest_call call = {.payload = (uintptr_t)payload, .reply_payload = (uintptr_t)reply_payload};
    memcpy((char *)&call.command + offsetof(struct heddle_command, kind), command, sizeof *command);
    call.command.tag = reply != NULL;
    if (ioctl(device, GUEST_CALL, &call) != 0)
        call.completion.status = status_of_errno(errno);
    if (reply)
        memcpy(reply, (char *)&call.completion + offsetof(struct heddle_completion, status), sizeof *reply);
    return call.completion.status;
}
