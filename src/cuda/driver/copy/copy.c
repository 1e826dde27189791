/* Copies and fills. The device cannot see pageable memory, so a little of it travels in the command, and more goes
 * through a staging buffer, with the calling thread waiting for each piece. It sees registered memory as it does
 * pinned. */
#include "cuda/driver/copy/copy.h"

#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/memory/pointers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { INLINE_BYTES = 64 * 1024, STAGING_BYTES = 4 << 20 };

/* Idle staging buffers, each holding the address of the next. A thread that waits must not keep another from copying.
 */
static struct {
    pthread_mutex_t lock;
    void *first;
    uint32_t generation;
} idle = {PTHREAD_MUTEX_INITIALIZER};

static enum status take_staging(void **buffer)
{
    pthread_mutex_lock(&idle.lock);
    if (idle.generation != connection_generation())
        idle.first = NULL;
    idle.generation = connection_generation();
    if ((*buffer = idle.first))
        idle.first = *(void **)idle.first;
    pthread_mutex_unlock(&idle.lock);
    return *buffer ? STATUS_OK : allocate(buffer, STAGING_BYTES, MEMORY_STAGING, 0);
}

static void return_staging(void *buffer)
{
    pthread_mutex_lock(&idle.lock);
    *(void **)buffer = idle.first;
    idle.first = buffer;
    pthread_mutex_unlock(&idle.lock);
}

static char *box_at(struct box box, struct triple at)
{
    return box.start + at.x + at.y * box.pitch + at.z * box.slice_pitch;
}

static size_t span_of(struct box box, struct triple size)
{
    return (size.z - 1) * box.slice_pitch + (size.y - 1) * box.pitch + size.x;
}

static enum address_class classify_box(struct box box, struct triple size)
{
    enum address_class class = connection_classify(box.start);
    struct registered found;
    if (class != ADDRESS_PAGEABLE || !registration_find(box.start, &found))
        return class;
    return span_of(box, size) <= found.bytes - (size_t)(box.start - found.start) ? ADDRESS_HOST_VISIBLE
                                                                                 : ADDRESS_PAGEABLE;
}

bool box_is_pageable(struct box box, struct triple size)
{
    return classify_box(box, size) == ADDRESS_PAGEABLE;
}

static bool fits(uint64_t start, uint64_t count, uint64_t limit)
{
    return count <= limit && start <= limit - count;
}

