/* The command decoder, and the commands that concern only memory or the hardware's description. */
#include "base/float_mode.h"
#include "device/internal.h"

struct device_description describe_hardware(const struct hardware *hardware)
{
    const struct sm_config *sm = &hardware->sm;
    struct device_description description = {
        .major = hardware->compute_capability / 10,
        .minor = hardware->compute_capability % 10,
        .sm_count = sm->count,
        .sm_khz = sm->hertz / 1000,
        .memory_khz = hardware->dram.hertz / 1000,
        .memory_bytes = hardware->dram.size_bytes,
        .memory_bus_bits = hardware->dram.channels * hardware->dram.width_bytes * 8 / 2,
        .l2_bytes = MIN(hardware->l2.size_bytes, INT32_MAX),
        .sm_threads = sm->max_warps * WARP_SIZE,
        .sm_ctas = sm->max_ctas,
        .sm_registers = sm->registers,
        .sm_shared_bytes = hardware_max_carve_out(sm),
        .cta_threads = max_cta_threads(sm),
        .cta_shared_bytes = MIN(max_cta_shared_bytes(sm), DEFAULT_SHARED_LIMIT),
        .cta_shared_opt_in_bytes = max_cta_shared_bytes(sm),
        .cta_reserved_shared_bytes = sm->shared.reserved_bytes,
        .single_to_double_ratio = sm->units[UNIT_FP32].lanes / sm->units[UNIT_FP64].lanes,
    };
    snprintf(description.name, sizeof description.name, "%s", hardware->name);
    return description;
}

static enum status describe(struct request *request)
{
    request->reply_payload = &request->context->device->description;
    request->reply.payload_bytes = sizeof(struct device_description);
    return STATUS_OK;
}

static enum status memory_info(struct request *request)
{
    const struct device *device = request->context->device;
    request->reply.values[0] = device->physical.device_pages_left * PAGE_BYTES;
    request->reply.values[1] = device->options.hardware->dram.size_bytes;
    return STATUS_OK;
}

static enum status allocate(struct request *request)
{
    const struct command *command = request->command;
    uint32_t kind = command->memory.kind;
    uint64_t align = MAX(command->memory.address, 1);
    if (!is_power_of_two(kind) || kind == MEMORY_MODULE || kind > MEMORY_BACKING || !is_power_of_two(align) ||
        (kind >= MEMORY_RESERVED && (!command->memory.bytes || command->memory.bytes % PAGE_BYTES)))
        return STATUS_INVALID_VALUE;
    struct range *range = memory_allocate(&request->context->memory, command->memory.bytes, align, kind);
    if (!range)
        return STATUS_OUT_OF_MEMORY;
    range->flags = command->memory.flags;
    if (request->context->shadow)
        shadow_note_allocation(request->context->shadow, range);
    request->reply.values[0] = range->start;
    return STATUS_OK;
}

static struct range *freeable(const struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = memory_find(&context->memory, address);
    return range && range->start == address && !(range->kind & MEMORY_MODULE) && range->kind & kinds ? range : NULL;
}

enum status context_free(struct context *context, uint64_t address, uint32_t kinds)
{
    struct range *range = freeable(context, address, kinds);
    if (range)
        memory_free(&context->memory, range);
    return range ? STATUS_OK : STATUS_INVALID_VALUE;
}

static enum status release(struct request *request)
{
    return context_free(request->context, request->command->memory.address, request->command->memory.kind);
}

static enum status queue_release(struct request *request)
{
    uint64_t address = request->command->memory.address;
    return freeable(request->context, address, ORDERED_MEMORY)
               ? enqueue(request, (struct work){WORK_FREE, .address = address})
               : STATUS_INVALID_VALUE;
}

static enum status find_memory(struct request *request)
{
    const struct range *range = memory_find(&request->context->memory, request->command->memory.address);
    if (range)
        memcpy(request->reply.values, (uint64_t[]){range->kind, range->start, range->requested_bytes, range->flags},
               sizeof request->reply.values);
    return STATUS_OK;
}

static enum status write_at_once(struct request *request)
{
    uint8_t *to = memory_view(&request->context->memory, request->command->memory.address, request->payload.length);
    if (!to)
        return STATUS_INVALID_VALUE;
    memcpy(to, request->payload.start, request->payload.length);
    context_note_write(request->context, request->command->memory.address, request->payload.length);
    return STATUS_OK;
}

static enum status move_pages(struct request *request)
{
    const struct copy_command *move = &request->command->copy;
    return memory_move_pages(&request->context->memory, move->to, move->from, move->row_bytes) ? STATUS_OK
                                                                                               : STATUS_INVALID_VALUE;
}

enum command_traits {
    OUTLIVES_FAILURE = 1, /* it still works in a context whose kernel has failed */
    IS_FREE = 2,          /* the driver's own business, which costs the program no time */
    ONLY_QUEUES = 4,      /* so a graph or a kernel may give it too */
};

