/* Copies and fills. Each takes the time of the host link or of the DRAM's peak rate, and moves its data as it ends. */
#include "device/transfers.h"

#include "device/internal.h"
#include "device/memory/registered/registrations.h"
#include "device/memory/touched.h"
#include "engines/native/native.h"
#include "engines/native/twin.h"
#include "tools/check/hooks.h"

/* What goes between two registrations, or fills one, passes through a buffer of this size. */
enum { BUFFER_BYTES = 64 * 1024 };

/* Rows of registered memory that start no further apart are read with the gaps between them, as that takes less time
 * than a system call for each. */
enum { CLOSE_PITCH = 4096 };

/* The part of a registered source that was read last. */
struct window {
    struct stretch held;
    uint64_t limit; /* the end of the source if its rows are close; else 0, and the window is not used */
    uint8_t bytes[BUFFER_BYTES];
};

/* One side of a transfer. It has a view or a registration, unless it is nowhere that the transfer may use. */
struct side {
    uint64_t address;
    uint8_t *view; /* the host's, of the context's own pages or of a payload */
    const struct registration *registration;
};

static bool side_exists(struct side side)
{
    return side.view || side.registration;
}

static struct side side_after(struct side side, uint64_t bytes)
{
    side.address += bytes;
    side.view = side.view ? side.view + bytes : NULL;
    return side;
}

/* Adds the distance to the last of further pieces, each `*span` long. False if they would overlap, or go too far. */
static bool extend(uint64_t *span, uint64_t further, uint64_t pitch)
{
    uint64_t distance = 0;
    return !further || (pitch >= *span && !__builtin_mul_overflow(further, pitch, &distance) &&
                        !__builtin_add_overflow(*span, distance, span));
}

/* From the first byte of one side of a transfer to its last, or 0. */
static uint64_t span_of(const struct copy_command *copy, uint64_t pitch, uint64_t slice_pitch)
{
    uint64_t span = copy->row_bytes;
    return extend(&span, copy->rows - 1, pitch) && extend(&span, copy->further_slices, slice_pitch) ? span : 0;
}

/* It must lie within one allocation or registration. */
static struct side find_side(const struct memory *memory, struct stretch span, bool writes)
{
    struct side side = {.address = span.start};
    if (!span.bytes)
        return side;
    const struct registration *registration = registration_holding(memory, span);
    if (registration) {
        side.registration = writes && registration->is_read_only ? NULL : registration;
        return side;
    }
    side.view = memory_locate(memory, span.start, span.bytes);
    if (side.view && writes && memory->read_only_count &&
        !address_translate_range(&memory->space, span.start, span.bytes, true))
        side.view = NULL;
    return side;
}

static struct stretch target_span(const struct copy_command *copy)
{
    return (struct stretch){copy->to, span_of(copy, copy->to_pitch, copy->to_slice_pitch)};
}

static struct stretch source_span(const struct copy_command *copy)
{
    return (struct stretch){copy->from, span_of(copy, copy->from_pitch, copy->from_slice_pitch)};
}

static struct side find_target(const struct context *context, const struct copy_command *copy)
{
    return find_side(&context->memory, target_span(copy), true);
}

static struct side find_source(const struct context *context, const struct copy_command *copy, struct text payload)
{
    if (!payload.length)
        return find_side(&context->memory, source_span(copy), false);
    uint64_t span = source_span(copy).bytes;
    bool fits = span && span <= payload.length;
    return (struct side){.view = fits ? (uint8_t *)payload.start : NULL};
}

enum status queue_transfer(struct request *request)
{
    const struct command *command = request->command;
    const struct copy_command *copy = &command->copy;
    bool fills = command->kind == COMMAND_FILL;
    if (!copy->rows || !copy->row_bytes)
        return STATUS_INVALID_VALUE;
    if (!side_exists(find_target(request->context, copy)) ||
        (!fills && !side_exists(find_source(request->context, copy, request->payload)))) {
        checker_transfer_refused(request->context, copy, !fills && !request->payload.length);
        return STATUS_INVALID_VALUE;
    }
    enum status status = enqueue(request, (struct work){fills ? WORK_FILL : WORK_COPY, .copy = *copy});
    if (status != STATUS_OK || !(command->flags & COMMAND_WAITS))
        return status;
    return defer_until(request, (struct mark){command->stream, request->context->last_order});
}

