#include "attach/library/direct.h"

#include "device/commands/commands.h"
#include "device/lifecycle.h"
#include "device/run.h"

#include <stdio.h>

static void answer(struct client *client, uint32_t slot, const struct reply *reply, const void *payload)
{
    (void)slot;
    struct direct *direct = CONTAINER_OF(client, struct direct, client);
    direct->answered = true;
    direct->reply = *reply;
    if (reply->payload_bytes)
        memcpy(direct->payload, payload, reply->payload_bytes);
}

bool direct_open(struct direct *direct, struct system *system, struct error *error)
{
    direct->client.answer = answer;
    direct->system = system;
    direct->keep_waiting = NULL;
    direct->context = context_open(system, &direct->client, error);
    return direct->context != NULL;
}

enum status direct_call(struct direct *direct, struct command command, const void *payload)
{
    struct error error;
    command.reply_slot = 1;
    command.flags |= COMMAND_ALONE;
    direct->answered = false;
    context_execute(direct->context, &command, payload);
    while (!direct->answered) {
        if (!system_advance(direct->system, &error))
            return STATUS_UNKNOWN;
        if (direct->keep_waiting && !direct->keep_waiting(direct->listener))
            return STATUS_UNLOADING;
    }
    return direct->reply.status;
}

void direct_print_output(struct direct *direct)
{
    while (direct->reply.has_output) {
        direct_call(direct, (struct command){.kind = COMMAND_TAKE_OUTPUT}, NULL);
        FILE *stream = direct->reply.values[0] ? stderr : stdout;
        fwrite(direct->payload, 1, direct->reply.payload_bytes, stream);
    }
}

void *direct_view(const struct direct *direct, uint64_t address)
{
    return memory_view_allocation(&direct->context->memory, address);
}

uint64_t direct_allocate(struct direct *direct, enum memory_kind kind, const void *data, size_t bytes)
{
    struct command command = {.kind = COMMAND_ALLOCATE, .memory = {.bytes = bytes, .kind = kind}};
    if (direct_call(direct, command, NULL) != STATUS_OK)
        return 0;
    uint64_t address = direct->reply.values[0];
    if (data)
        memcpy(direct_view(direct, address), data, bytes);
    return address;
}

enum status direct_load_module(struct direct *direct, const char *name, struct text image, uint32_t *module)
{
    uint64_t staged = direct_allocate(direct, MEMORY_STAGING, image.start, image.length);
    struct command command = {.kind = COMMAND_LOAD_MODULE,
                              .payload_bytes = (uint32_t)strnlen(name, MAX_PAYLOAD_BYTES),
                              .memory = {.address = staged, .bytes = image.length, .kind = MEMORY_STAGING}};
    enum status status = direct_call(direct, command, name);
    *module = (uint32_t)direct->reply.values[0];
    direct_call(direct, (struct command){.kind = COMMAND_FREE, .memory = command.memory}, NULL);
    return status;
}

enum status direct_find_kernel(struct direct *direct, uint32_t module, struct text name,
                               const struct kernel_description **description)
{
    *description = (const struct kernel_description *)direct->payload;
    uint32_t length = (uint32_t)MIN(name.length, MAX_PAYLOAD_BYTES);
    return direct_call(direct, (struct command){.kind = COMMAND_FIND_KERNEL, .payload_bytes = length, .handle = module},
                       name.start);
}
