/* Calls on the guest's driver, for the programs inside a guest. */
#pragma once

#include "protocol/command.h"
#include "protocol/guest.h"

/* Sends a command through the driver's open `device`. It waits only if there is a `reply` to fill. `reply_payload` may
 * be null. */
enum status guest_call(int device, const struct command *command, const void *payload, struct reply *reply,
                       void *reply_payload);

/* Makes the command that asks the host for a service. */
static inline struct command guest_service(enum guest_service service, uint64_t word, size_t payload_bytes)
{
    return (struct command){
        .kind = HEDDLE_PLATFORM, .payload_bytes = (uint32_t)payload_bytes, .handle = service, .index = word};
}