static bool is_on_host(const struct context *context, uint64_t address)
{
    const struct range *range = memory_find(&context->memory, address);
    return range ? range->kind & (MEMORY_PINNED | MEMORY_STAGING) : registration_at(&context->memory, address) != NULL;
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
    __uint128_t bytes = (__uint128_t)work->copy.rows * work->copy.row_bytes * (work->copy.further_slices + 1);
    uint64_t rate = hardware->host.link_bytes_per_second;
    if (path == COPY_WITHIN_DEVICE) {
        rate = hardware->dram.channels * hardware->dram.width_bytes * hardware->dram.hertz;
        bytes *= copies ? 2 : 1;
    }
    uint64_t *free_ps = &device->copy_path_free_ps[path];
    *free_ps = MAX(*free_ps, device->engine->now_ps) + (uint64_t)(bytes * PS_PER_SECOND / rate);
    return *free_ps + hardware->host.copy_latency_ps;
}

static void fill_bytes(uint8_t *bytes, uint64_t count, const struct copy_command *fill)
{
    uint32_t pattern = fill->value_bytes == 4 ? (uint32_t)fill->from : (uint16_t)fill->from * UINT32_C(0x10001);
    if (fill->value_bytes != 2 && fill->value_bytes != 4) {
        memset(bytes, (uint8_t)fill->from, count);
        return;
    }
    uint64_t done = 0;
    for (; done + sizeof pattern <= count; done += sizeof pattern)
        memcpy(bytes + done, &pattern, sizeof pattern);
    memcpy(bytes + done, &pattern, count - done);
}

/* From here on, false means that the program has unmapped registered memory. */
static bool read_registered(const struct memory *memory, struct side from, uint8_t *data, uint64_t bytes)
{
    return registration_transfer(memory, from.registration, (struct stretch){from.address, bytes}, data, false);
}

static bool write_registered(const struct memory *memory, struct side to, uint8_t *data, uint64_t bytes)
{
    return registration_write(memory, to.registration, (struct stretch){to.address, bytes}, data);
}

static bool fill_registered_row(const struct memory *memory, struct side to, const struct copy_command *fill)
{
    uint8_t buffer[BUFFER_BYTES];
    fill_bytes(buffer, MIN(fill->row_bytes, sizeof buffer), fill);
    for (uint64_t done = 0; done < fill->row_bytes; done += sizeof buffer)
        if (!write_registered(memory, side_after(to, done), buffer, MIN(fill->row_bytes - done, sizeof buffer)))
            return false;
    return true;
}

static bool fill_row(const struct memory *memory, struct side to, const struct copy_command *fill)
{
    struct stretch row = {to.address, fill->row_bytes};
    if (!to.view)
        return fill_registered_row(memory, to, fill);
    if (!fill->from) {
        memory_clear(memory, row);
        return true;
    }
    memory_expect_dense(memory, row);
    fill_bytes(to.view, row.bytes, fill);
    return true;
}

static bool copy_between_registrations(const struct memory *memory, struct side to, struct side from, uint64_t bytes)
{
    uint8_t buffer[BUFFER_BYTES];
    for (uint64_t done = 0; done < bytes; done += sizeof buffer) {
        uint64_t piece = MIN(bytes - done, sizeof buffer);
        if (!read_registered(memory, side_after(from, done), buffer, piece) ||
            !write_registered(memory, side_after(to, done), buffer, piece))
            return false;
    }
    return true;
}

/* Gives a row of a registered source a view in the window. Rows come in the order of their addresses. */
static bool view_in_window(const struct memory *memory, struct window *window, struct side *row, uint64_t bytes)
{
    if (row->address + bytes > window->held.start + window->held.bytes) {
        window->held = (struct stretch){row->address, MIN(sizeof window->bytes, window->limit - row->address)};
        if (!read_registered(memory, *row, window->bytes, window->held.bytes))
            return false;
    }
    row->view = window->bytes + (row->address - window->held.start);
    return true;
}

static bool copy_row(const struct memory *memory, struct window *window, struct side to, struct side from,
                     uint64_t bytes)
{
    if (window->limit && !view_in_window(memory, window, &from, bytes))
        return false;
    if (!to.view)
        return from.view ? write_registered(memory, to, from.view, bytes)
                         : copy_between_registrations(memory, to, from, bytes);
    memory_expect_dense(memory, (struct stretch){to.address, bytes});
    if (!from.view)
        return read_registered(memory, from, to.view, bytes);
    memmove(to.view, from.view, bytes);
    return true;
}

