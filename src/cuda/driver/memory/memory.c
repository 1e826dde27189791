/* Allocation, and hints about managed memory. */
#include "cuda/driver/memory/memory.h"

#include "cuda/driver/link/shared_pages.h"
#include "cuda/driver/memory/host_register.h"

#include <stdatomic.h>
#include <string.h>

enum {
    PITCH_ALIGNMENT = 512,
    HOST_ALLOC_FLAGS = 7,
    ATTACH_GLOBAL = 1,
    ATTACH_HOST = 2,
    ATTACH_SINGLE = 4,
    LAST_ADVICE = 6
};

static _Atomic bool has_queued_frees;

enum possession_kind possession_of(uint64_t kind)
{
    if (kind & MEMORY_REGISTERED)
        return OWNS_REGISTRATION;
    return kind & MEMORY_PINNED ? OWNS_PINNED_MEMORY : OWNS_DEVICE_MEMORY;
}

bool allocation_is_pooled(const struct allocation *allocation)
{
    return object_find((void *)(uintptr_t)allocation->tag, OBJECT_POOL);
}

static enum status allocate_by(void **address, struct command command)
{
    struct reply reply = {0};
    enum status status = require(address && command.memory.bytes) ?: device_call(command, NULL, &reply);
    /* Frees that are queued may make room. */
    if (status == STATUS_OUT_OF_MEMORY && atomic_exchange(&has_queued_frees, false))
        status = wait_for_context() ?: device_call(command, NULL, &reply);
    void *start = (void *)(uintptr_t)reply.values[0];
    /* The device has made it, but this process could not map it. */
    if (status != STATUS_OK && start)
        release(start, command.memory.kind);
    return OFFER(address, status == STATUS_OK ? start : NULL) ?: status;
}

static struct command allocation_command(size_t bytes, enum memory_kind kind, uintptr_t tag)
{
    return (struct command){COMMAND_ALLOCATE, .memory = {.bytes = bytes, .kind = kind, .flags = (uint32_t)tag}};
}

enum status allocate(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag)
{
    return allocate_by(address, allocation_command(bytes, kind, tag));
}

enum status allocate_in_stream(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag, uint32_t stream)
{
    struct command command = allocation_command(bytes, kind, tag);
    command.flags = COMMAND_IN_ORDER;
    command.stream = stream;
    return allocate_by(address, command);
}

/* Memory that goes when the current context does. */
static enum status allocate_for_context(void **address, size_t bytes, enum memory_kind kind, unsigned flags)
{
    enum status status = check_no_capture() ?: allocate(address, bytes, kind, flags);
    if (status == STATUS_OK && (status = own(possession_of(kind), (uintptr_t)*address)) != STATUS_OK)
        release(*address, kind);
    return status;
}

enum status release_in_stream(const void *address, uint32_t stream)
{
    has_queued_frees = true;
    return device_call((struct command){COMMAND_FREE_IN_ORDER, .stream = stream, .memory.address = (uintptr_t)address},
                       NULL, NULL);
}

enum status retire(const void *address)
{
    has_queued_frees = true;
    return device_post((struct command){COMMAND_RETIRE, .memory.address = (uintptr_t)address}, NULL);
}

enum status release(const void *address, unsigned kinds)
{
    return device_call((struct command){COMMAND_FREE, .memory = {(uintptr_t)address, 0, kinds}}, NULL, NULL);
}

enum status release_when_idle(const void *address, unsigned kinds)
{
    return wait_for_context() ?: release(address, kinds);
}

enum status find_allocation(const void *pointer, struct allocation *allocation)
{
    struct registered registered;
    if (registration_find(pointer, &registered)) {
        *allocation = (struct allocation){MEMORY_PINNED | MEMORY_REGISTERED, registered.start, registered.bytes,
                                          registered.flags};
        return connection_status();
    }
    struct reply reply;
    enum status status =
        device_call((struct command){COMMAND_FIND_MEMORY, .memory.address = (uintptr_t)pointer}, NULL, &reply);
    *allocation =
        (struct allocation){reply.values[0], (char *)(uintptr_t)reply.values[1], reply.values[2], reply.values[3]};
    return status;
}

enum status check_range(const void *pointer, size_t bytes, unsigned kinds)
{
    struct allocation found;
    return find_allocation(pointer, &found)
               ?: require(found.kind & kinds && bytes <= found.bytes &&
                          (size_t)((const char *)pointer - found.start) <= found.bytes - bytes);
}

enum status fetch_in_memory(struct command command, const void *payload, const void *bytes, size_t size,
                            struct reply *reply, void **reply_payload)
{
    void *staged = NULL;
    enum status status = allocate(&staged, MAX(size, 1), MEMORY_STAGING, 0);
    if (status != STATUS_OK)
        return status;
    if (size)
        memcpy(staged, bytes, size);
    command.memory.address = (uintptr_t)staged;
    command.memory.bytes = size;
    status = device_fetch(command, payload, reply, reply_payload);
    release(staged, MEMORY_STAGING);
    return status;
}

enum status send_in_memory(struct command command, const void *payload, const void *bytes, size_t size,
                           struct reply *reply)
{
    return fetch_in_memory(command, payload, bytes, size, reply, NULL);
}

static enum status allocate_rows(void **address, size_t *pitch, size_t row_bytes, size_t rows)
{
    size_t bytes = 0, rounded = round_up(row_bytes, PITCH_ALIGNMENT);
    bool too_large = rounded < row_bytes || __builtin_mul_overflow(rounded, rows, &bytes);
    return GIVE(pitch, rounded) ?: too_large ? STATUS_OUT_OF_MEMORY : cuMemAlloc_v2(address, bytes);
}

