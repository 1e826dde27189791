#include "cuda/runtime/copy.h"

#include "cuda/runtime/entry.h"
#include "cuda/runtime/registry.h"

/* The type that a direction gives one side of a copy. A side on the host is left to the driver, which tells by its
 * address. */
static enum memory_type type_of(enum direction direction, bool is_target)
{
    enum direction with_this_on_device = is_target ? HOST_TO_DEVICE : DEVICE_TO_HOST;
    return direction == DEVICE_TO_DEVICE || direction == with_this_on_device ? TYPE_DEVICE : TYPE_UNIFIED;
}

/* Makes one side of the driver's request, and checks it against the direction. */
static enum status describe_side(const struct box_side *side, enum direction direction, bool is_target,
                                 struct triple size, struct copy_side *out)
{
    const struct pitched_memory *memory = &side->memory;
    *out = (struct copy_side){.corner = side->corner,
                              .level = 0,
                              .type = side->array ? TYPE_ARRAY : type_of(direction, is_target),
                              .device = (void *)(uintptr_t)memory->address,
                              .array = side->array,
                              .reserved = NULL,
                              .pitch = memory->pitch,
                              .rows = memory->rows};
    if (direction > INFERRED || (side->array && direction != INFERRED && type_of(direction, is_target) != TYPE_DEVICE))
        return STATUS_INVALID_DIRECTION;
    if (side->array)
        return require(!memory->address);
    return size.y && size.z && size.x > memory->pitch ? STATUS_INVALID_PITCH : STATUS_OK;
}

/* Makes the driver's request from a copy whose widths and x offsets are all in bytes. */
static enum status describe_bytes(struct box_copy box, struct copy_request *request)
{
    request->size = box.size;
    RETURN_IF_ERROR(describe_side(&box.from, box.direction, false, box.size, &request->from));
    return describe_side(&box.to, box.direction, true, box.size, &request->to);
}

/* Finds the bytes that one unit along x stands for: an array's element, or with no array one byte. */
static enum status find_unit(const void *array, size_t *bytes)
{
    struct array_shape shape = {.element = {.format = FORMAT_U8, .channels = 1}};
    if (array)
        RETURN_IF_ERROR(cuArray3DGetDescriptor_v2(&shape, array));
    *bytes = element_bytes(shape.element);
    return STATUS_OK;
}

enum status describe_box_copy(const struct box_copy *given, struct copy_request *request)
{
    size_t from_unit = 0, to_unit = 0;
    RETURN_IF_ERROR(require(given));
    RETURN_IF_ERROR(find_unit(given->from.array, &from_unit));
    RETURN_IF_ERROR(find_unit(given->to.array, &to_unit));
    RETURN_IF_ERROR(require(!given->from.array || !given->to.array || from_unit == to_unit));
    struct box_copy box = *given;
    box.from.corner.x *= from_unit;
    box.to.corner.x *= to_unit;
    box.size.x *= MAX(from_unit, to_unit);
    return describe_bytes(box, request);
}

/* Turns one side of the driver's request back into the runtime's. */
static struct box_side recall_side(const struct copy_side *side, size_t unit, size_t row_bytes)
{
    struct triple corner = {side->corner.x / unit, side->corner.y, side->corner.z};
    if (side->type == TYPE_ARRAY)
        return (struct box_side){.array = (void *)side->array, .corner = corner};
    const void *start = side->type == TYPE_HOST ? side->host : side->device;
    return (struct box_side){
        .corner = corner,
        .memory = {.address = (uintptr_t)start, .pitch = side->pitch, .row_bytes = row_bytes, .rows = side->rows}};
}

enum status box_copy_of_request(const struct copy_request *request, struct box_copy *box)
{
    const struct copy_side *from = &request->from, *to = &request->to;
    size_t from_unit = 1, to_unit = 1;
    enum status status = find_unit(from->type == TYPE_ARRAY ? from->array : NULL, &from_unit);
    if (status == STATUS_OK)
        status = find_unit(to->type == TYPE_ARRAY ? to->array : NULL, &to_unit);
    unsigned direction = (to->type == TYPE_DEVICE || to->type == TYPE_ARRAY ? HOST_TO_DEVICE : 0) |
                         (from->type == TYPE_DEVICE || from->type == TYPE_ARRAY ? DEVICE_TO_HOST : 0);
    struct box_copy recalled = {.from = recall_side(from, from_unit, request->size.x),
                                .to = recall_side(to, to_unit, request->size.x),
                                .size = {request->size.x / MAX(from_unit, to_unit), request->size.y, request->size.z},
                                .direction = direction ?: INFERRED};
    return status ?: SET_OUTPUT(box, recalled);
}

static struct box_side memory_side(const void *pointer, size_t pitch)
{
    return (struct box_side){.memory = {.address = (uintptr_t)pointer, .pitch = pitch}};
}

static struct box_side array_side(const void *array, size_t x, size_t y)
{
    return (struct box_side){.array = (void *)array, .corner = {x, y}};
}

