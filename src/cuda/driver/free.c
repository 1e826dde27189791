/* The calls with which a program frees memory. What they do depends on whether it came from a context, a pool or a
 * graph, so they stand above all three. */
#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/ownership.h"
#include "cuda/driver/contexts/stream_state.h"
#include "cuda/driver/graph/memory.h"
#include "cuda/driver/link/connection.h"
#include "cuda/driver/memory/host_register.h"
#include "cuda/driver/memory/memory.h"
#include "cuda/driver/memory/pools.h"
#include "cuda/driver/streams/capture.h"
#include "cuda/driver/streams/streams.h"

/* Frees one of the program's allocations, once the device is idle. */
static enum status free_for_program(const struct allocation *allocation, unsigned kinds)
{
    RETURN_IF_ERROR(require(allocation->kind & kinds && !(allocation->kind & (MEMORY_MODULE | MEMORY_REGISTERED))));
    RETURN_IF_ERROR(contexts_wait());
    ownership_remove(owned_kind_of(allocation->kind), (uintptr_t)allocation->start);
    connection_unmap(allocation->start, allocation->bytes);
    return memory_free(allocation->start, kinds);
}

/* Frees an allocation from a pool. For device memory that does not wait. */
static enum status free_pooled(const struct allocation *allocation)
{
    enum status status = allocation->kind == MEMORY_DEVICE
                             ? memory_free_deferred(allocation->start)
                             : free_for_program(allocation, MEMORY_PINNED | MEMORY_MANAGED);
    if (status == STATUS_OK)
        pool_note_free(allocation);
    return status;
}

/* Does cuMemFree's work. */
static enum status free_device(void *address)
{
    struct allocation found;
    RETURN_IF_ERROR(capture_check_unsafe_call());
    RETURN_IF_ERROR(find_allocation(address, &found));
    RETURN_IF_ERROR(require(found.start == address));
    enum status status = graph_memory_free(&found);
    if (status != STATUS_NOT_FOUND)
        return status;
    if (allocation_is_pooled(&found))
        return free_pooled(&found);
    return free_for_program(&found, MEMORY_DEVICE | MEMORY_MANAGED);
}

/* Does cuMemFreeHost's work. */
static enum status free_pinned(void *address)
{
    struct allocation found;
    RETURN_IF_ERROR(capture_check_unsafe_call());
    RETURN_IF_ERROR(find_allocation(address, &found));
    RETURN_IF_ERROR(require(found.start == address));
    return free_for_program(&found, MEMORY_PINNED);
}

/* Frees in a stream's order or, if the stream is being captured, adds a free node. */
static enum status free_in_order(void *address, const void *stream_handle)
{
    struct stream *stream = NULL;
    struct allocation found;
    RETURN_IF_ERROR(stream_for_work(stream_handle, &stream));
    if (!address)
        return STATUS_OK;
    if (stream->capture)
        return capture_request(stream, &(struct node_request){.type = NODE_FREE, .object = address});
    RETURN_IF_ERROR(find_allocation(address, &found));
    RETURN_IF_ERROR(require(found.start == address));
    enum status status = graph_memory_free(&found);
    if (status != STATUS_NOT_FOUND)
        return status;
    if (!(found.kind & MEMORY_REGISTERED))
        ownership_remove(owned_kind_of(found.kind), (uintptr_t)address);
    status = memory_free_in_stream(address, stream->handle);
    if (status == STATUS_OK)
        pool_note_free(&found);
    return status;
}

ENTRY(cuMemFree_v2, (void *address), address ? free_device(address) : STATUS_OK)
ENTRY(cuMemFreeHost, (void *address), address ? free_pinned(address) : STATUS_OK)
ENTRY_WITH_PER_THREAD(cuMemFreeAsync, _ptsz, (void *address, void *stream), free_in_order(address, STREAM(stream)))