static const struct {
    command_handler *handle;
    unsigned traits;
} commands[COMMAND_KINDS] = {
    [COMMAND_DESCRIBE] = {describe, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_MEMORY_INFO] = {memory_info},
    [COMMAND_ALLOCATE] = {allocate},
    [COMMAND_FREE] = {release},
    [COMMAND_FIND_MEMORY] = {find_memory, IS_FREE},
    [COMMAND_COPY] = {queue_transfer, ONLY_QUEUES},
    [COMMAND_FILL] = {queue_transfer, ONLY_QUEUES},
    [COMMAND_LOAD_MODULE] = {load_module, IS_FREE},
    [COMMAND_FIND_KERNEL] = {find_kernel, IS_FREE},
    [COMMAND_FIND_VARIABLE] = {find_variable, IS_FREE},
    [COMMAND_OCCUPANCY] = {query_occupancy},
    [COMMAND_LAUNCH] = {queue_launch, ONLY_QUEUES},
    [COMMAND_CREATE_STREAM] = {create_stream},
    [COMMAND_DESTROY_STREAM] = {destroy_stream},
    [COMMAND_CREATE_EVENT] = {create_event},
    [COMMAND_DESTROY_EVENT] = {destroy_event},
    [COMMAND_RECORD_EVENT] = {record_event, ONLY_QUEUES},
    [COMMAND_AWAIT_EVENT] = {await_event, ONLY_QUEUES},
    [COMMAND_EVENT_TIME] = {event_time},
    [COMMAND_WAIT_CONTEXT] = {wait_for_context},
    [COMMAND_WAIT_STREAM] = {wait_for_stream},
    [COMMAND_WAIT_EVENT] = {wait_for_event},
    [COMMAND_LIMIT] = {access_limit},
    [COMMAND_TAKE_OUTPUT] = {take_output, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_FREE_IN_ORDER] = {queue_release},
    [COMMAND_RETIRE] = {retire_memory},
    [COMMAND_HOLD] = {queue_hold, ONLY_QUEUES},
    [COMMAND_AWAIT_HOLD] = {await_hold, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_RELEASE_HOLD] = {release_hold, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_END_HOLDS] = {end_holds, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_WRITE] = {write_at_once, IS_FREE},
    [COMMAND_MOVE_PAGES] = {move_pages},
    [COMMAND_UNLOAD_MODULE] = {unload_module, IS_FREE},
    [COMMAND_NEXT_KERNEL] = {next_kernel, IS_FREE},
    [COMMAND_LOAD_GRAPH] = {load_graph, IS_FREE},
    [COMMAND_UNLOAD_GRAPH] = {unload_graph, IS_FREE},
    [COMMAND_LAUNCH_GRAPH] = {queue_graph, ONLY_QUEUES},
    [COMMAND_NAME_RANGES] = {name_ranges, IS_FREE},
    [COMMAND_CONTROL] = {control, OUTLIVES_FAILURE | IS_FREE},
};

static enum status decode(struct request *request)
{
    struct context *context = request->context;
    unsigned kind = request->command->kind;
    if (kind >= COMMAND_KINDS || !commands[kind].handle)
        return STATUS_NOT_SUPPORTED;
    if (context->status != STATUS_OK && !(commands[kind].traits & OUTLIVES_FAILURE))
        return context->status;
    if (!(commands[kind].traits & IS_FREE) && !(request->command->flags & COMMAND_CONTINUES))
        context->clock_ps += context->device->options.hardware->host.call_ps;
    struct results *results = &context->device->results;
    results->end_ps = MAX(results->end_ps, context->clock_ps);
    struct stream *stream = context_stream(context, request->command->stream);
    request->stream = stream && !stream->is_destroyed && !stream->owner ? stream : NULL;
    request->time_ps = context->clock_ps;
    return commands[kind].handle(request);
}

enum status queue_in_stream(struct context *context, struct stream *stream, struct command command, struct text payload,
                            uint64_t time_ps)
{
    struct request request = {context, &command, payload, stream, time_ps};
    command.flags = 0;
    if (command.kind == COMMAND_NOTHING)
        return enqueue(&request, (struct work){WORK_NOTHING});
    return command.kind < COMMAND_KINDS && commands[command.kind].traits & ONLY_QUEUES
               ? commands[command.kind].handle(&request)
               : STATUS_NOT_SUPPORTED;
}

void device_execute(struct context *context, const struct command *command, const void *payload)
{
    struct request request = {context, command, {payload ? payload : "", command->payload_bytes}};
    context->device->is_stalled = false;
    struct float_mode mode;
    float_mode_enter(&mode);
    request.reply.status = decode(&request);
    float_mode_leave(&mode);
    if (command->reply_slot && !request.deferred)
        context_answer(context, command->reply_slot, request.reply, request.reply_payload);
    else if (request.reply.status != STATUS_OK)
        context_fail(context, request.reply.status);
}
