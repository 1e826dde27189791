/* Allocation, and questions about pointers. */
#include "cuda/runtime/runtime.h"

enum { PITCH_ALIGNMENT = 512, HOST_ALLOC_FLAGS = 7, ATTACH_GLOBAL = 1, ATTACH_HOST = 2 };

enum status allocate(void **pointer, size_t bytes, enum memory_kind kind, unsigned flags)
{
    if (!pointer)
        return STATUS_INVALID_VALUE;
    struct reply reply = {0};
    enum status status =
        bytes ? device_call((struct command){COMMAND_ALLOCATE, .memory = {0, bytes, kind, flags}}, NULL, &reply)
              : connection_open();
    *pointer = (void *)(uintptr_t)reply.values[0];
    return status;
}

static enum status release(void *pointer, unsigned kinds)
{
    return device_call((struct command){COMMAND_FREE, .memory = {(uintptr_t)pointer, 0, kinds}}, NULL, NULL);
}

static enum status release_when_idle(void *pointer, unsigned kinds)
{
    if (!pointer)
        return connection_open();
    enum status status = device_call((struct command){COMMAND_WAIT_CONTEXT}, NULL, NULL);
    return status == STATUS_OK ? release(pointer, kinds) : status;
}

struct allocation {
    uint64_t kind; /* 0 if the device does not know the pointer */
    uint64_t start, bytes, flags;
};

static enum status find_allocation(const void *pointer, struct allocation *allocation)
{
    struct reply reply;
    enum status status =
        device_call((struct command){COMMAND_FIND_MEMORY, .memory.address = (uintptr_t)pointer}, NULL, &reply);
    *allocation = (struct allocation){reply.values[0], reply.values[1], reply.values[2], reply.values[3]};
    return status;
}

enum status check_range(const void *pointer, size_t bytes, unsigned kinds)
{
    struct allocation found;
    enum status status = find_allocation(pointer, &found);
    bool inside = found.kind & kinds && bytes <= found.bytes && (uintptr_t)pointer - found.start <= found.bytes - bytes;
    return status != STATUS_OK || inside ? status : STATUS_INVALID_VALUE;
}

EXPORT enum status cudaMalloc(void **pointer, size_t bytes)
{
    return conclude(allocate(pointer, bytes, MEMORY_DEVICE, 0));
}

EXPORT enum status cudaMallocPitch(void **pointer, size_t *pitch, size_t row_bytes, size_t rows)
{
    size_t bytes = 0;
    if (!pitch)
        return conclude(STATUS_INVALID_VALUE);
    *pitch = round_up(row_bytes, PITCH_ALIGNMENT);
    bool too_large = *pitch < row_bytes || __builtin_mul_overflow(*pitch, rows, &bytes);
    return too_large ? conclude(STATUS_OUT_OF_MEMORY) : cudaMalloc(pointer, bytes);
}

EXPORT enum status cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    return conclude(flags > HOST_ALLOC_FLAGS ? STATUS_INVALID_VALUE : allocate(pointer, bytes, MEMORY_PINNED, flags));
}

EXPORT enum status cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, 0);
}

EXPORT enum status cudaMallocManaged(void **pointer, size_t bytes, unsigned flags)
{
    bool valid = flags == ATTACH_GLOBAL || flags == ATTACH_HOST;
    return conclude(valid ? allocate(pointer, bytes, MEMORY_MANAGED, 0) : STATUS_INVALID_VALUE);
}

EXPORT enum status cudaFree(void *pointer)
{
    return conclude(release_when_idle(pointer, MEMORY_DEVICE | MEMORY_MANAGED));
}

EXPORT enum status cudaFreeHost(void *pointer)
{
    return conclude(release_when_idle(pointer, MEMORY_PINNED));
}

/* Memory that is there early serves as well as memory that comes in the stream's order. */
static enum status allocate_in_order(void **pointer, size_t bytes, void *stream)
{
    enum status status = stream_handle(stream, &(uint32_t){0});
    return status == STATUS_OK ? allocate(pointer, bytes, MEMORY_DEVICE, 0) : status;
}

static enum status release_in_order(void *pointer, void *stream)
{
    struct command command = {COMMAND_FREE_IN_ORDER, .memory.address = (uintptr_t)pointer};
    enum status status = stream_handle(stream, &command.stream);
    return status == STATUS_OK && pointer ? device_call(command, NULL, NULL) : status;
}