/* Tells the checker and the L2 of a row that has been written in the context's own pages. */
static void note_row(struct context *context, struct stretch row, uint64_t source)
{
    const struct device *device = context->device;
    struct engine *engine = device->engine == device->options.warming ? device->options.timed : device->engine;
    if (context->shadow)
        shadow_note_write(context->shadow, row.start, row.bytes, source);
    if (engine->take_copy && !is_on_host(context, row.start))
        engine->take_copy(engine, &context->memory.space, row.start, row.bytes);
}

/* The same transfer, with rows that adjoin on both sides made one. */
static struct copy_command join_rows(const struct work *work)
{
    struct copy_command copy = work->copy;
    if (copy.to_pitch == copy.row_bytes && (work->kind == WORK_FILL || copy.from_pitch == copy.row_bytes) &&
        (work->kind == WORK_COPY || copy.row_bytes % MAX(copy.value_bytes, 1) == 0)) {
        copy.row_bytes *= copy.rows;
        copy.rows = 1;
    }
    return copy;
}

static bool transfer_rows(struct context *context, const struct work *work, struct side to, struct side from)
{
    const struct copy_command copy = join_rows(work);
    const struct memory *memory = &context->memory;
    bool copies = work->kind == WORK_COPY;
    bool has_close_rows = from.registration && MAX(copy.from_pitch, copy.row_bytes) <= CLOSE_PITCH;
    struct window window;
    window.held = (struct stretch){0};
    window.limit = has_close_rows ? copy.from + source_span(&copy).bytes : 0;
    for (uint64_t slice = 0; slice <= copy.further_slices; slice++)
        for (uint64_t row = 0; row < copy.rows; row++) {
            struct side target = side_after(to, slice * copy.to_slice_pitch + row * copy.to_pitch);
            struct side source = side_after(from, slice * copy.from_slice_pitch + row * copy.from_pitch);
            if (!(copies ? copy_row(memory, &window, target, source, copy.row_bytes) : fill_row(memory, target, &copy)))
                return false;
            if (target.view)
                note_row(context, (struct stretch){target.address, copy.row_bytes},
                         copies && !work->payload_bytes ? source.address : 0);
        }
    return true;
}

static bool transfer_on_host(struct context *context, const struct work *work, struct side to, struct side from)
{
    bool is_done = transfer_rows(context, work, to, from);
    return registrations_flush(&context->memory) && is_done;
}

/* Only the bytes concerned cross to or from the card. */
static bool transfer_with_twin(struct context *context, const struct work *work, struct side to, struct side from)
{
    const struct copy_command *copy = &work->copy;
    struct twin *twin = context->memory.twin;
    uint64_t span = target_span(copy).bytes;
    bool copies = work->kind == WORK_COPY;
    if (!work->payload_bytes && to.view && !from.registration && twin_transfer(twin, copy, !copies))
        return true;
    if (from.view && !work->payload_bytes)
        twin_fetch(twin, copy->from, source_span(copy).bytes);
    if (!to.view)
        return transfer_on_host(context, work, to, from);
    if (span > copy->row_bytes)
        twin_fetch(twin, copy->to, span);
    bool is_done = transfer_on_host(context, work, to, from);
    twin_store(twin, copy->to, span);
    if (copies && !is_on_host(context, copy->to))
        twin_note_pointers(twin, to.view - copy->to % sizeof(uint32_t), span + copy->to % sizeof(uint32_t));
    return is_done;
}

static void fail_for_unmapped_memory(struct context *context)
{
    if (context->status == STATUS_OK)
        device_report(context->device, "the program unmapped registered memory that the GPU was still to use");
    context_fail(context, STATUS_ILLEGAL_ADDRESS);
}

void settle_registered_memory(struct context *context)
{
    if (context->memory.space.registered && !stand_ins_settle(&context->memory))
        fail_for_unmapped_memory(context);
}

void transfer_finish(struct context *context, const struct work *work)
{
    bool copies = work->kind == WORK_COPY;
    struct side to = find_target(context, &work->copy);
    struct side from = copies ? find_source(context, &work->copy, work_payload(work)) : (struct side){0};
    if (!side_exists(to) || (copies && !side_exists(from))) {
        checker_transfer_refused(context, &work->copy, copies && !work->payload_bytes);
        device_report(context->device,
                      "memory was freed or made read-only while a copy or a fill that uses it was queued");
        context_fail(context, STATUS_ILLEGAL_ADDRESS);
        return;
    }
    settle_registered_memory(context);
    if (!(context->memory.twin ? transfer_with_twin : transfer_on_host)(context, work, to, from))
        fail_for_unmapped_memory(context);
    offload_check_data(context);
    deadlock_reset_watch(context->device);
}
