/* The memory of allocation nodes. A node gets its addresses when it is made, and they last while any graph names them.
 * They get pages when their graph is launched, and keep them until something else needs the room. Launches and frees
 * decide whether the program may count on the contents. */
#include "cuda/driver/graph/graph.h"

enum usage { USED, MOST_USED, RESERVED, MOST_RESERVED, USAGES };

/* Smaller blocks share pages, so they have theirs all the time, and serve again only for the same size. */
#define LARGE_BYTES MAPPING_GRANULE

struct graph_memory {
    struct shared shared;
    void *address;
    size_t bytes;
    uint64_t made_in; /* the id of its graph */
    bool is_live;
    bool is_reserved;                         /* as the program is told */
    uint64_t last_launch;                     /* the number of the last launch that allocated it */
    struct graph_memory *next_backed, **link; /* `link` is null while it has no pages */
};

static struct {
    uint32_t generation;
    uint64_t bytes[USAGES];
    uint64_t launches;
    struct graph_memory *backed;
} books;

static uint64_t *usages(void)
{
    if (books.generation != connection_generation())
        books = (__typeof__(books)){connection_generation()};
    return books.bytes;
}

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

static enum status set_backed(const struct graph_memory *memory, bool is_backed)
{
    struct command command = {COMMAND_SET_BACKED, COMMAND_CONTINUES,
                              .memory = {.address = (uintptr_t)memory->address, .flags = is_backed}};
    return memory->bytes >= LARGE_BYTES ? device_call(command, NULL, NULL) : STATUS_OK;
}

/* Takes the pages of what is neither live nor needed by the launch of that number. No graph may be running. */
static void take_spare_pages(uint64_t spared_launch)
{
    for (struct graph_memory *memory = books.backed; memory; memory = memory->next_backed)
        if (!memory->is_live && memory->last_launch != spared_launch) {
            set_backed(memory, false);
            forget_pages(memory);
        }
}

static enum status give_pages(struct graph_memory *memory)
{
    if (memory->link)
        return STATUS_OK;
    enum status status = set_backed(memory, true);
    if (status == STATUS_OUT_OF_MEMORY) {
        /* The work that is waited for may have host functions that need the lock. */
        driver_unlock(STATUS_OK);
        status = wait_for_context();
        driver_lock();
        take_spare_pages(memory->last_launch);
        status = status ?: set_backed(memory, true);
    }
    if (status != STATUS_OK)
        return status;
    memory->next_backed = books.backed;
    if (memory->next_backed)
        memory->next_backed->link = &memory->next_backed;
    memory->link = &books.backed;
    books.backed = memory;
    return STATUS_OK;
}

static void end_memory(struct shared *shared)
{
    struct graph_memory *memory = object_find(shared->handle, OBJECT_GRAPH_MEMORY);
    if (!memory)
        return;
    forget_pages(memory);
    retire(memory->address);
}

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

static enum status take_addresses(void **address, size_t bytes, const void *handle)
{
    if (bytes < LARGE_BYTES)
        return allocate(address, bytes, MEMORY_DEVICE, (uintptr_t)handle);
    if (bytes > connection_device()->memory_bytes)
        return STATUS_OUT_OF_MEMORY;
    struct reply reply = {0};
    struct command command = {COMMAND_ALLOCATE, COMMAND_UNBACKED,
                              .memory = {.bytes = bytes, .kind = MEMORY_DEVICE, .flags = (uint32_t)(uintptr_t)handle}};
    return device_call(command, NULL, &reply) ?: GIVE(address, (void *)(uintptr_t)reply.values[0]);
}

