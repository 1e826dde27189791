#include "device/services/heap.h"

#include "base/list.h"
#include "device/memory/archive.h"

enum { HEAP_GRANULE = 16 };

struct kept_string {
    const char *text; /* the host's */
    uint64_t address; /* of its copy */
};

struct heap {
    struct ranges blocks; /* cut from one allocation; it has no pieces until that is made */
    LIST(struct kept_string) strings;
};

bool heap_create(struct context *context)
{
    context->heap = calloc(1, sizeof *context->heap);
    return context->heap != NULL;
}

void heap_destroy(struct context *context)
{
    if (!context->heap)
        return;
    free(context->heap->strings.items);
    ranges_destroy(&context->heap->blocks);
    free(context->heap);
}

bool heap_is_in_use(const struct context *context)
{
    return context->heap->blocks.first != NULL;
}

const struct ranges *heap_blocks(const struct context *context)
{
    return &context->heap->blocks;
}

/* Makes an allocation the heap's memory. Returns false when out of memory. */
static bool use_allocation(struct heap *heap, const struct range *whole)
{
    return ranges_init(&heap->blocks, whole->start, whole->bytes, HEAP_GRANULE);
}

void heap_archive(struct archive *archive, struct context *context)
{
    struct heap *heap = context->heap;
    /* Its keys are the simulator's addresses, which no other run shares. The strings themselves stay. */
    heap->strings.count = 0;
    uint64_t start = archive_number(archive, heap_is_in_use(context) ? heap->blocks.first->start : 0);
    if (!start)
        return;
    const struct range *whole = memory_find(&context->memory, start);
    bool is_ready = whole && (!archive->is_loading || use_allocation(heap, whole));
    if (archive_require(archive, is_ready))
        allocator_archive(archive, &heap->blocks);
}

/* Gives a heap its device memory, if there is room. */
static void take_memory(struct context *context)
{
    uint64_t bytes = context->limits[LIMIT_HEAP];
    /* Guards must not make a heap run out that otherwise would not. */
    if (context->device->physical.is_guarded && bytes <= 64 * MIB)
        bytes *= 1 + GUARD_BYTES / HEAP_GRANULE;
    const struct range *whole = memory_allocate(&context->memory, bytes, 1, MEMORY_DEVICE | MEMORY_MODULE);
    if (whole)
        use_allocation(context->heap, whole);
}

uint64_t heap_allocate(struct context *context, uint64_t bytes)
{
    if (!heap_is_in_use(context))
        take_memory(context);
    if (bytes > context->limits[LIMIT_HEAP])
        return 0;
    /* A stored heap was given no room for guards. */
    bool is_guarded = context->device->physical.is_guarded && !context->has_no_program;
    const struct range *block = ranges_take(&context->heap->blocks, bytes, HEAP_GRANULE, is_guarded);
    if (!block)
        return 0;
    memory_note_suballocation(&context->memory, block);
    return block->start;
}

bool heap_release(struct context *context, uint64_t address)
{
    struct range *block = ranges_find(&context->heap->blocks, address);
    if (!block || block->start != address)
        return false;
    memory_note_subfree(&context->memory, block);
    ranges_give_back(&context->heap->blocks, block);
    return true;
}

uint64_t heap_constant_string(struct context *context, const char *text)
{
    FOR_EACH_ITEM(kept, &context->heap->strings)
        if (kept->text == text)
            return kept->address;
    size_t bytes = strlen(text) + 1;
    const struct range *range = memory_allocate(&context->memory, bytes, 1, MEMORY_DEVICE | MEMORY_MODULE);
    if (!range)
        return 0;
    bool is_kept = LIST_APPEND(&context->heap->strings, (struct kept_string){.text = text, .address = range->start});
    if (!is_kept)
        return 0;
    memcpy(memory_view(&context->memory, range->start, bytes), text, bytes);
    return range->start;
}