enum status describe_row_copy(void *to, const void *from, size_t bytes, enum direction direction,
                              struct copy_request *request)
{
    return describe_bytes((struct box_copy){.from = memory_side(from, bytes),
                                            .to = memory_side(to, bytes),
                                            .size = {bytes, 1, 1},
                                            .direction = direction},
                          request);
}

enum status describe_symbol_copy(const void *symbol, size_t offset, bool to_symbol, const void *other, size_t bytes,
                                 enum direction direction, struct copy_request *request)
{
    char *address = NULL;
    size_t size = 0;
    RETURN_IF_ERROR(find_variable(symbol, &address, &size));
    RETURN_IF_ERROR(require(offset <= size && bytes <= size - offset));
    if (direction != INFERRED && type_of(direction, to_symbol) != TYPE_DEVICE)
        return STATUS_INVALID_DIRECTION;
    if (to_symbol)
        return describe_row_copy(address + offset, other, bytes, direction, request);
    return describe_row_copy((void *)other, address + offset, bytes, direction, request);
}

/* Hands a copy to the driver. For a blocking copy, `stream` is null or PER_THREAD_STREAM. */
static enum status submit(const struct copy_request *request, void *stream, bool blocks)
{
    if (!blocks)
        return cuMemcpy3DAsync_v2(request, stream);
    return stream ? cuMemcpy3D_v2_ptds(request) : cuMemcpy3D_v2(request);
}

static enum status copy_rows(struct box_side to, struct box_side from, size_t row_bytes, size_t rows,
                             enum direction direction, void *stream, bool blocks)
{
    struct copy_request request;
    RETURN_IF_ERROR(describe_bytes(
        (struct box_copy){.from = from, .to = to, .size = {row_bytes, rows, 1}, .direction = direction}, &request));
    return submit(&request, stream, blocks);
}

static enum status copy_box(const struct box_copy *box, void *stream, bool blocks)
{
    struct copy_request request;
    return describe_box_copy(box, &request) ?: submit(&request, stream, blocks);
}

static enum status copy_symbol(const void *symbol, size_t offset, bool to_symbol, const void *other, size_t bytes,
                               enum direction direction, void *stream, bool blocks)
{
    struct copy_request request;
    RETURN_IF_ERROR(describe_symbol_copy(symbol, offset, to_symbol, other, bytes, direction, &request));
    return submit(&request, stream, blocks);
}

/* A copy between two devices, both of which must be the one that there is. */
static enum status copy_between(void *to, int to_device, const void *from, int from_device, size_t bytes, void *stream,
                                bool blocks)
{
    return to_device || from_device ? STATUS_INVALID_DEVICE
                                    : copy_rows(memory_side(to, bytes), memory_side(from, bytes), bytes, 1,
                                                DEVICE_TO_DEVICE, stream, blocks);
}

/* cudaMemcpy3DPeerParms */
struct peer_copy {
    struct box_side from;
    int from_device;
    struct box_side to;
    int to_device;
    struct triple size;
};

static enum status copy_box_between(const struct peer_copy *given, void *stream, bool blocks)
{
    RETURN_IF_ERROR(require(given));
    return given->to_device || given->from_device
               ? STATUS_INVALID_DEVICE
               : copy_box(
                     &(struct box_copy){
                         .from = given->from, .to = given->to, .size = given->size, .direction = DEVICE_TO_DEVICE},
                     stream, blocks);
}

/* Finds the length of an array's rows, and checks that a copy starts within one. Linear memory is one endless row. */
static enum status find_row_bytes(const struct box_side *side, size_t *bytes)
{
    struct array_shape shape;
    if (!side->array)
        return SET_OUTPUT(bytes, SIZE_MAX);
    RETURN_IF_ERROR(cuArray3DGetDescriptor_v2(&shape, side->array));
    RETURN_IF_ERROR(SET_OUTPUT(bytes, shape.size.x * element_bytes(shape.element)));
    return require(side->corner.x < *bytes);
}

/* Moves one side of a copy on by some bytes, which in an array wrap to later rows. */
static void advance(struct box_side *side, size_t bytes, size_t row_bytes)
{
    if (!side->array) {
        side->memory.address += bytes;
        return;
    }
    side->corner.y += (side->corner.x + bytes) / row_bytes;
    side->corner.x = (side->corner.x + bytes) % row_bytes;
}

/* Copies a run of bytes that may go on from one row of an array to the next. Whole rows go in one copy. */
static enum status copy_run(struct box_side to, struct box_side from, size_t bytes, enum direction direction,
                            void *stream, bool blocks)
{
    size_t to_row = 0, from_row = 0;
    enum status status = find_row_bytes(&to, &to_row) ?: find_row_bytes(&from, &from_row);
    while (bytes && status == STATUS_OK) {
        size_t width = MIN(bytes, MIN(to_row - to.corner.x, from_row - from.corner.x));
        size_t rows = (!to.array || width == to_row) && (!from.array || width == from_row) ? bytes / width : 1;
        to.memory.pitch = from.memory.pitch = width;
        status = copy_rows(to, from, width, rows, direction, stream, blocks);
        advance(&to, width * rows, to_row);
        advance(&from, width * rows, from_row);
        bytes -= width * rows;
    }
    return status;
}

