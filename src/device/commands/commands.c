/* The command decoder, and the command that describes the hardware. */
#include "base/host/float_mode.h"
#include "device/internal.h"
#include "device/memory_commands.h"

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

enum command_traits {
    OUTLIVES_FAILURE = 1, /* it still works in a context whose kernel has failed */
    IS_FREE = 2,          /* the driver's own business, which costs the program no time */
    ONLY_QUEUES = 4,      /* so a graph or a kernel may give it too */
    GIVES_ADDRESS = 8,    /* so its reply gets the bounds of that allocation */
};

static const struct {
    command_handler *handle;
    unsigned traits;
} commands[COMMAND_KINDS] = {
    [COMMAND_DESCRIBE] = {describe, OUTLIVES_FAILURE | IS_FREE},
    [COMMAND_MEMORY_INFO] = {count_free_memory},
    [COMMAND_ALLOCATE] = {allocate_memory, GIVES_ADDRESS},
    [COMMAND_FREE] = {release_memory},
    [COMMAND_FIND_MEMORY] = {find_memory, IS_FREE},
    [COMMAND_COPY] = {queue_transfer, ONLY_QUEUES},
    [COMMAND_FILL] = {queue_transfer, ONLY_QUEUES},
    [COMMAND_LOAD_MODULE] = {load_module, IS_FREE},
    [COMMAND_FIND_KERNEL] = {find_kernel, IS_FREE},
    [COMMAND_FIND_VARIABLE] = {find_variable, IS_FREE | GIVES_ADDRESS},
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
    [COMMAND_SET_BACKED] = {set_backed, IS_FREE},
    [COMMAND_ALIAS_PAGES] = {alias_pages},
    [COMMAND_DROP_ALIAS] = {drop_alias},
    [COMMAND_PROTECT] = {protect_pages, IS_FREE},
    [COMMAND_REGISTER] = {register_memory},
    [COMMAND_UNREGISTER] = {unregister_memory, OUTLIVES_FAILURE},
    [COMMAND_FIND_SERIAL] = {find_serial, IS_FREE},
    [COMMAND_RELOCATE] = {relocate_memory, IS_FREE},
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
    enum status status = commands[kind].handle(request);
    if (status == STATUS_OK && commands[kind].traits & GIVES_ADDRESS)
        reply_with_bounds(request);
    return status;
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