EXPORT_WITH_TWIN(cudaMallocAsync, _ptsz, (void **pointer, size_t bytes, void *stream),
                 allocate_in_order(pointer, bytes, STREAM(stream)))
EXPORT_WITH_TWIN(cudaFreeAsync, _ptsz, (void *pointer, void *stream), release_in_order(pointer, STREAM(stream)))

EXPORT enum status cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    struct reply reply;
    enum status status = device_call((struct command){COMMAND_MEMORY_INFO}, NULL, &reply);
    if (free_bytes)
        *free_bytes = reply.values[0];
    if (total_bytes)
        *total_bytes = reply.values[1];
    return conclude(status);
}

EXPORT enum status cudaHostGetDevicePointer(void **device_pointer, void *pointer, unsigned flags)
{
    if (is_registered(pointer))
        return conclude(unsupported("mapping registered memory for kernels"));
    enum status status =
        device_pointer && !flags ? check_range(pointer, 1, MEMORY_PINNED | MEMORY_MANAGED) : STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        *device_pointer = pointer;
    return conclude(status);
}

EXPORT enum status cudaHostGetFlags(unsigned *flags, void *pointer)
{
    struct allocation found;
    enum status status = find_allocation(pointer, &found);
    if (status == STATUS_OK && (!flags || found.kind != MEMORY_PINNED))
        status = STATUS_INVALID_VALUE;
    if (status == STATUS_OK)
        *flags = (unsigned)found.flags;
    return conclude(status);
}

struct pointer_attributes {
    enum { TYPE_UNREGISTERED, TYPE_HOST, TYPE_DEVICE, TYPE_MANAGED } type;
    int device;
    const void *device_pointer, *host_pointer;
};

EXPORT enum status cudaPointerGetAttributes(struct pointer_attributes *attributes, const void *pointer)
{
    enum { NO_DEVICE = -2 };
    struct allocation found;
    enum status status = attributes ? find_allocation(pointer, &found) : STATUS_INVALID_VALUE;
    if (status != STATUS_OK)
        return conclude(status);
    *attributes = found.kind & MEMORY_DEVICE    ? (struct pointer_attributes){TYPE_DEVICE, 0, pointer, NULL}
                  : found.kind & MEMORY_MANAGED ? (struct pointer_attributes){TYPE_MANAGED, 0, pointer, pointer}
                  : found.kind & MEMORY_PINNED  ? (struct pointer_attributes){TYPE_HOST, 0, pointer, pointer}
                  : is_registered(pointer)      ? (struct pointer_attributes){TYPE_HOST, 0, NULL, pointer}
                                           : (struct pointer_attributes){TYPE_UNREGISTERED, NO_DEVICE, NULL, pointer};
    return STATUS_OK;
}

/* Managed memory is the same pages on both sides, so advice and prefetches have nothing to move. CUDA defines them as
 * hints. Where they are aimed differs in type between releases, and is not looked at. */
static enum status hint(const void *pointer, size_t bytes, void *stream)
{
    enum status status = stream_handle(stream, &(uint32_t){0});
    return conclude(status == STATUS_OK ? check_range(pointer, bytes, MEMORY_MANAGED) : status);
}

#define EXPORT_HINT(name)                                      \
    EXPORT enum status name(const void *pointer, size_t bytes) \
    {                                                          \
        return hint(pointer, bytes, NULL);                     \
    }

EXPORT_HINT(cudaMemAdvise)
EXPORT_HINT(cudaMemPrefetchAsync)
EXPORT_HINT(cudaMemPrefetchAsync_ptsz)
#if CUDA_MAJOR == 12
EXPORT_HINT(cudaMemAdvise_v2)
EXPORT_HINT(cudaMemPrefetchAsync_v2)
EXPORT_HINT(cudaMemPrefetchAsync_v2_ptsz)
#endif

EXPORT_WITH_TWIN(cudaStreamAttachMemAsync, _ptsz, (void *stream, void *pointer, size_t bytes),
                 hint(pointer, bytes, STREAM(stream)))

EXPORT enum status cudaGetSymbolAddress(char **address, const void *symbol)
{
    return conclude(address ? find_variable(symbol, address, &(size_t){0}) : STATUS_INVALID_VALUE);
}

EXPORT enum status cudaGetSymbolSize(size_t *bytes, const void *symbol)
{
    return conclude(bytes ? find_variable(symbol, &(char *){0}, bytes) : STATUS_INVALID_VALUE);
}
