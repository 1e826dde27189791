#include "cuda/driver/graph/memory.h"

#include "cuda/driver/contexts/context.h"
#include "cuda/driver/contexts/objects.h"
#include "cuda/driver/graph/resources.h"
#include "cuda/driver/link/connection.h"

/* CUgraphMem_attribute. Each count is followed by its high-water mark. */
enum usage { USED, MOST_USED, RESERVED, MOST_RESERVED, USAGES };

/* Smaller blocks share pages, so they have theirs all the time, and serve again only for the same size. */
#define LARGE_BYTES MAPPING_GRANULE

/* One block. */
struct graph_memory {
    struct graph_resource resource;
    void *address;
    size_t bytes;
    uint64_t made_in; /* the id of its graph */
    bool is_live;
    bool is_reserved;                         /* it counts in RESERVED, as the program is told */
    uint64_t last_launch;                     /* the number of the last launch that allocated it */
    struct graph_memory *next_backed, **link; /* `link` is null while it has no pages */
};

/* What graphs' memory amounts to, in the connection of this generation. `backed` lists the blocks that have pages. */
static struct {
    uint32_t generation;
    uint64_t bytes[USAGES];
    uint64_t launches;
    struct graph_memory *backed;
} totals;

/* Returns the counts, after clearing all the totals if the device has been reset. */
static uint64_t *usages(void)
{
    if (totals.generation != connection_generation())
        totals = (__typeof__(totals)){.generation = connection_generation()};
    return totals.bytes;
}

/* Adds to a count, or with a negated number subtracts, and raises its high-water mark. */
static void count(enum usage usage, uint64_t bytes)
{
    usages()[usage] += bytes;
    usages()[usage + 1] = MAX(usages()[usage + 1], usages()[usage]);
}

static void set_reserved(struct graph_memory *memory, bool is_reserved)
{
    if (memory->is_reserved != is_reserved)
        count(RESERVED, is_reserved ? memory->bytes : -memory->bytes);
    memory->is_reserved = is_reserved;
}

/* Takes a block off the list of those with pages. */
static void forget_pages(struct graph_memory *memory)
{
    set_reserved(memory, false);
    if (!memory->link)
        return;
    *memory->link = memory->next_backed;
    if (memory->next_backed)
        memory->next_backed->link = memory->link;
    memory->link = NULL;
}

/* Has the device give a large block its pages, or take them away. */
static enum status set_backed(const struct graph_memory *memory, bool is_backed)
{
    struct command command = {.kind = COMMAND_SET_BACKED,
                              .flags = COMMAND_CONTINUES,
                              .memory = {.address = (uintptr_t)memory->address, .flags = is_backed}};
    return memory->bytes >= LARGE_BYTES ? device_call(command, NULL, NULL) : STATUS_OK;
}

/* Takes the pages of what is neither live nor needed by the launch of that number. No graph may be running. */
static void take_spare_pages(uint64_t spared_launch)
{
    for (struct graph_memory *memory = totals.backed; memory; memory = memory->next_backed)
        if (!memory->is_live && memory->last_launch != spared_launch) {
            set_backed(memory, false);
            forget_pages(memory);
        }
}

/* Gives a block its pages. If memory is short, it waits for the device and takes those of idle blocks. */
static enum status give_pages(struct graph_memory *memory)
{
    if (memory->link)
        return STATUS_OK;
    enum status status = set_backed(memory, true);
    if (status == STATUS_OUT_OF_MEMORY) {
        /* The work that is waited for may have host functions that need the lock. */
        driver_unlock(STATUS_OK);
        status = contexts_wait();
        driver_lock();
        take_spare_pages(memory->last_launch);
        status = status ?: set_backed(memory, true);
    }
    if (status != STATUS_OK)
        return status;
    memory->next_backed = totals.backed;
    if (memory->next_backed)
        memory->next_backed->link = &memory->next_backed;
    memory->link = &totals.backed;
    totals.backed = memory;
    return STATUS_OK;
}

static void end_memory(struct graph_resource *resource)
{
    struct graph_memory *memory = object_find(resource->handle, OBJECT_GRAPH_MEMORY);
    if (!memory)
        return;
    forget_pages(memory);
    memory_free_deferred(memory->address);
}

/* Whether a freed block can be reused for an allocation of this size. */
static bool serves_for(const struct graph_memory *memory, size_t bytes)
{
    return memory->bytes == bytes || (bytes >= LARGE_BYTES && memory->bytes > bytes);
}

/* A block that the node's graph frees before the node runs, or null. Only recent ones are tried, to bound the cost. */
static struct graph_memory *reuse_block(const struct node *node, size_t bytes)
{
    enum { MOST_TRIED = 64 };
    struct graph *graph = node->graph;
    struct freed_block *best = NULL;
    for (size_t age = 1; age <= MIN(graph->freed_blocks.count, MOST_TRIED); age++) {
        struct freed_block *block = &graph->freed_blocks.items[graph->freed_blocks.count - age];
        bool is_better = serves_for(block->memory, bytes) && (!best || block->memory->bytes < best->memory->bytes);
        if (is_better && node_is_known_to_follow(node, block->node))
            best = block;
    }
    if (!best)
        return NULL;
    struct graph_memory *memory = best->memory;
    LIST_REMOVE(&graph->freed_blocks, best);
    return memory;
}

