#include "cuda/driver/memory/memory.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"

#include <stdatomic.h>
#include <string.h>

enum { PITCH_ALIGNMENT = 512 };

/* All the flags of cuMemHostAlloc, and the last value of CUmem_advise. */
enum { HOST_ALLOC_FLAGS = 7, LAST_ADVICE = 6 };

/* CUmemAttach_flags */
enum { ATTACH_GLOBAL = 1, ATTACH_HOST = 2, ATTACH_SINGLE = 4 };

/* Whether the device may have frees queued, which would make room once the work before them is done. */
static _Atomic bool has_queued_frees;

enum owned_kind owned_kind_of(uint64_t kind)
{
    if (kind & MEMORY_REGISTERED)
        return OWNS_REGISTRATION;
    return kind & MEMORY_PINNED ? OWNS_PINNED_MEMORY : OWNS_DEVICE_MEMORY;
}

/* Sends a COMMAND_ALLOCATE, and gives the address, or null on failure. */
static enum status allocate_by(void **address, struct command command)
{
    struct reply reply = {0};
    enum status status = require(address && command.memory.bytes) ?: device_call(command, NULL, &reply);
    /* Frees that are queued may make room. */
    if (status == STATUS_OUT_OF_MEMORY && atomic_exchange(&has_queued_frees, false))
        status = contexts_wait() ?: device_call(command, NULL, &reply);
    void *start = (void *)(uintptr_t)reply.values[0];
    /* The device has made it, but this process could not map it. */
    if (status != STATUS_OK && start)
        memory_free(start, command.memory.kind);
    if (address)
        *address = status == STATUS_OK ? start : NULL;
    return status;
}

static struct command allocation_command(size_t bytes, enum memory_kind kind, uintptr_t tag)
{
    return (struct command){.kind = COMMAND_ALLOCATE, .memory = {.bytes = bytes, .kind = kind, .flags = (uint32_t)tag}};
}

enum status memory_allocate(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag)
{
    return allocate_by(address, allocation_command(bytes, kind, tag));
}

enum status memory_allocate_in_stream(void **address, size_t bytes, enum memory_kind kind, uintptr_t tag,
                                      uint32_t stream)
{
    struct command command = allocation_command(bytes, kind, tag);
    command.flags = COMMAND_IN_ORDER;
    command.stream = stream;
    return allocate_by(address, command);
}

/* Allocates memory for the program, which is freed when the current context ends. */
static enum status allocate_for_context(void **address, size_t bytes, enum memory_kind kind, unsigned flags)
{
    RETURN_IF_ERROR(capture_check_unsafe_call());
    RETURN_IF_ERROR(memory_allocate(address, bytes, kind, flags));
    enum status status = ownership_add(owned_kind_of(kind), (uintptr_t)*address);
    if (status != STATUS_OK)
        memory_free(*address, kind);
    return status;
}

enum status memory_free_in_stream(const void *address, uint32_t stream)
{
    has_queued_frees = true;
    return device_call(
        (struct command){.kind = COMMAND_FREE_IN_ORDER, .stream = stream, .memory.address = (uintptr_t)address}, NULL,
        NULL);
}

enum status memory_free_deferred(const void *address)
{
    has_queued_frees = true;
    return device_post((struct command){.kind = COMMAND_RETIRE, .memory.address = (uintptr_t)address}, NULL);
}

enum status memory_free(const void *address, unsigned kinds)
{
    return device_call(
        (struct command){.kind = COMMAND_FREE, .memory = {.address = (uintptr_t)address, .bytes = 0, .kind = kinds}},
        NULL, NULL);
}

enum status memory_free_when_idle(const void *address, unsigned kinds)
{
    return contexts_wait() ?: memory_free(address, kinds);
}

enum status find_allocation(const void *pointer, struct allocation *allocation)
{
    struct registration registered;
    if (registration_find(pointer, &registered)) {
        *allocation = (struct allocation){.kind = MEMORY_PINNED | MEMORY_REGISTERED,
                                          .start = registered.start,
                                          .bytes = registered.bytes,
                                          .tag = registered.flags};
        return connection_status();
    }
    struct reply reply;
    enum status status =
        device_call((struct command){.kind = COMMAND_FIND_MEMORY, .memory.address = (uintptr_t)pointer}, NULL, &reply);
    *allocation = (struct allocation){.kind = reply.values[0],
                                      .start = (char *)(uintptr_t)reply.values[1],
                                      .bytes = reply.values[2],
                                      .tag = reply.values[3]};
    return status;
}

enum status check_allocated(const void *pointer, size_t bytes, unsigned kinds)
{
    struct allocation found;
    RETURN_IF_ERROR(find_allocation(pointer, &found));
    return require(found.kind & kinds && bytes <= found.bytes &&
                   (size_t)((const char *)pointer - found.start) <= found.bytes - bytes);
}

enum status check_addressable(const char *start, size_t bytes)
{
    if (check_allocated(start, bytes, ANY_MEMORY) == STATUS_OK)
        return STATUS_OK;
    return check_allocated(start, 1, MEMORY_RESERVED) ?: check_allocated(start + bytes - 1, 1, MEMORY_RESERVED);
}

enum status check_location(struct location location)
{
    if (location.type == LOCATION_DEVICE)
        return check_device(location.id);
    return require(location.type == LOCATION_HOST || location.type == LOCATION_HOST_NODE);
}