enum status graph_memory_create(const struct node *node, struct allocation_request *request)
{
    enum status status = require(request->bytes && request->properties.location.type == LOCATION_DEVICE);
    status = status ?: check_location(request->properties.location) ?: connection_open();
    if (status != STATUS_OK)
        return status;
    struct graph_memory *memory = reuse_block(node, request->bytes);
    if (memory)
        return GIVE(&request->address, memory->address);
    void *handle = NULL;
    memory = object_create(&handle, OBJECT_GRAPH_MEMORY, &(struct graph_memory){0}, sizeof *memory);
    if (!memory)
        return STATUS_OUT_OF_MEMORY;
    status = take_addresses(&request->address, request->bytes, handle);
    *memory = (struct graph_memory){.shared = {.handle = handle, .end = end_memory},
                                    .address = request->address,
                                    .bytes = request->bytes,
                                    .made_in = node->graph->id};
    status = status ?: graph_share(node->graph, &memory->shared, 1);
    if (status != STATUS_OK)
        object_destroy(handle);
    return status;
}

static struct graph_memory *memory_in(const struct allocation *allocation)
{
    return object_find((void *)(uintptr_t)allocation->tag, OBJECT_GRAPH_MEMORY);
}

static enum status find(const void *address, struct graph_memory **memory)
{
    struct allocation found;
    return find_allocation(address, &found) ?: require((*memory = memory_in(&found)) && found.start == address);
}

enum status graph_memory_add_free(struct node *node, const void *address)
{
    struct graph *graph = node->graph;
    struct graph_memory *memory = NULL;
    enum status status = find(address, &memory) ?: graph_share(graph, &memory->shared, 1);
    if (status != STATUS_OK || memory->made_in != graph->id)
        return status;
    return LIST_APPEND(&graph->freed_blocks, (struct freed_block){memory, node}) ? STATUS_OK : STATUS_OUT_OF_MEMORY;
}

void graph_memory_begin_launch(void)
{
    usages();
    books.launches++;
}

enum status graph_memory_prepare(const void *address, bool replaces)
{
    struct graph_memory *memory = NULL;
    enum status status = find(address, &memory) ?: require(replaces || !memory->is_live);
    if (status != STATUS_OK)
        return status;
    memory->last_launch = books.launches;
    return give_pages(memory);
}

enum status graph_memory_allocate(const void *address)
{
    struct graph_memory *memory = NULL;
    enum status status = find(address, &memory);
    if (status != STATUS_OK || memory->is_live)
        return status;
    memory->is_live = true;
    memory->shared.users++;
    count(USED, memory->bytes);
    set_reserved(memory, true);
    return STATUS_OK;
}

static enum status let_go(struct graph_memory *memory)
{
    if (!memory->is_live)
        return STATUS_INVALID_VALUE;
    memory->is_live = false;
    count(USED, -memory->bytes);
    shared_release(&memory->shared, 1);
    return STATUS_OK;
}

enum status graph_memory_release(const void *address)
{
    struct graph_memory *memory = NULL;
    return find(address, &memory) ?: let_go(memory);
}

enum status graph_memory_free(const struct allocation *allocation)
{
    return LOCKED(memory_in(allocation) ? let_go(memory_in(allocation)) : STATUS_NOT_FOUND);
}

/* While work is queued, some of it may still use what has been freed, so the pages stay until they are needed. */
static enum status trim(void)
{
    usages();
    for (struct graph_memory *memory = books.backed; memory; memory = memory->next_backed)
        set_reserved(memory, memory->is_live);
    if (books.backed && device_call((struct command){COMMAND_WAIT_CONTEXT, COMMAND_POLLS}, NULL, NULL) == STATUS_OK)
        take_spare_pages(0);
    return STATUS_OK;
}

ENTRY(cuDeviceGraphMemTrim, (int device), check_device(device) ?: trim())
ENTRY(cuDeviceGetGraphMemAttribute, (int device, enum usage usage, uint64_t *bytes), check_device(device) ?: require(usage < USAGES) ?: GIVE(bytes, usages()[usage]))
/* A high-water mark can only be reset. */
ENTRY(cuDeviceSetGraphMemAttribute, (int device, enum usage usage, const uint64_t *bytes),
      check_device(device) ?: require((usage == MOST_USED || usage == MOST_RESERVED) && bytes && !*bytes) ?: (usages()[usage] = usages()[usage - 1], STATUS_OK))
