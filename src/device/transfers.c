/* Copies and fills, as work in a stream. Each takes the time of the host link or of the DRAM's peak rate, and moves its
 * data as it ends. */
#include "device/transfers.h"

#include "device/internal.h"
#include "device/memory/registered/registrations.h"
#include "device/memory/transfer/transfer.h"
#include "engines/native/native.h"
#include "tools/check/hooks.h"

enum status queue_transfer(struct request *request)
{
    const struct command *command = request->command;
    const struct copy_command *copy = &command->copy;
    bool is_fill = command->kind == COMMAND_FILL;
    if (!copy->rows || !copy->row_bytes)
        return STATUS_INVALID_VALUE;
    struct memory_transfer transfer;
    if (!transfer_prepare(&transfer, &request->context->memory, copy, is_fill, request->payload)) {
        checker_transfer_refused(request->context, copy, !is_fill && !transfer.has_inline_source);
        return STATUS_INVALID_VALUE;
    }
    enum status status = enqueue(request, (struct work){.kind = is_fill ? WORK_FILL : WORK_COPY, .copy = *copy});
    if (status != STATUS_OK || !(command->flags & COMMAND_WAITS))
        return status;
    return defer_until(request, (struct mark){.stream = command->stream, .order = request->context->last_order});
}

static enum copy_path path_of(const struct memory *memory, const struct work *work)
{
    if (transfer_crosses_link_at(memory, work->copy.to))
        return COPY_TO_HOST;
    if (work->kind == WORK_COPY && (work->payload_bytes || transfer_crosses_link_at(memory, work->copy.from)))
        return COPY_TO_DEVICE;
    return COPY_WITHIN_DEVICE;
}

uint64_t transfer_begin(struct context *context, const struct work *work)
{
    struct device *device = context->device;
    const struct hardware *hardware = device->options.hardware;
    enum copy_path path = path_of(&context->memory, work);
    __uint128_t bytes = (__uint128_t)work->copy.rows * work->copy.row_bytes * (work->copy.further_slices + 1);
    uint64_t bytes_per_second = hardware->host.link_bytes_per_second;
    if (path == COPY_WITHIN_DEVICE) {
        bytes_per_second = hardware->dram.channels * hardware->dram.width_bytes * hardware->dram.hertz;
        /* The DRAM both reads and writes a copy's bytes. */
        if (work->kind == WORK_COPY)
            bytes *= 2;
    }
    uint64_t *free_ps = &device->copy_path_free_ps[path];
    *free_ps = MAX(*free_ps, device->engine->now_ps) + (uint64_t)(bytes * PS_PER_SECOND / bytes_per_second);
    return *free_ps + hardware->host.copy_latency_ps;
}

/* TEMPORARY: until the timed engine listens for itself. */
static void warm_caches(struct memory_listener *listener, struct memory *memory, const struct memory_write *write)
{
    (void)listener;
    const struct device *device = CONTAINER_OF(memory, struct context, memory)->device;
    struct engine *engine = device->engine == device->options.warming ? device->options.timed : device->engine;
    if (write->is_transfer && engine->take_copy && !transfer_crosses_link_at(memory, write->target.start))
        engine->take_copy(engine, &memory->space, write->target.start, write->target.bytes);
}

void copy_warming_attach(struct memory_listener *listener, struct physical_memory *physical)
{
    *listener = (struct memory_listener){.on_write = warm_caches};
    physical_memory_add_listener(physical, listener);
}

static void fail_for_unmapped_memory(struct context *context)
{
    if (context->status == STATUS_OK)
        device_report(context->device, "the program unmapped registered memory that the GPU was still to use");
    context_fail(context, STATUS_ILLEGAL_ADDRESS);
}

void settle_registered_memory(struct context *context)
{
    if (!context->memory.space.registered)
        return;
    if (!registered_cache_flush(&context->memory))
        fail_for_unmapped_memory(context);
}

void transfer_finish(struct context *context, const struct work *work)
{
    struct memory_transfer transfer;
    if (!transfer_prepare(&transfer, &context->memory, &work->copy, work->kind == WORK_FILL, work_payload(work))) {
        checker_transfer_refused(context, &work->copy, !transfer.is_fill && !transfer.has_inline_source);
        device_report(context->device,
                      "memory was freed or made read-only while a copy or a fill that uses it was queued");
        context_fail(context, STATUS_ILLEGAL_ADDRESS);
        return;
    }
    settle_registered_memory(context);
    if (!transfer_perform(&transfer, &context->memory))
        fail_for_unmapped_memory(context);
    offload_check_data(context);
    deadlock_reset_watch(context->device);
}