enum status send_with_buffer(struct command command, const void *payload, const void *bytes, size_t size,
                             struct reply *reply, void **reply_payload)
{
    void *staged = NULL;
    RETURN_IF_ERROR(memory_allocate(&staged, MAX(size, 1), MEMORY_STAGING, 0));
    if (size)
        memcpy(staged, bytes, size);
    command.memory.address = (uintptr_t)staged;
    command.memory.bytes = size;
    enum status status = device_fetch(command, payload, reply, reply_payload);
    memory_free(staged, MEMORY_STAGING);
    return status;
}

/* Allocates pitched memory, and gives the pitch that it chose. */
static enum status allocate_rows(void **address, size_t *pitch, size_t row_bytes, size_t rows)
{
    size_t bytes = 0, rounded = round_up(row_bytes, PITCH_ALIGNMENT);
    bool too_large = rounded < row_bytes || __builtin_mul_overflow(rounded, rows, &bytes);
    RETURN_IF_ERROR(SET_OUTPUT(pitch, rounded));
    return too_large ? STATUS_OUT_OF_MEMORY : cuMemAlloc_v2(address, bytes);
}

/* Allocates pinned memory for the program. Zero bytes give a null pointer. */
static enum status allocate_pinned(void **address, size_t bytes, unsigned flags)
{
    RETURN_IF_ERROR(require(flags <= HOST_ALLOC_FLAGS));
    RETURN_IF_ERROR(capture_check_unsafe_call());
    return bytes ? allocate_for_context(address, bytes, MEMORY_PINNED, flags) : SET_OUTPUT(address, NULL);
}

static enum status count_free(size_t *free_bytes, size_t *total_bytes)
{
    struct reply reply;
    RETURN_IF_ERROR(device_call((struct command){.kind = COMMAND_MEMORY_INFO}, NULL, &reply));
    if (free_bytes)
        *free_bytes = reply.values[0];
    return SET_OPTIONAL(total_bytes, reply.values[1]);
}

ENTRY(cuMemAlloc_v2, (void **address, size_t bytes), allocate_for_context(address, bytes, MEMORY_DEVICE, 0))
ENTRY(cuMemAllocPitch_v2, (void **address, size_t *pitch, size_t row_bytes, size_t rows, unsigned element_bytes),
      require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16)
          ?: allocate_rows(address, pitch, row_bytes, rows))
ENTRY(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags), allocate_pinned(address, bytes, flags))
ENTRY(cuMemAllocHost_v2, (void **address, size_t bytes), cuMemHostAlloc(address, bytes, 0))
ENTRY(cuMemAllocManaged, (void **address, size_t bytes, unsigned flags),
      require(flags == ATTACH_GLOBAL || flags == ATTACH_HOST)
          ?: allocate_for_context(address, bytes, MEMORY_MANAGED, 0))
ENTRY(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes), count_free(free_bytes, total_bytes))

/* Checks the arguments of advice or of a prefetch, and does nothing more. CUDA defines both as hints, and managed
 * memory is the same pages on both sides here, so nothing has to move. */
static enum status hint(const void *pointer, size_t bytes, struct location location, const void *stream)
{
    if (location.type == LOCATION_DEVICE)
        RETURN_IF_ERROR(check_device(location.id));
    RETURN_IF_ERROR(stream_find(stream, &(struct stream *){NULL}));
    return check_allocated(pointer, bytes, MEMORY_MANAGED);
}

/* The location that an older call means by a device's ordinal, which is negative for the host. */
static struct location location_of(int device)
{
    return (struct location){.type = device < 0 ? LOCATION_HOST : LOCATION_DEVICE, .id = device};
}

/* Checks the arguments of cuStreamAttachMemAsync. Only a whole allocation can be attached, and with ATTACH_SINGLE only
 * to a stream that the program made. A module's variables share one allocation, so they may be part of one. */
static enum status attach(const void *stream, const void *pointer, size_t bytes, unsigned flags)
{
    struct allocation found;
    bool is_legacy = !stream || stream == LEGACY_STREAM;
    RETURN_IF_ERROR(
        require(is_power_of_two(flags) && flags <= ATTACH_SINGLE && !(flags == ATTACH_SINGLE && is_legacy)));
    RETURN_IF_ERROR(hint(pointer, bytes, location_of(0), stream));
    RETURN_IF_ERROR(find_allocation(pointer, &found));
    return require(!bytes || bytes == found.bytes || found.kind & MEMORY_MODULE);
}

ENTRY(cuMemAdvise_v2, (const void *pointer, size_t bytes, unsigned advice, struct location location),
      require(advice - 1 < LAST_ADVICE) ?: hint(pointer, bytes, location, NULL))
ENTRY(cuMemAdvise, (const void *pointer, size_t bytes, unsigned advice, int device),
      cuMemAdvise_v2(pointer, bytes, advice, location_of(device)))
ENTRY_WITH_PER_THREAD(cuMemPrefetchAsync_v2, _ptsz,
                      (const void *pointer, size_t bytes, struct location location, unsigned flags, void *stream),
                      require(!flags) ?: hint(pointer, bytes, location, STREAM(stream)))
ENTRY_WITH_PER_THREAD(cuMemPrefetchAsync, _ptsz, (const void *pointer, size_t bytes, int device, void *stream),
                      hint(pointer, bytes, location_of(device), STREAM(stream)))
ENTRY_WITH_PER_THREAD(cuStreamAttachMemAsync, _ptsz, (void *stream, const void *pointer, size_t bytes, unsigned flags),
                      attach(STREAM(stream), pointer, bytes, flags))
