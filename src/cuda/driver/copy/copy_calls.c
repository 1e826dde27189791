/* The many ways of asking for a copy or a fill. */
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

static struct copy_side side_of(enum memory_type type, const void *object, size_t offset)
{
    return (struct copy_side){{offset}, 0, type, object, object, object};
}

#define HOST(pointer) side_of(TYPE_HOST, pointer, 0)
#define DEVICE(address) side_of(TYPE_DEVICE, address, 0)
#define EITHER(address) side_of(TYPE_UNIFIED, address, 0)
#define ARRAY(array, offset) side_of(TYPE_ARRAY, array, offset)

static enum status copy_row(struct copy_side to, struct copy_side from, size_t bytes, void *stream, bool blocks)
{
    return submit_copy(&(struct copy_request){from, to, {bytes, 1, 1}}, stream, blocks);
}

static struct copy_side raise_side(struct flat_side side)
{
    return (struct copy_side){{side.x, side.y}, 0, side.type, side.host, side.device, side.array, NULL, side.pitch};
}

static enum status copy_rows(const struct flat_request *flat, void *stream, bool blocks)
{
    return require(flat)
               ?: submit_copy(&(struct copy_request){raise_side(flat->from),
                                                     raise_side(flat->to),
                                                     {flat->row_bytes, flat->rows, 1}},
                              stream, blocks);
}

static enum status copy_between(void *to, const void *to_context, const void *from, const void *from_context,
                                size_t bytes, void *stream, bool blocks)
{
    return to_context && from_context ? copy_row(DEVICE(to), DEVICE(from), bytes, stream, blocks)
                                      : STATUS_INVALID_CONTEXT;
}

/* CUmemcpyAttributes */
struct batch_attributes {
    enum source_order order;
    struct location source_hint, target_hint;
    unsigned flags;
};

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
        enum source_order order = batch->attributes[i].order;
        bool is_in_order = i ? batch->firsts[i] > batch->firsts[i - 1] : batch->firsts[i] == 0;
        if (!is_in_order || batch->firsts[i] >= batch->count || order < SOURCE_IN_STREAM_ORDER ||
            order > SOURCE_ANY_TIME)
            return STATUS_INVALID_VALUE;
    }
    return STATUS_OK;
}

/* `culprit` may be null. It gets the index of the copy that fails, or else SIZE_MAX. */
static enum status copy_batch(struct batch batch, size_t *culprit, void *stream)
{
    enum status status = OFFER(culprit, SIZE_MAX) ?: require(stream && stream != LEGACY_STREAM) ?: check_batch(&batch);
    for (size_t i = 0, applying = 0; i < batch.count && status == STATUS_OK; i++) {
        if (applying + 1 < batch.attribute_count && i == batch.firsts[applying + 1])
            applying++;
        struct copy_request request = {EITHER(batch.from[i]), EITHER(batch.to[i]), {batch.bytes[i], 1, 1}};
        status = submit_batched_copy(&request, stream, batch.attributes[applying].order);
        if (status != STATUS_OK && culprit)
            *culprit = i;
    }
    return status;
}

#define BLOCKING(name, parameters, function, ...) \
    ENTRY_WITH_TWIN(name, _ptds, parameters, function(__VA_ARGS__, STREAM(NULL), true))
#define BOTH(name, queued_name, parameters, function, ...) \
    BLOCKING(name, parameters, function, __VA_ARGS__)      \
    ENTRY_WITH_TWIN(queued_name, _ptsz, (UNPACK parameters, void *stream), function(__VA_ARGS__, STREAM(stream), false))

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
#define BATCH ((struct batch){to, from, bytes, count, attributes, firsts, attribute_count})
ENTRY_WITH_TWIN(cuMemcpyBatchAsync_v2, _ptsz, (BATCH_PARAMETERS, void *stream), copy_batch(BATCH, NULL, STREAM(stream)))
ENTRY_WITH_TWIN(cuMemcpyBatchAsync, _ptsz, (BATCH_PARAMETERS, size_t *culprit, void *stream),
                copy_batch(BATCH, culprit, STREAM(stream)))

#define FILLS(bits)                                                                                                 \
    BOTH(cuMemsetD##bits##_v2, cuMemsetD##bits##Async, (void *to, uint##bits##_t value, size_t width), submit_fill, \
         (struct fill_request){to, 0, value, sizeof value, width, 1})                                               \
    BOTH(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                                          \
         (void *to, size_t pitch, uint##bits##_t value, size_t width, size_t rows), submit_fill,                    \
         (struct fill_request){to, pitch, value, sizeof value, width, rows})

FILLS(8)
FILLS(16)
FILLS(32)
