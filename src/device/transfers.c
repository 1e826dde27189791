/* Copies and fills. Each takes the time of the host link or of the DRAM's peak rate, and moves its data as it ends. */
#include "device/internal.h"

/* The host's view of `rows` rows, if they lie within one allocation. */
static uint8_t *view_rows(const struct context *context, const struct copy_command *copy, uint64_t start,
                          uint64_t pitch)
{
    uint64_t span = 0;
    if (__builtin_mul_overflow(copy->rows - 1, pitch, &span) || __builtin_add_overflow(span, copy->row_bytes, &span) ||
        (copy->rows > 1 && pitch < copy->row_bytes))
        return NULL;
    return memory_view(&context->memory, start, span);
}

static const uint8_t *view_source(const struct context *context, const struct copy_command *copy, struct text payload)
{
    if (!payload.length)
        return view_rows(context, copy, copy->from, copy->from_pitch);
    bool fits = copy->from_pitch == copy->row_bytes && payload.length / copy->rows == copy->row_bytes;
    return fits ? (const uint8_t *)payload.start : NULL;
}

enum status queue_transfer(struct request *request)
{
    const struct command *command = request->command;
    const struct copy_command *copy = &command->copy;
    bool fills = command->kind == COMMAND_FILL;
    if (!copy->rows || !copy->row_bytes || !view_rows(request->context, copy, copy->to, copy->to_pitch) ||
        (!fills && !view_source(request->context, copy, request->payload)))
        return STATUS_INVALID_VALUE;
    struct work *work = NULL;
    enum status status = enqueue(request, (struct work){fills ? WORK_FILL : WORK_COPY, .copy = *copy}, &work);
    if (status != STATUS_OK || !(command->flags & COMMAND_WAITS))
        return status;
    return defer_until(request, (struct mark){command->stream, work->order});
}

static bool is_on_host(const struct context *context, uint64_t address)
{
    const struct range *range = memory_find(&context->memory, address);
    return range && range->kind & (MEMORY_PINNED | MEMORY_STAGING);
}

uint64_t transfer_begin(struct context *context, const struct work *work)
{
    struct device *device = context->device;
    const struct hardware *hardware = device->options.hardware;
    bool copies = work->kind == WORK_COPY;
    enum copy_path path = is_on_host(context, work->copy.to) ? COPY_TO_HOST
                          : copies && (work->payload_bytes || is_on_host(context, work->copy.from))
                              ? COPY_TO_DEVICE
                              : COPY_WITHIN_DEVICE;
    __uint128_t bytes = (__uint128_t)work->copy.rows * work->copy.row_bytes;
    uint64_t rate = hardware->host.link_bytes_per_second;
    if (path == COPY_WITHIN_DEVICE) {
        rate = hardware->dram.channels * hardware->dram.width_bytes * hardware->dram.hertz;
        bytes *= copies ? 2 : 1;
    }
    uint64_t *free_ps = &device->copy_path_free_ps[path];
    *free_ps = MAX(*free_ps, device->engine->now_ps) + (uint64_t)(bytes * PS_PER_SECOND / rate);
    return *free_ps + hardware->host.copy_latency_ps;
}

void transfer_finish(struct context *context, const struct work *work)
{
    const struct copy_command *copy = &work->copy;
    uint8_t *to = view_rows(context, copy, copy->to, copy->to_pitch);
    struct text payload = {(const char *)work->payload, work->payload_bytes};
    const uint8_t *from = work->kind == WORK_COPY ? view_source(context, copy, payload) : NULL;
    if (!to || (work->kind == WORK_COPY && !from)) {
        device_report(context->device, "memory was freed while a copy or a fill that uses it was queued");
        context_fail(context, STATUS_ILLEGAL_ADDRESS);
        return;
    }
    for (uint64_t row = 0; row < copy->rows; row++) {
        memory_expect_dense(&context->memory, copy->to + row * copy->to_pitch, copy->row_bytes);
        if (from)
            memmove(to + row * copy->to_pitch, from + row * copy->from_pitch, copy->row_bytes);
        else
            memset(to + row * copy->to_pitch, (uint8_t)copy->from, copy->row_bytes);
    }
    deadlock_reset_watch(context->device);
}
