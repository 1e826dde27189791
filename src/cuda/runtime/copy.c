/* Copies and fills. The device cannot see pageable memory, so a little of it travels in the command, and more goes
 * through a staging buffer, with the calling thread waiting for each piece. */
#include "cuda/runtime/runtime.h"

#include <pthread.h>
#include <string.h>

enum direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED };

enum { INLINE_BYTES = 64 * 1024, STAGING_BYTES = 4 << 20, ANY_MEMORY = ~0U >> 1 };

struct rows {
    char *start;
    size_t pitch;
};

struct copy {
    struct rows to, from;
    size_t row_bytes, row_count;
    uint32_t stream;
};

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

static void copy_on_host(struct rows to, struct rows from, size_t row_bytes, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++)
        memmove(to.start + row * to.pitch, from.start + row * from.pitch, row_bytes);
}

static struct command copy_command(enum command_kind kind, struct copy copy, bool waits)
{
    return (struct command){kind, waits ? COMMAND_WAITS : 0, .stream = copy.stream,
                            .copy = {(uintptr_t)copy.to.start, (uintptr_t)copy.from.start, copy.row_bytes,
                                     copy.row_count, copy.to.pitch, copy.from.pitch}};
}

static enum status copy_piece(struct copy piece, bool to_device, void *buffer)
{
    struct rows staged = {buffer, piece.row_bytes}, pageable = to_device ? piece.from : piece.to;
    *(to_device ? &piece.from : &piece.to) = staged;
    if (to_device)
        copy_on_host(staged, pageable, piece.row_bytes, piece.row_count);
    enum status status = device_call(copy_command(COMMAND_COPY, piece, true), NULL, NULL);
    if (!to_device && status == STATUS_OK)
        copy_on_host(pageable, staged, piece.row_bytes, piece.row_count);
    return status;
}

static enum status copy_staged(struct copy copy, bool to_device)
{
    size_t piece_bytes = MIN(copy.row_bytes, STAGING_BYTES), piece_rows = STAGING_BYTES / piece_bytes;
    /* A copy that is refused must change nothing, so one of several pieces is checked whole first. */
    struct rows device = to_device ? copy.to : copy.from;
    enum status status =
        piece_bytes == copy.row_bytes && piece_rows >= copy.row_count
            ? STATUS_OK
            : check_range(device.start, (copy.row_count - 1) * device.pitch + copy.row_bytes, ANY_MEMORY);
    void *buffer = NULL;
    if (status != STATUS_OK || (status = take_staging(&buffer)) != STATUS_OK)
        return status;
    for (size_t row = 0; row < copy.row_count && status == STATUS_OK; row += piece_rows)
        for (size_t done = 0; done < copy.row_bytes && status == STATUS_OK; done += piece_bytes) {
            struct copy piece = copy;
            piece.to.start += row * copy.to.pitch + done;
            piece.from.start += row * copy.from.pitch + done;
            piece.row_bytes = MIN(piece_bytes, copy.row_bytes - done);
            piece.row_count = MIN(piece_rows, copy.row_count - row);
            status = copy_piece(piece, to_device, buffer);
        }
    return_staging(buffer);
    return status;
}

/* A blocking call returns early only if the host cannot see either side. */
static enum status route_copy(struct copy copy, enum direction direction, bool blocks)
{
    enum address_class to = connection_classify(copy.to.start), from = connection_classify(copy.from.start);
    if (!copy.to.start || !copy.from.start ||
        (to == ADDRESS_PAGEABLE && (direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE)) ||
        (from == ADDRESS_PAGEABLE && (direction == DEVICE_TO_HOST || direction == DEVICE_TO_DEVICE)))
        return STATUS_INVALID_VALUE;
    struct command command =
        copy_command(COMMAND_COPY, copy, blocks && (to != ADDRESS_DEVICE || from != ADDRESS_DEVICE));
    if (to != ADDRESS_PAGEABLE && from != ADDRESS_PAGEABLE)
        return device_call(command, NULL, NULL);
    if (to == ADDRESS_PAGEABLE && from == ADDRESS_PAGEABLE) {
        enum status status = device_call((struct command){COMMAND_WAIT_STREAM, .stream = copy.stream}, NULL, NULL);
        if (status == STATUS_OK)
            copy_on_host(copy.to, copy.from, copy.row_bytes, copy.row_count);
        return status;
    }
    if (to == ADDRESS_PAGEABLE || copy.from.pitch != copy.row_bytes || copy.row_bytes > INLINE_BYTES / copy.row_count)
        return copy_staged(copy, from == ADDRESS_PAGEABLE);
    command.payload_bytes = (uint32_t)(copy.row_bytes * copy.row_count);
    return device_call(command, copy.from.start, NULL);
}

