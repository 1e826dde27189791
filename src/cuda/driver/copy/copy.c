#include "cuda/driver/copy/copy.h"

#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/memory/memory.h"
#include "cuda/driver/memory/pointers.h"
#include "cuda/driver/streams/callbacks.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"
#include "cuda/driver/textures/arrays.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The most that a copy carries in its command, and the size of a staging buffer. */
enum { INLINE_BYTES = 64 * 1024, STAGING_BYTES = 4 << 20 };

/* Idle staging buffers, each holding the address of the next. A thread that waits must not keep another from copying.
 */
static struct {
    pthread_mutex_t lock;
    void *first;
    uint32_t generation;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Takes an idle staging buffer, or allocates one. Those of an earlier connection are gone. */
static enum status take_staging(void **buffer)
{
    pthread_mutex_lock(&idle.lock);
    if (idle.generation != connection_generation())
        idle.first = NULL;
    idle.generation = connection_generation();
    *buffer = idle.first;
    if (idle.first)
        idle.first = *(void **)idle.first;
    pthread_mutex_unlock(&idle.lock);
    return *buffer ? STATUS_OK : memory_allocate(buffer, STAGING_BYTES, MEMORY_STAGING, 0);
}

static void return_staging(void *buffer)
{
    pthread_mutex_lock(&idle.lock);
    *(void **)buffer = idle.first;
    idle.first = buffer;
    pthread_mutex_unlock(&idle.lock);
}

/* The address of a position in a box. */
static char *box_at(struct box box, struct triple at)
{
    return box.start + at.x + at.y * box.pitch + at.z * box.slice_pitch;
}

/* The distance from the first byte of one side of a copy to just after its last. */
static size_t span_of(struct box box, struct triple size)
{
    return (size.z - 1) * box.slice_pitch + (size.y - 1) * box.pitch + size.x;
}

/* What kind of memory one side of a copy is in. A side within one registration counts as host-visible. */
static enum address_class classify_box(struct box box, struct triple size)
{
    enum address_class class = connection_classify(box.start);
    struct registration found;
    if (class != ADDRESS_PAGEABLE || !registration_find(box.start, &found))
        return class;
    return span_of(box, size) <= found.bytes - (size_t)(box.start - found.start) ? ADDRESS_HOST_VISIBLE
                                                                                 : ADDRESS_PAGEABLE;
}

bool box_is_pageable(struct box box, struct triple size)
{
    return classify_box(box, size) == ADDRESS_PAGEABLE;
}

/* Whether `count` things from `start` on stay within a limit, without overflow. */
static bool fits(uint64_t start, uint64_t count, uint64_t limit)
{
    return count <= limit && start <= limit - count;
}

/* Checks one side of a request, and finds its first byte and its pitches. */
static enum status resolve_side(const struct copy_side *side, struct triple size, struct box *box)
{
    struct triple corner = side->corner;
    if (side->type == TYPE_ARRAY) {
        const struct array *array = object_find(side->array, OBJECT_ARRAY);
        if (!array)
            return STATUS_INVALID_HANDLE;
        *box = (struct box){.start = array->start, .pitch = array->pitch, .slice_pitch = array->pitch * array->rows};
        box->start = box_at(*box, corner);
        return require(fits(corner.x, size.x, array->shape.size.x * element_bytes(array->shape.element)) &&
                       fits(corner.y, size.y, array->rows) && fits(corner.z, size.z, array->slices));
    }
    bool has_rows = size.y > 1 || size.z > 1;
    *box = (struct box){.start = (char *)(side->type == TYPE_HOST ? side->host : side->device),
                        .pitch = side->pitch,
                        .slice_pitch = side->pitch * side->rows};
    if (!box->start || side->type < TYPE_HOST || side->type > TYPE_UNIFIED || (has_rows && size.x > side->pitch) ||
        (size.z > 1 && size.y > side->rows))
        return STATUS_INVALID_VALUE;
    box->start = box_at(*box, corner);
    box->pitch = has_rows ? box->pitch : size.x;
    return require(side->type != TYPE_DEVICE || !box_is_pageable(*box, size));
}

enum status copy_resolve(const struct copy_request *request, struct copy *copy)
{
    *copy = (struct copy){0};
    if (!request || !request->size.x || !request->size.y || !request->size.z)
        return require(request);
    copy->size = request->size;
    return resolve_side(&request->from, copy->size, &copy->from) ?: resolve_side(&request->to, copy->size, &copy->to);
}

static enum status check_side(struct box box, struct triple size)
{
    return box_is_pageable(box, size) ? STATUS_OK : check_addressable(box.start, span_of(box, size));
}

enum status copy_check(const struct copy *copy)
{
    return check_side(copy->to, copy->size) ?: check_side(copy->from, copy->size);
}

/* Does a copy with the host's processor. */
static void copy_on_host(const struct copy *copy)
{
    for (struct triple at = {0}; at.z < copy->size.z; at.z++)
        for (at.y = 0; at.y < copy->size.y; at.y++)
            memmove(box_at(copy->to, at), box_at(copy->from, at), copy->size.x);
}

static void run_host_copy(void *copy)
{
    copy_on_host(copy);
}

struct command copy_on_host_command(struct copy *copy)
{
    return host_callback_command((struct host_request){.function = run_host_copy, .data = copy});
}

struct command copy_command(struct copy copy)
{
    return (struct command){.kind = COMMAND_COPY,
                            .copy = {.to = (uintptr_t)copy.to.start,
                                     .from = (uintptr_t)copy.from.start,
                                     .row_bytes = copy.size.x,
                                     .rows = copy.size.y,
                                     .to_pitch = copy.to.pitch,
                                     .from_pitch = copy.from.pitch,
                                     .further_slices = copy.size.z - 1,
                                     .to_slice_pitch = copy.to.slice_pitch,
                                     .from_slice_pitch = copy.from.slice_pitch}};
}

/* A buffer that holds a copy's rows side by side. */
static struct box packed_box(void *buffer, struct triple size)
{
    return (struct box){.start = buffer, .pitch = size.x, .slice_pitch = size.x * size.y};
}

/* Splits a copy in two at a buffer. The host does the half into the buffer if `host_is_first`, or else the half out. */
static struct staged_copy split_copy(struct copy copy, void *buffer, bool host_is_first)
{
    struct box staged = packed_box(buffer, copy.size);
    struct copy first = {.to = staged, .from = copy.from, .size = copy.size}, second = {copy.to, staged, copy.size};
    return (struct staged_copy){.on_host = host_is_first ? first : second,
                                .on_device = host_is_first ? second : first,
                                .host_is_first = host_is_first};
}

struct staged_copy copy_through(struct copy copy, void *buffer)
{
    return split_copy(copy, buffer, box_is_pageable(copy.from, copy.size));
}

/* Sends a command to a stream, and waits until it is done if that is asked. */
static enum status send(struct command command, const void *payload, uint32_t stream, bool waits)
{
    command.stream = stream;
    command.flags = waits ? COMMAND_WAITS : 0;
    return device_call(command, payload, NULL);
}

/* Does both halves of one piece of a staged copy, and waits for it. `blocks` says whether the program has asked for a
 * wait, which it may then count on. */
static enum status copy_piece(struct staged_copy piece, uint32_t stream, bool blocks)
{
    struct command command = copy_command(piece.on_device);
    command.stream = stream;
    command.flags = COMMAND_WAITS | (blocks ? 0 : COMMAND_ORDERS_NOTHING);
    if (piece.host_is_first)
        copy_on_host(&piece.on_host);
    enum status status = device_call(command, NULL, NULL);
    if (!piece.host_is_first && status == STATUS_OK)
        copy_on_host(&piece.on_host);
    return status;
}

/* Does a copy with one pageable side through a staging buffer, in as many pieces as it takes. */
static enum status copy_staged(struct copy copy, uint32_t stream, bool blocks)
{
    struct triple size = copy.size, step = {MIN(size.x, STAGING_BYTES)};
    step.y = MAX(MIN(size.y, STAGING_BYTES / step.x), 1);
    step.z = MIN(size.z, STAGING_BYTES / step.x / step.y);
    /* A copy that is refused must change nothing, so one of several pieces is checked whole first. */
    void *buffer = NULL;
    bool to_device = box_is_pageable(copy.from, size);
    if (memcmp(&step, &size, sizeof size) != 0)
        RETURN_IF_ERROR(copy_check(&copy));
    enum status status = take_staging(&buffer);
    if (status != STATUS_OK)
        return status;
    for (struct triple at = {0}; at.z < size.z; at.z += step.z)
        for (at.y = 0; at.y < size.y; at.y += step.y)
            for (at.x = 0; at.x < size.x && status == STATUS_OK; at.x += step.x) {
                struct copy piece = {
                    .to = copy.to,
                    .from = copy.from,
                    .size = {MIN(step.x, size.x - at.x), MIN(step.y, size.y - at.y), MIN(step.z, size.z - at.z)}};
                piece.to.start = box_at(copy.to, at);
                piece.from.start = box_at(copy.from, at);
                status = copy_piece(split_copy(piece, buffer, to_device), stream, blocks);
            }
    return_staging(buffer);
    return status;
}

static bool fits_in_command(struct copy copy)
{
    return copy.size.x <= INLINE_BYTES / copy.size.y / copy.size.z;
}

/* Sends a copy with its source as the payload. The source's rows must lie side by side. */
static enum status copy_packed_in_command(struct copy copy, uint32_t stream, bool waits)
{
    struct command command = copy_command(copy);
    command.payload_bytes = (uint32_t)(copy.size.x * copy.size.y * copy.size.z);
    return send(command, copy.from.start, stream, waits);
}

/* Sends a small copy with its source as the payload, packing the rows first if they have gaps. */
static enum status copy_in_command(struct copy copy, uint32_t stream, bool waits)
{
    size_t bytes = copy.size.x * copy.size.y * copy.size.z;
    if (span_of(copy.from, copy.size) == bytes)
        return copy_packed_in_command(copy, stream, waits);
    void *buffer = malloc(bytes);
    if (!buffer)
        return STATUS_OUT_OF_MEMORY;
    struct staged_copy parts = split_copy(copy, buffer, true);
    copy_on_host(&parts.on_host);
    enum status status = copy_packed_in_command(parts.on_device, stream, waits);
    free(buffer);
    return status;
}

/* Waits for a stream's earlier work, before the calling thread reads pageable memory. Such work can write that memory
 * only from a host callback, or where it is partly registered, so most programs are spared the wait. */
static enum status await_writers(uint32_t stream, bool blocks)
{
    if (!callbacks_have_started() && !registrations_exist())
        return STATUS_OK;
    uint16_t flags = COMMAND_CONTINUES | (blocks ? 0 : COMMAND_ORDERS_NOTHING);
    return device_call((struct command){.kind = COMMAND_WAIT_STREAM, .flags = flags, .stream = stream}, NULL, NULL);
}

/* Copies from pageable memory to memory that the device sees. A small asynchronous copy reads its source at once, as
 * NVIDIA's driver does. */
static enum status copy_from_pageable(struct copy copy, uint32_t stream, bool blocks)
{
    if (!fits_in_command(copy))
        return await_writers(stream, blocks) ?: copy_staged(copy, stream, blocks);
    if (blocks)
        RETURN_IF_ERROR(await_writers(stream, true));
    return copy_in_command(copy, stream, blocks);
}

/* Does an ordinary copy in the way that suits the kinds of its two sides. A blocking call returns before the copy is
 * done only if both are device memory. */
static enum status route_copy(struct copy copy, uint32_t stream, bool blocks)
{
    enum address_class to = classify_box(copy.to, copy.size), from = classify_box(copy.from, copy.size);
    if (to != ADDRESS_PAGEABLE && from != ADDRESS_PAGEABLE) {
        bool waits = blocks && (to != ADDRESS_DEVICE || from != ADDRESS_DEVICE || blocking_calls_always_wait());
        return send(copy_command(copy), NULL, stream, waits);
    }
    if (to != ADDRESS_PAGEABLE)
        return copy_from_pageable(copy, stream, blocks);
    if (from != ADDRESS_PAGEABLE)
        return copy_staged(copy, stream, true);
    enum status status = device_call((struct command){.kind = COMMAND_WAIT_STREAM, .stream = stream}, NULL, NULL);
    if (status == STATUS_OK)
        copy_on_host(&copy);
    return status;
}

/* Queues a copy through a buffer of its own, without waiting. The host fills the buffer now, or else in a host function
 * when the stream gets there. */
static enum status copy_through_own_buffer(struct copy copy, uint32_t stream, bool reads_now)
{
    void *buffer = NULL;
    enum status status = copy_check(&copy);
    if (status == STATUS_OK)
        status = memory_allocate(&buffer, sizeof copy + copy.size.x * copy.size.y * copy.size.z, MEMORY_STAGING, 0);
    if (status != STATUS_OK)
        return status;
    struct copy *kept = buffer;
    struct staged_copy parts = split_copy(copy, kept + 1, true);
    *kept = parts.on_host;
    if (reads_now)
        copy_on_host(kept);
    else
        status = callbacks_start() ?: send(copy_on_host_command(kept), NULL, stream, false);
    status = status ?: send(copy_command(parts.on_device), NULL, stream, false);
    memory_free_deferred(buffer);
    return status;
}

/* Does one copy of a batch, and reads its source only when `order` allows. */
static enum status route_batched_copy(struct copy copy, uint32_t stream, enum copy_mode order)
{
    enum address_class from = classify_box(copy.from, copy.size);
    /* A copy to pageable memory waits for the stream, and so keeps every order. */
    if (order == SOURCE_ANY_TIME || box_is_pageable(copy.to, copy.size))
        return route_copy(copy, stream, false);
    if (order == SOURCE_IN_STREAM_ORDER)
        return from == ADDRESS_PAGEABLE ? copy_through_own_buffer(copy, stream, false)
                                        : route_copy(copy, stream, false);
    if (from == ADDRESS_DEVICE)
        return send(copy_command(copy), NULL, stream, true);
    if (!fits_in_command(copy))
        return copy_through_own_buffer(copy, stream, true);
    return check_side(copy.from, copy.size) ?: copy_in_command(copy, stream, false);
}

enum status submit_copy(const struct copy_request *request, void *stream_handle, enum copy_mode mode)
{
    struct stream *stream = NULL;
    struct copy copy;
    RETURN_IF_ERROR(stream_for_work(stream_handle, &stream));
    RETURN_IF_ERROR(copy_resolve(request, &copy));
    if (!copy.size.x)
        return STATUS_OK;
    if (stream->capture) {
        /* A graph reads its sources each time that it runs, and never during this call. */
        if (mode == COPY_BLOCKING || mode == SOURCE_DURING_CALL)
            return capture_invalidate(stream, STATUS_CAPTURE_FORBIDS);
        return capture_request(stream, &(struct node_request){.type = NODE_COPY, .copy = *request});
    }
    if (mode == COPY_BLOCKING || mode == COPY_ASYNCHRONOUS)
        return route_copy(copy, stream->handle, mode == COPY_BLOCKING);
    return route_batched_copy(copy, stream->handle, mode);
}

enum status fill_command(const struct fill_request *request, struct command *command)
{
    size_t row_bytes = request->width * request->value_bytes, unit = request->value_bytes;
    char *to = request->to;
    *command = (struct command){.kind = COMMAND_FILL,
                                .copy = {.to = (uintptr_t)to,
                                         .from = request->value,
                                         .row_bytes = row_bytes,
                                         .rows = request->rows,
                                         .to_pitch = request->pitch,
                                         .value_bytes = request->value_bytes}};
    return require((unit == 1 || unit == 2 || unit == 4) && row_bytes / unit == request->width &&
                   (uintptr_t)to % unit == 0 &&
                   (request->rows == 1 || (request->pitch % unit == 0 && request->pitch >= row_bytes)));
}

enum status submit_fill(struct fill_request request, void *stream_handle, enum copy_mode mode)
{
    bool blocks = mode == COPY_BLOCKING;
    struct stream *stream = NULL;
    struct command command;
    RETURN_IF_ERROR(stream_for_work(stream_handle, &stream));
    if (!request.width || !request.rows)
        return STATUS_OK;
    if (stream->capture)
        return blocks ? capture_invalidate(stream, STATUS_CAPTURE_FORBIDS)
                      : capture_request(stream, &(struct node_request){.type = NODE_FILL, .fill = request});
    bool waits = blocks && (connection_classify(request.to) != ADDRESS_DEVICE || blocking_calls_always_wait());
    return fill_command(&request, &command) ?: send(command, NULL, stream->handle, waits);
}
