/* The many entry points for copies and fills. Each turns its arguments into the general request, for copy.c. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/copy/copy.h"

/* CUDA_MEMCPY2D */
struct flat_request {
    struct flat_side {
        size_t x, y;
        enum memory_type type;
        const void *host, *device, *array;
        size_t pitch;
    } from, to;
    size_t row_bytes, rows;
};

/* One side of a copy of a single row. `object` is a pointer or an array, as `type` says. */
static struct copy_side side_of(enum memory_type type, const void *object, size_t offset)
{
    return (struct copy_side){
        .corner = {offset}, .level = 0, .type = type, .host = object, .device = object, .array = object};
}

#define HOST(pointer) side_of(TYPE_HOST, pointer, 0)
#define DEVICE(address) side_of(TYPE_DEVICE, address, 0)
#define EITHER(address) side_of(TYPE_UNIFIED, address, 0)
#define ARRAY(array, offset) side_of(TYPE_ARRAY, array, offset)

static enum status copy_row(struct copy_side to, struct copy_side from, size_t bytes, void *stream, enum copy_mode mode)
{
    return submit_copy(&(struct copy_request){.from = from, .to = to, .size = {bytes, 1, 1}}, stream, mode);
}

static struct copy_side side_in_3d(struct flat_side side)
{
    return (struct copy_side){.corner = {side.x, side.y},
                              .level = 0,
                              .type = side.type,
                              .host = side.host,
                              .device = side.device,
                              .array = side.array,
                              .reserved = NULL,
                              .pitch = side.pitch};
}

static enum status copy_rows(const struct flat_request *flat, void *stream, enum copy_mode mode)
{
    RETURN_IF_ERROR(require(flat));
    return submit_copy(&(struct copy_request){.from = side_in_3d(flat->from),
                                              .to = side_in_3d(flat->to),
                                              .size = {flat->row_bytes, flat->rows, 1}},
                       stream, mode);
}

/* A copy between two contexts, which share their addresses here. */
static enum status copy_between(void *to, const void *to_context, const void *from, const void *from_context,
                                size_t bytes, void *stream, enum copy_mode mode)
{
    return to_context && from_context ? copy_row(DEVICE(to), DEVICE(from), bytes, stream, mode)
                                      : STATUS_INVALID_CONTEXT;
}

/* CUmemcpyAttributes */
struct batch_attributes {
    enum copy_mode order;
    struct location source_hint, target_hint;
    unsigned flags;
};

/* The arguments of cuMemcpyBatchAsync. */
struct batch {
    void *const *to, *const *from;
    const size_t *bytes;
    size_t count;
    const struct batch_attributes *attributes;
    const size_t *firsts; /* the first copy that each of those applies to */
    size_t attribute_count;
};

static enum status check_batch(const struct batch *batch)
{
    if (!batch->to || !batch->from || !batch->bytes || !batch->attributes || !batch->firsts || !batch->attribute_count)
        return STATUS_INVALID_VALUE;
    for (size_t i = 0; i < batch->attribute_count; i++) {
        enum copy_mode order = batch->attributes[i].order;
        bool is_in_order = i ? batch->firsts[i] > batch->firsts[i - 1] : batch->firsts[i] == 0;
        if (!is_in_order || batch->firsts[i] >= batch->count || order < SOURCE_IN_STREAM_ORDER ||
            order > SOURCE_ANY_TIME)
            return STATUS_INVALID_VALUE;
    }
    return STATUS_OK;
}

/* Submits a batch's copies in turn. `failed_index`, unless null, gets the index of one that fails, or else SIZE_MAX. */
static enum status copy_batch(struct batch batch, size_t *failed_index, void *stream)
{
    enum status status = SET_OPTIONAL(failed_index, SIZE_MAX);
    if (status == STATUS_OK)
        status = require(stream && stream != LEGACY_STREAM);
    if (status == STATUS_OK)
        status = check_batch(&batch);
    for (size_t i = 0, applying = 0; i < batch.count && status == STATUS_OK; i++) {
        if (applying + 1 < batch.attribute_count && i == batch.firsts[applying + 1])
            applying++;
        struct copy_request request = {
            .from = EITHER(batch.from[i]), .to = EITHER(batch.to[i]), .size = {batch.bytes[i], 1, 1}};
        status = submit_copy(&request, stream, batch.attributes[applying].order);
        if (status != STATUS_OK && failed_index)
            *failed_index = i;
    }
    return status;
}