static enum status copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t row_bytes,
                             size_t row_count, enum direction direction, void *stream, bool blocks)
{
    struct copy copy = {{to, to_pitch}, {(char *)from, from_pitch}, row_bytes, row_count};
    enum status status = stream_handle(stream, &copy.stream);
    if (status != STATUS_OK || direction > INFERRED)
        return status != STATUS_OK ? status : STATUS_INVALID_DIRECTION;
    if (!row_bytes || !row_count)
        return STATUS_OK;
    return row_bytes > MIN(to_pitch, from_pitch) ? STATUS_INVALID_PITCH : route_copy(copy, direction, blocks);
}

static enum status copy_symbol(const void *symbol, size_t offset, const void *other, size_t bytes, bool to_symbol,
                               enum direction direction, void *stream, bool blocks)
{
    char *address = NULL;
    size_t size = 0;
    enum status status = find_variable(symbol, &address, &size);
    if (status != STATUS_OK || offset > size || bytes > size - offset)
        return status != STATUS_OK ? status : STATUS_INVALID_VALUE;
    if (direction == HOST_TO_HOST || direction == (to_symbol ? DEVICE_TO_HOST : HOST_TO_DEVICE))
        return STATUS_INVALID_DIRECTION;
    return copy_rows(to_symbol ? address + offset : (void *)other, bytes, to_symbol ? other : address + offset, bytes,
                     bytes, 1, direction, stream, blocks);
}

static enum status fill_rows(void *to, size_t pitch, int value, size_t row_bytes, size_t row_count, void *stream,
                             bool blocks)
{
    struct copy fill = {.to = {to, pitch}, .row_bytes = row_bytes, .row_count = row_count};
    enum status status = stream_handle(stream, &fill.stream);
    if (status != STATUS_OK || !row_bytes || !row_count)
        return status;
    struct command command = copy_command(COMMAND_FILL, fill, blocks && connection_classify(to) != ADDRESS_DEVICE);
    command.copy.from = (uint8_t)value;
    return device_call(command, NULL, NULL);
}

#define UNPACK(...) __VA_ARGS__

/* Each of these calls comes in a blocking form, and in an Async one that also takes a stream. */
#define EXPORT_TRANSFER(name, parameters, function, ...)                                 \
    EXPORT_WITH_TWIN(name, _ptds, parameters, function(__VA_ARGS__, STREAM(NULL), true)) \
    EXPORT_WITH_TWIN(name##Async, _ptsz, (UNPACK parameters, void *stream),              \
                     function(__VA_ARGS__, STREAM(stream), false))

EXPORT_TRANSFER(cudaMemcpy, (void *to, const void *from, size_t bytes, enum direction direction), copy_rows, to, bytes,
                from, bytes, bytes, 1, direction)
EXPORT_TRANSFER(cudaMemcpy2D,
                (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t row_bytes, size_t rows,
                 enum direction direction),
                copy_rows, to, to_pitch, from, from_pitch, row_bytes, rows, direction)
EXPORT_TRANSFER(cudaMemcpyToSymbol,
                (const void *symbol, const void *from, size_t bytes, size_t offset, enum direction direction),
                copy_symbol, symbol, offset, from, bytes, true, direction)
EXPORT_TRANSFER(cudaMemcpyFromSymbol,
                (void *to, const void *symbol, size_t bytes, size_t offset, enum direction direction), copy_symbol,
                symbol, offset, to, bytes, false, direction)
EXPORT_TRANSFER(cudaMemset, (void *to, int value, size_t bytes), fill_rows, to, bytes, value, bytes, 1)
EXPORT_TRANSFER(cudaMemset2D, (void *to, size_t pitch, int value, size_t row_bytes, size_t rows), fill_rows, to, pitch,
                value, row_bytes, rows)