/* Frees one of the program's allocations, once the device is idle. */
static enum status release_for_program(const struct allocation *allocation, unsigned kinds)
{
    enum status status = require(allocation->kind & kinds && !(allocation->kind & (MEMORY_MODULE | MEMORY_REGISTERED)))
                             ?: wait_for_context();
    if (status != STATUS_OK)
        return status;
    disown(possession_of(allocation->kind), (uintptr_t)allocation->start);
    addresses_give_up(allocation->start, allocation->bytes);
    return release(allocation->start, kinds);
}

/* Freeing a pool's device memory does not wait. */
static enum status release_pooled(const struct allocation *allocation)
{
    enum status status = allocation->kind == MEMORY_DEVICE
                             ? retire(allocation->start)
                             : release_for_program(allocation, MEMORY_PINNED | MEMORY_MANAGED);
    if (status == STATUS_OK)
        pool_note_free(allocation);
    return status;
}

static enum status release_device(void *address)
{
    struct allocation found;
    enum status status = check_no_capture() ?: find_allocation(address, &found) ?: require(found.start == address);
    if (status != STATUS_OK || (status = graph_memory_free(&found)) != STATUS_NOT_FOUND)
        return status;
    return allocation_is_pooled(&found) ? release_pooled(&found)
                                        : release_for_program(&found, MEMORY_DEVICE | MEMORY_MANAGED);
}

static enum status release_pinned(void *address)
{
    struct allocation found;
    return check_no_capture() ?: find_allocation(address, &found) ?: require(found.start == address) ?: release_for_program(&found, MEMORY_PINNED);
}

static enum status count_free(size_t *free_bytes, size_t *total_bytes)
{
    struct reply reply;
    return device_call((struct command){COMMAND_MEMORY_INFO}, NULL, &reply) ?: OFFER(free_bytes, reply.values[0]) ?: OFFER(total_bytes, reply.values[1]);
}

ENTRY(cuMemAlloc_v2, (void **address, size_t bytes), allocate_for_context(address, bytes, MEMORY_DEVICE, 0))
ENTRY(cuMemAllocPitch_v2, (void **address, size_t *pitch, size_t row_bytes, size_t rows, unsigned element_bytes),
      require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16)
          ?: allocate_rows(address, pitch, row_bytes, rows))
ENTRY(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags),
      require(flags <= HOST_ALLOC_FLAGS) ?: check_no_capture() ?: bytes ? allocate_for_context(address, bytes, MEMORY_PINNED, flags) : GIVE(address, NULL))
ENTRY(cuMemAllocHost_v2, (void **address, size_t bytes), cuMemHostAlloc(address, bytes, 0))
ENTRY(cuMemAllocManaged, (void **address, size_t bytes, unsigned flags),
      require(flags == ATTACH_GLOBAL || flags == ATTACH_HOST)
          ?: allocate_for_context(address, bytes, MEMORY_MANAGED, 0))
ENTRY(cuMemFree_v2, (void *address), address ? release_device(address) : STATUS_OK)
ENTRY(cuMemFreeHost, (void *address), address ? release_pinned(address) : STATUS_OK)
ENTRY(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes), count_free(free_bytes, total_bytes))

/* Managed memory is the same pages on both sides, so advice and prefetches have nothing to move. CUDA defines them as
 * hints. */
static enum status hint(const void *pointer, size_t bytes, struct location location, const void *stream)
{
    return (location.type == LOCATION_DEVICE ? check_device(location.id) : STATUS_OK)
               ?: stream_find(stream, &(struct stream *){NULL}) ?: check_range(pointer, bytes, MEMORY_MANAGED);
}

static struct location location_of(int device)
{
    return (struct location){device < 0 ? LOCATION_HOST : LOCATION_DEVICE, device};
}

/* Only a whole allocation can be attached, and singly only to a stream of the program's. A module's variables share
 * one. */
static enum status attach(const void *stream, const void *pointer, size_t bytes, unsigned flags)
{
    struct allocation found;
    bool is_legacy = !stream || stream == LEGACY_STREAM;
    return require(is_power_of_two(flags) && flags <= ATTACH_SINGLE && !(flags == ATTACH_SINGLE && is_legacy))
        ?: hint(pointer, bytes, location_of(0), stream) ?: find_allocation(pointer, &found)
        ?: require(!bytes || bytes == found.bytes || found.kind & MEMORY_MODULE);
}

ENTRY(cuMemAdvise_v2, (const void *pointer, size_t bytes, unsigned advice, struct location location),
      require(advice - 1 < LAST_ADVICE) ?: hint(pointer, bytes, location, NULL))
ENTRY(cuMemAdvise, (const void *pointer, size_t bytes, unsigned advice, int device),
      cuMemAdvise_v2(pointer, bytes, advice, location_of(device)))
ENTRY_WITH_TWIN(cuMemPrefetchAsync_v2, _ptsz,
                (const void *pointer, size_t bytes, struct location location, unsigned flags, void *stream),
                require(!flags) ?: hint(pointer, bytes, location, STREAM(stream)))
ENTRY_WITH_TWIN(cuMemPrefetchAsync, _ptsz, (const void *pointer, size_t bytes, int device, void *stream),
                hint(pointer, bytes, location_of(device), STREAM(stream)))
ENTRY_WITH_TWIN(cuStreamAttachMemAsync, _ptsz, (void *stream, const void *pointer, size_t bytes, unsigned flags),
                attach(STREAM(stream), pointer, bytes, flags))