/* Defines a blocking entry point, which calls `function` with the given arguments, the default stream and the mode. */
#define BLOCKING(name, parameters, function, ...) \
    ENTRY_WITH_PER_THREAD(name, _ptds, parameters, function(__VA_ARGS__, STREAM(NULL), COPY_BLOCKING))

/* Defines a blocking entry point, and the asynchronous one that takes a stream too. */
#define BOTH(name, queued_name, parameters, function, ...)                       \
    BLOCKING(name, parameters, function, __VA_ARGS__)                            \
    ENTRY_WITH_PER_THREAD(queued_name, _ptsz, (UNPACK parameters, void *stream), \
                          function(__VA_ARGS__, STREAM(stream), COPY_ASYNCHRONOUS))

/* Lists of parameters that several entry points have. */
#define ROW (void *to, const void *from, size_t bytes)
#define ROW_TO_ARRAY (void *to, size_t offset, const void *from, size_t bytes)
#define ROW_FROM_ARRAY (void *to, const void *from, size_t offset, size_t bytes)

BOTH(cuMemcpy, cuMemcpyAsync, ROW, copy_row, EITHER(to), EITHER(from), bytes)
BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, ROW, copy_row, DEVICE(to), HOST(from), bytes)
BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, ROW, copy_row, HOST(to), DEVICE(from), bytes)
BOTH(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, ROW, copy_row, DEVICE(to), DEVICE(from), bytes)
BOTH(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, ROW_TO_ARRAY, copy_row, ARRAY(to, offset), HOST(from), bytes)
BOTH(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, ROW_FROM_ARRAY, copy_row, HOST(to), ARRAY(from, offset), bytes)
BLOCKING(cuMemcpyDtoA_v2, ROW_TO_ARRAY, copy_row, ARRAY(to, offset), DEVICE(from), bytes)
BLOCKING(cuMemcpyAtoD_v2, ROW_FROM_ARRAY, copy_row, DEVICE(to), ARRAY(from, offset), bytes)
BLOCKING(cuMemcpyAtoA_v2, (void *to, size_t to_offset, const void *from, size_t from_offset, size_t bytes), copy_row,
         ARRAY(to, to_offset), ARRAY(from, from_offset), bytes)
BOTH(cuMemcpyPeer, cuMemcpyPeerAsync, (void *to, void *to_context, const void *from, void *from_context, size_t bytes),
     copy_between, to, to_context, from, from_context, bytes)
BOTH(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const struct flat_request *request), copy_rows, request)
BLOCKING(cuMemcpy2DUnaligned_v2, (const struct flat_request *request), copy_rows, request)
BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const struct copy_request *request), submit_copy, request)
BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const struct copy_request *request), submit_copy, request)

#define BATCH_PARAMETERS                                                                                              \
    void *const *to, void *const *from, const size_t *bytes, size_t count, const struct batch_attributes *attributes, \
        const size_t *firsts, size_t attribute_count
#define BATCH                                 \
    ((struct batch){.to = to,                 \
                    .from = from,             \
                    .bytes = bytes,           \
                    .count = count,           \
                    .attributes = attributes, \
                    .firsts = firsts,         \
                    .attribute_count = attribute_count})
ENTRY_WITH_PER_THREAD(cuMemcpyBatchAsync_v2, _ptsz, (BATCH_PARAMETERS, void *stream),
                      copy_batch(BATCH, NULL, STREAM(stream)))
ENTRY_WITH_PER_THREAD(cuMemcpyBatchAsync, _ptsz, (BATCH_PARAMETERS, size_t *failed_index, void *stream),
                      copy_batch(BATCH, failed_index, STREAM(stream)))

/* Defines the four memsets for values of this many bits. */
#define FILLS(bits)                                                                                                 \
    BOTH(cuMemsetD##bits##_v2, cuMemsetD##bits##Async, (void *to, uint##bits##_t value, size_t width), submit_fill, \
         (struct fill_request){                                                                                     \
             .to = to, .pitch = 0, .value = value, .value_bytes = sizeof value, .width = width, .rows = 1})         \
    BOTH(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                                          \
         (void *to, size_t pitch, uint##bits##_t value, size_t width, size_t rows), submit_fill,                    \
         (struct fill_request){                                                                                     \
             .to = to, .pitch = pitch, .value = value, .value_bytes = sizeof value, .width = width, .rows = rows})

FILLS(8)
FILLS(16)
FILLS(32)