/* Allocates a new block. A large one gets only addresses. */
static enum status take_addresses(void **address, size_t bytes, const void *handle)
{
    if (bytes < LARGE_BYTES)
        return memory_allocate(address, bytes, MEMORY_DEVICE, (uintptr_t)handle);
    if (bytes > connection_device()->memory_bytes)
        return STATUS_OUT_OF_MEMORY;
    struct reply reply = {0};
    struct command command = {.kind = COMMAND_ALLOCATE,
                              .flags = COMMAND_UNBACKED,
                              .memory = {.bytes = bytes, .kind = MEMORY_DEVICE, .flags = (uint32_t)(uintptr_t)handle}};
    return device_call(command, NULL, &reply) ?: SET_OUTPUT(address, (void *)(uintptr_t)reply.values[0]);
}

enum status graph_memory_create(const struct node *node, struct allocation_request *request)
{
    RETURN_IF_ERROR(require(request->bytes && request->properties.location.type == LOCATION_DEVICE));
    RETURN_IF_ERROR(check_location(request->properties.location));
    RETURN_IF_ERROR(connection_open());
    struct graph_memory *memory = reuse_block(node, request->bytes);
    if (memory)
        return SET_OUTPUT(&request->address, memory->address);
    void *handle = NULL;
    memory = object_create(&handle, OBJECT_GRAPH_MEMORY, &(struct graph_memory){0}, sizeof *memory);
    if (!memory)
        return STATUS_OUT_OF_MEMORY;
    enum status status = take_addresses(&request->address, request->bytes, handle);
    *memory = (struct graph_memory){.resource = {.handle = handle, .end = end_memory},
                                    .address = request->address,
                                    .bytes = request->bytes,
                                    .made_in = node->graph->id};
    status = status ?: graph_retain(node->graph, &memory->resource, 1);
    if (status != STATUS_OK)
        object_destroy(handle);
    return status;
}

/* The block that an allocation is, or null. */
static struct graph_memory *memory_in(const struct allocation *allocation)
{
    return object_find((void *)(uintptr_t)allocation->tag, OBJECT_GRAPH_MEMORY);
}

static enum status find(const void *address, struct graph_memory **memory)
{
    struct allocation found;
    RETURN_IF_ERROR(find_allocation(address, &found));
    *memory = memory_in(&found);
    return require(*memory && found.start == address);
}

enum status graph_memory_add_free(struct node *node, const void *address)
{
    struct graph *graph = node->graph;
    struct graph_memory *memory = NULL;
    RETURN_IF_ERROR(find(address, &memory));
    RETURN_IF_ERROR(graph_retain(graph, &memory->resource, 1));
    if (memory->made_in != graph->id)
        return STATUS_OK;
    return require_memory(LIST_APPEND(&graph->freed_blocks, (struct freed_block){.memory = memory, .node = node}));
}

void graph_memory_begin_launch(void)
{
    usages();
    totals.launches++;
}

enum status graph_memory_prepare(const void *address, bool replaces)
{
    struct graph_memory *memory = NULL;
    RETURN_IF_ERROR(find(address, &memory));
    RETURN_IF_ERROR(require(replaces || !memory->is_live));
    memory->last_launch = totals.launches;
    return give_pages(memory);
}

enum status graph_memory_allocate(const void *address)
{
    struct graph_memory *memory = NULL;
    RETURN_IF_ERROR(find(address, &memory));
    if (memory->is_live)
        return STATUS_OK;
    memory->is_live = true;
    memory->resource.users++;
    count(USED, memory->bytes);
    set_reserved(memory, true);
    return STATUS_OK;
}

/* Counts a live block as freed, and drops the reference that its life held. */
static enum status end_life(struct graph_memory *memory)
{
    if (!memory->is_live)
        return STATUS_INVALID_VALUE;
    memory->is_live = false;
    count(USED, -memory->bytes);
    graph_resource_release(&memory->resource, 1);
    return STATUS_OK;
}

enum status graph_memory_release(const void *address)
{
    struct graph_memory *memory = NULL;
    return find(address, &memory) ?: end_life(memory);
}

enum status graph_memory_free(const struct allocation *allocation)
{
    return LOCKED(memory_in(allocation) ? end_life(memory_in(allocation)) : STATUS_NOT_FOUND);
}

/* Gives up the pages of the blocks that are not live. While work is queued, some of it may still use what has been
 * freed, so the pages stay until they are needed. */
static enum status trim(void)
{
    usages();
    for (struct graph_memory *memory = totals.backed; memory; memory = memory->next_backed)
        set_reserved(memory, memory->is_live);
    if (totals.backed &&
        device_call((struct command){.kind = COMMAND_WAIT_CONTEXT, .flags = COMMAND_POLLS}, NULL, NULL) == STATUS_OK)
        take_spare_pages(0);
    return STATUS_OK;
}

/* Resets a high-water mark, which is all that a program may set. */
static enum status reset_mark(enum usage usage, const uint64_t *bytes)
{
    RETURN_IF_ERROR(require((usage == MOST_USED || usage == MOST_RESERVED) && bytes && !*bytes));
    usages()[usage] = usages()[usage - 1];
    return STATUS_OK;
}

#undef ENTERED
#define ENTERED(body) (need_driver() ?: LOCKED(body))

ENTRY(cuDeviceGraphMemTrim, (int device), check_device(device) ?: trim())
ENTRY(cuDeviceGetGraphMemAttribute, (int device, enum usage usage, uint64_t *bytes), check_device(device) ?: require(usage < USAGES) ?: SET_OUTPUT(bytes, usages()[usage]))
ENTRY(cuDeviceSetGraphMemAttribute, (int device, enum usage usage, const uint64_t *bytes),
      check_device(device) ?: reset_mark(usage, bytes))