static enum status fill_rows(void *to, size_t pitch, int value, size_t row_bytes, size_t rows, void *stream,
                             bool blocks)
{
    return !blocks ? cuMemsetD2D8Async(to, pitch, (uint8_t)value, row_bytes, rows, stream)
                   : (stream ? cuMemsetD2D8_v2_ptds : cuMemsetD2D8_v2)(to, pitch, (uint8_t)value, row_bytes, rows);
}

/* Fills a box of pitched memory: at once if its slices have no rows between them, and otherwise slice by slice. */
static enum status fill_slices(struct pitched_memory memory, int value, struct triple size, void *stream, bool blocks)
{
    bool is_whole = size.y == memory.rows;
    enum status status = require(size.z <= 1 || size.y <= memory.rows);
    for (size_t slice = 0; slice < (is_whole ? 1 : size.z) && status == STATUS_OK; slice++)
        status = fill_rows((char *)(uintptr_t)memory.address + slice * memory.pitch * memory.rows, memory.pitch, value,
                           size.x, is_whole ? size.y * size.z : size.y, stream, blocks);
    return status;
}

/* Defines a blocking entry point, which calls `function` with the given arguments, the default stream, and true. */
#define BLOCKING(name, parameters, function, ...) \
    ENTRY_WITH_PER_THREAD(name, _ptds, parameters, function(__VA_ARGS__, STREAM(NULL), true))

/* Defines a blocking entry point, and the Async one that takes a stream too. */
#define BOTH(name, parameters, function, ...)                                    \
    BLOCKING(name, parameters, function, __VA_ARGS__)                            \
    ENTRY_WITH_PER_THREAD(name##Async, _ptsz, (UNPACK parameters, void *stream), \
                          function(__VA_ARGS__, STREAM(stream), false))

/* Lists of parameters that several entry points have. */
#define TO_ARRAY void *to, size_t to_x, size_t to_y
#define FROM_ARRAY const void *from, size_t from_x, size_t from_y
#define RUN size_t bytes, enum direction direction
#define ROWS size_t row_bytes, size_t rows, enum direction direction

BOTH(cudaMemcpy, (void *to, const void *from, RUN), copy_rows, memory_side(to, bytes), memory_side(from, bytes), bytes,
     1, direction)
BOTH(cudaMemcpy2D, (void *to, size_t to_pitch, const void *from, size_t from_pitch, ROWS), copy_rows,
     memory_side(to, to_pitch), memory_side(from, from_pitch), row_bytes, rows, direction)
BOTH(cudaMemcpy2DToArray, (TO_ARRAY, const void *from, size_t pitch, ROWS), copy_rows, array_side(to, to_x, to_y),
     memory_side(from, pitch), row_bytes, rows, direction)
BOTH(cudaMemcpy2DFromArray, (void *to, size_t pitch, FROM_ARRAY, ROWS), copy_rows, memory_side(to, pitch),
     array_side(from, from_x, from_y), row_bytes, rows, direction)
BLOCKING(cudaMemcpy2DArrayToArray, (TO_ARRAY, FROM_ARRAY, ROWS), copy_rows, array_side(to, to_x, to_y),
         array_side(from, from_x, from_y), row_bytes, rows, direction)
BOTH(cudaMemcpyToArray, (TO_ARRAY, const void *from, RUN), copy_run, array_side(to, to_x, to_y), memory_side(from, 0),
     bytes, direction)
BOTH(cudaMemcpyFromArray, (void *to, FROM_ARRAY, RUN), copy_run, memory_side(to, 0), array_side(from, from_x, from_y),
     bytes, direction)
BLOCKING(cudaMemcpyArrayToArray, (TO_ARRAY, FROM_ARRAY, RUN), copy_run, array_side(to, to_x, to_y),
         array_side(from, from_x, from_y), bytes, direction)
BOTH(cudaMemcpy3D, (const struct box_copy *box), copy_box, box)
BOTH(cudaMemcpy3DPeer, (const struct peer_copy *box), copy_box_between, box)
BOTH(cudaMemcpyToSymbol, (const void *symbol, const void *from, size_t bytes, size_t offset, enum direction direction),
     copy_symbol, symbol, offset, true, from, bytes, direction)
BOTH(cudaMemcpyFromSymbol, (void *to, const void *symbol, size_t bytes, size_t offset, enum direction direction),
     copy_symbol, symbol, offset, false, to, bytes, direction)
BOTH(cudaMemset, (void *to, int value, size_t bytes), fill_rows, to, bytes, value, bytes, 1)
BOTH(cudaMemset2D, (void *to, size_t pitch, int value, size_t row_bytes, size_t rows), fill_rows, to, pitch, value,
     row_bytes, rows)
BOTH(cudaMemset3D, (struct pitched_memory memory, int value, struct triple size), fill_slices, memory, value, size)
ENTRY(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t bytes),
      copy_between(to, to_device, from, from_device, bytes, NULL, true))
ENTRY(cudaMemcpyPeerAsync, (void *to, int to_device, const void *from, int from_device, size_t bytes, void *stream),
      copy_between(to, to_device, from, from_device, bytes, stream, false))