static enum status resolve_side(const struct copy_side *side, struct triple size, struct box *box)
{
    struct triple corner = side->corner;
    if (side->type == TYPE_ARRAY) {
        const struct array *array = object_find(side->array, OBJECT_ARRAY);
        if (!array)
            return STATUS_INVALID_HANDLE;
        *box = (struct box){array->start, array->pitch, array->pitch * array->rows};
        box->start = box_at(*box, corner);
        return require(fits(corner.x, size.x, array->shape.size.x * element_bytes(array->shape.element)) &&
                       fits(corner.y, size.y, array->rows) && fits(corner.z, size.z, array->slices));
    }
    bool has_rows = size.y > 1 || size.z > 1;
    *box = (struct box){(char *)(side->type == TYPE_HOST ? side->host : side->device), side->pitch,
                        side->pitch * side->rows};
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

enum status check_reach(const char *start, size_t bytes)
{
    return check_range(start, bytes, ANY_MEMORY) == STATUS_OK ? STATUS_OK
           : check_range(start, 1, MEMORY_RESERVED) ?: check_range(start + bytes - 1, 1, MEMORY_RESERVED);
}

static enum status check_side(struct box box, struct triple size)
{
    return box_is_pageable(box, size) ? STATUS_OK : check_reach(box.start, span_of(box, size));
}

enum status copy_check(const struct copy *copy)
{
    return check_side(copy->to, copy->size) ?: check_side(copy->from, copy->size);
}

void copy_on_host(const struct copy *copy)
{
    for (struct triple at = {0}; at.z < copy->size.z; at.z++)
        for (at.y = 0; at.y < copy->size.y; at.y++)
            memmove(box_at(copy->to, at), box_at(copy->from, at), copy->size.x);
}

struct command copy_command(struct copy copy)
{
    return (struct command){COMMAND_COPY, .copy = {(uintptr_t)copy.to.start, (uintptr_t)copy.from.start, copy.size.x,
                                                   copy.size.y, copy.to.pitch, copy.from.pitch, copy.size.z - 1,
                                                   copy.to.slice_pitch, copy.from.slice_pitch}};
}

/* A buffer that holds a copy's rows side by side. */
static struct box packed_box(void *buffer, struct triple size)
{
    return (struct box){buffer, size.x, size.x * size.y};
}

static struct staged_copy split_copy(struct copy copy, void *buffer, bool host_is_first)
{
    struct box staged = packed_box(buffer, copy.size);
    struct copy first = {staged, copy.from, copy.size}, second = {copy.to, staged, copy.size};
    return (struct staged_copy){host_is_first ? first : second, host_is_first ? second : first, host_is_first};
}

struct staged_copy copy_through(struct copy copy, void *buffer)
{
    return split_copy(copy, buffer, box_is_pageable(copy.from, copy.size));
}

static enum status send(struct command command, const void *payload, uint32_t stream, bool waits)
{
    command.stream = stream;
    command.flags = waits ? COMMAND_WAITS : 0;
    return device_call(command, payload, NULL);
}

/* `blocks` says whether the program has asked for a wait, which it may then count on. */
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

static enum status copy_staged(struct copy copy, uint32_t stream, bool blocks)
{
    struct triple size = copy.size, step = {MIN(size.x, STAGING_BYTES)};
    step.y = MAX(MIN(size.y, STAGING_BYTES / step.x), 1);
    step.z = MIN(size.z, STAGING_BYTES / step.x / step.y);
    /* A copy that is refused must change nothing, so one of several pieces is checked whole first. */
    void *buffer = NULL;
    bool to_device = box_is_pageable(copy.from, size);
    enum status status =
        (memcmp(&step, &size, sizeof size) == 0 ? STATUS_OK : copy_check(&copy)) ?: take_staging(&buffer);
    if (status != STATUS_OK)
        return status;
    for (struct triple at = {0}; at.z < size.z; at.z += step.z)
        for (at.y = 0; at.y < size.y; at.y += step.y)
            for (at.x = 0; at.x < size.x && status == STATUS_OK; at.x += step.x) {
                struct copy piece = {
                    copy.to,
                    copy.from,
                    {MIN(step.x, size.x - at.x), MIN(step.y, size.y - at.y), MIN(step.z, size.z - at.z)}};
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

/* The source's rows must lie side by side. */
static enum status copy_packed_in_command(struct copy copy, uint32_t stream, bool waits)
{
    struct command command = copy_command(copy);
    command.payload_bytes = (uint32_t)(copy.size.x * copy.size.y * copy.size.z);
    return send(command, copy.from.start, stream, waits);
}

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

/* Before the calling thread reads pageable memory. Earlier work can write that only by a host function, or where it is
 * partly registered, so most programs are spared the wait. */
static enum status await_writers(uint32_t stream, bool blocks)
{
    if (!callbacks_have_started() && !registrations_exist())
        return STATUS_OK;
    uint16_t flags = COMMAND_CONTINUES | (blocks ? 0 : COMMAND_ORDERS_NOTHING);
    return device_call((struct command){COMMAND_WAIT_STREAM, flags, .stream = stream}, NULL, NULL);
}

/* A small asynchronous copy reads its source at once, as NVIDIA's driver does. */
static enum status copy_from_pageable(struct copy copy, uint32_t stream, bool blocks)
{
    if (!fits_in_command(copy))
        return await_writers(stream, blocks) ?: copy_staged(copy, stream, blocks);
    return (blocks ? await_writers(stream, true) : STATUS_OK) ?: copy_in_command(copy, stream, blocks);
}

/* A blocking call returns early only if the host cannot see either side. */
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
    enum status status = device_call((struct command){COMMAND_WAIT_STREAM, .stream = stream}, NULL, NULL);
    if (status == STATUS_OK)
        copy_on_host(&copy);
    return status;
}

enum status submit_copy(const struct copy_request *request, void *stream_name, bool blocks)
{
    struct stream *stream = NULL;
    struct copy copy;
    enum status status = stream_for_work(stream_name, &stream) ?: copy_resolve(request, &copy);
    if (status != STATUS_OK || !copy.size.x)
        return status;
    if (!stream->capture)
        return route_copy(copy, stream->handle, blocks);
    return blocks ? capture_spoil(stream, STATUS_CAPTURE_FORBIDS)
                  : capture_request(stream, &(struct node_request){NODE_COPY, .copy = *request});
}

static void run_host_copy(void *copy)
{
    copy_on_host(copy);
}

/* Queues a copy through a buffer of its own, without waiting. The host fills the buffer now, or else in a host function
 * when the stream gets there. */
static enum status copy_through_own_buffer(struct copy copy, uint32_t stream, bool reads_now)
{
    void *buffer = NULL;
    enum status status =
        copy_check(&copy)
            ?: allocate(&buffer, sizeof copy + copy.size.x * copy.size.y * copy.size.z, MEMORY_STAGING, 0);
    if (status != STATUS_OK)
        return status;
    struct copy *kept = buffer;
    struct staged_copy parts = split_copy(copy, kept + 1, true);
    *kept = parts.on_host;
    if (reads_now)
        copy_on_host(kept);
    else
        status =
            callbacks_start() ?: send(host_command((struct host_request){run_host_copy, kept}), NULL, stream, false);
    status = status ?: send(copy_command(parts.on_device), NULL, stream, false);
    retire(buffer);
    return status;
}

static enum status route_batched_copy(struct copy copy, uint32_t stream, enum source_order order)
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

enum status submit_batched_copy(const struct copy_request *request, void *stream_name, enum source_order order)
{
    struct stream *stream = NULL;
    struct copy copy;
    enum status status = stream_for_work(stream_name, &stream) ?: copy_resolve(request, &copy);
    if (status != STATUS_OK || !copy.size.x)
        return status;
    if (!stream->capture)
        return route_batched_copy(copy, stream->handle, order);
    /* A graph reads its sources each time that it runs. */
    return order == SOURCE_DURING_CALL ? capture_spoil(stream, STATUS_CAPTURE_FORBIDS)
                                       : submit_copy(request, stream_name, false);
}

enum status fill_command(const struct fill_request *request, struct command *command)
{
    size_t row_bytes = request->width * request->value_bytes, unit = request->value_bytes;
    char *to = request->to;
    *command = (struct command){COMMAND_FILL, .copy = {(uintptr_t)to, request->value, row_bytes, request->rows,
                                                       request->pitch, .value_bytes = request->value_bytes}};
    return require((unit == 1 || unit == 2 || unit == 4) && row_bytes / unit == request->width &&
                   (uintptr_t)to % unit == 0 &&
                   (request->rows == 1 || (request->pitch % unit == 0 && request->pitch >= row_bytes)));
}

enum status submit_fill(struct fill_request request, void *stream_name, bool blocks)
{
    struct stream *stream = NULL;
    struct command command;
    enum status status = stream_for_work(stream_name, &stream);
    if (status != STATUS_OK || !request.width || !request.rows)
        return status;
    if (stream->capture)
        return blocks ? capture_spoil(stream, STATUS_CAPTURE_FORBIDS)
                      : capture_request(stream, &(struct node_request){NODE_FILL, .fill = request});
    bool waits = blocks && (connection_classify(request.to) != ADDRESS_DEVICE || blocking_calls_always_wait());
    return fill_command(&request, &command) ?: send(command, NULL, stream->handle, waits);
}
