#include "device/memory_commands.h"

#include "device/memory/host/host_limits.h"
#include "device/memory/mappings.h"
#include "device/memory/registered/registrations.h"
#include "tools/check/hooks.h"

#include <inttypes.h>

static struct stretch stretch_of(const struct request *request)
{
    return (struct stretch){request->command->memory.address, request->command->memory.bytes};
}

/* The program sees only that memory has run out, so the user is told if the host, and not the GPU, has none. */
static enum status explain_shortage(const struct request *request, uint64_t bytes, enum status status)
{
    struct context *context = request->context;
    if (status != STATUS_OUT_OF_MEMORY || !context->memory.host_refusal)
        return status;
    struct error error;
    error_write(&error, "the host has refused an allocation of %" PRIu64 " bytes", bytes);
    error_append_cause(&error, context->memory.host_refusal);
    device_report(context->device, "%s", error.message);
    return status;
}

enum status count_free_memory(struct request *request)
{
    const struct device *device = request->context->device;
    request->reply.values[0] = device->physical.device_pages_left * PAGE_BYTES;
    request->reply.values[1] = device->options.hardware->dram.size_bytes;
    return STATUS_OK;
}

enum status allocate_memory(struct request *request)
{
    const struct command *command = request->command;
    struct context *context = request->context;
    uint32_t kind = command->memory.kind;
    uint64_t align = MAX(command->memory.address, 1), bytes = command->memory.bytes;
    bool is_unbacked = command->flags & COMMAND_UNBACKED;
    if (!is_power_of_two(kind) || kind == MEMORY_MODULE || kind > MEMORY_BACKING || !is_power_of_two(align))
        return STATUS_INVALID_VALUE;
    if (kind & (MEMORY_RESERVED | MEMORY_BACKING) && (!bytes || bytes % PAGE_BYTES || is_unbacked))
        return STATUS_INVALID_VALUE;
    struct range *range =
        (is_unbacked ? memory_allocate_unbacked : memory_allocate)(&context->memory, bytes, align, kind);
    if (!range)
        return explain_shortage(request, bytes, STATUS_OUT_OF_MEMORY);
    range->flags = command->memory.flags;
    if (command->flags & COMMAND_IN_ORDER)
        checker_allocated_in_stream(request, range->start);
    request->reply.values[0] = range->start;
    return STATUS_OK;
}

void reply_with_bounds(struct request *request)
{
    const struct range *range = memory_find(&request->context->memory, request->reply.values[0]);
    if (!range)
        return;
    request->reply.values[REPLY_ALLOCATION_START] = range->start;
    request->reply.values[REPLY_ALLOCATION_END] = range->start + range->bytes;
}

/* The allocation that a client made at an address, if it is of one of the kinds. */
static struct range *clients_allocation(const struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = memory_find(&context->memory, address);
    return range && range->start == address && !(range->kind & MEMORY_MODULE) && range->kind & kinds ? range : NULL;
}

enum status context_free(struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = clients_allocation(context, address, kinds);
    if (!range)
        return STATUS_INVALID_VALUE;
    memory_free(&context->memory, range);
    return STATUS_OK;
}

enum status release_memory(struct request *request)
{
    return context_free(request->context, request->command->memory.address, request->command->memory.kind);
}

enum status queue_release(struct request *request)
{
    uint64_t address = request->command->memory.address;
    if (!clients_allocation(request->context, address, ORDERED_MEMORY))
        return STATUS_INVALID_VALUE;
    return enqueue(request, (struct work){WORK_FREE, .address = address});
}

enum status set_backed(struct request *request)
{
    struct context *context = request->context;
    struct range *range = clients_allocation(context, request->command->memory.address, MEMORY_DEVICE);
    if (!range)
        return STATUS_INVALID_VALUE;
    if (!request->command->memory.flags) {
        memory_unback(&context->memory, range);
        return STATUS_OK;
    }
    if (!memory_back(&context->memory, range))
        return explain_shortage(request, range->requested_bytes, STATUS_OUT_OF_MEMORY);
    return STATUS_OK;
}

enum status relocate_memory(struct request *request)
{
    return memory_relocate(&request->context->memory, request->command->memory.address) ? STATUS_OK
                                                                                        : STATUS_INVALID_VALUE;
}

enum status find_memory(struct request *request)
{
    const struct range *range = memory_find(&request->context->memory, request->command->memory.address);
    if (range)
        memcpy(request->reply.values, (uint64_t[]){range->kind, range->start, range->requested_bytes, range->flags},
               sizeof request->reply.values);
    return STATUS_OK;
}

enum status find_serial(struct request *request)
{
    const struct range *range = memory_find(&request->context->memory, request->command->memory.address);
    if (!range)
        return STATUS_INVALID_VALUE;
    request->reply.values[0] = range->serial;
    return STATUS_OK;
}

enum status write_at_once(struct request *request)
{
    struct context *context = request->context;
    uint64_t address = request->command->memory.address, bytes = request->payload.length;
    uint8_t *to = memory_view(&context->memory, address, bytes);
    if (!to || !address_translate_range(&context->memory.space, address, bytes, true))
        return STATUS_INVALID_VALUE;
    memcpy(to, request->payload.start, bytes);
    context_note_write(context, address, bytes);
    return STATUS_OK;
}

enum status move_pages(struct request *request)
{
    const struct copy_command *move = &request->command->copy;
    struct stretch from = {move->from, move->row_bytes};
    return explain_shortage(request, from.bytes, mappings_move(&request->context->memory, move->to, from));
}

enum status alias_pages(struct request *request)
{
    const struct copy_command *alias = &request->command->copy;
    struct stretch from = {alias->from, alias->row_bytes};
    return explain_shortage(request, from.bytes, mappings_alias(&request->context->memory, alias->to, from));
}

enum status drop_alias(struct request *request)
{
    return mappings_drop_alias(&request->context->memory, stretch_of(request));
}

enum status protect_pages(struct request *request)
{
    return mappings_protect(&request->context->memory, stretch_of(request), request->command->memory.flags);
}

enum status register_memory(struct request *request)
{
    struct memory *memory = &request->context->memory;
    if (!memory_has_program(memory))
        return STATUS_NOT_SUPPORTED;
    struct stretch stretch = stretch_of(request);
    enum status status = memory_register(memory, stretch, request->command->memory.flags, &request->reply.values[0]);
    return explain_shortage(request, stretch.bytes, status);
}

enum status unregister_memory(struct request *request)
{
    return memory_unregister(&request->context->memory, request->command->memory.address);
}
