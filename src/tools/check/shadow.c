/* The shadow of a context's memory. It costs the host nothing until it is touched. */
#include "tools/check/state.h"

#include <sys/mman.h>

struct shadow *shadow_create(struct context *context)
{
    struct shadow *shadow = calloc(1, sizeof *shadow);
    if (!shadow)
        return NULL;
    shadow->context = context;
    shadow->timeline = timeline_create();
    if (shadow->timeline)
        return shadow;
    free(shadow);
    return NULL;
}

static void destroy_directory(struct shadow_directory *directory)
{
    for (size_t i = 0; directory && i < DIRECTORY_PAGES; i++)
        if (directory->pages[i])
            munmap(directory->pages[i], sizeof(struct shadow_page));
    free(directory);
}

void shadow_destroy(struct shadow *shadow)
{
    if (!shadow)
        return;
    for (size_t i = 0; i < DIRECTORIES; i++)
        destroy_directory(shadow->directories[i]);
    FOR_EACH_ITEM(sorted, &shadow->variables)
        free((void *)*sorted);
    free((void *)shadow->variables.items);
    lifetimes_destroy(shadow);
    timeline_destroy(shadow->timeline);
    free(shadow);
}

bool shadow_knows_writes(const struct shadow *shadow)
{
    return !shadow->context->has_no_program;
}

static size_t directory_index(uint64_t address)
{
    return address / PAGE_BYTES / DIRECTORY_PAGES % DIRECTORIES;
}

static size_t page_index(uint64_t address)
{
    return address / PAGE_BYTES % DIRECTORY_PAGES;
}

/* Null if nothing has touched it. */
static struct shadow_page *find_page(const struct shadow *shadow, uint64_t address)
{
    const struct shadow_directory *directory = shadow->directories[directory_index(address)];
    return directory ? directory->pages[page_index(address)] : NULL;
}

static struct shadow_page *add_page(struct shadow *shadow, uint64_t address)
{
    struct shadow_directory **directory = &shadow->directories[directory_index(address)];
    if (!*directory)
        *directory = calloc(1, sizeof **directory);
    if (!*directory)
        return NULL;
    struct shadow_page *page =
        mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    madvise(page, sizeof page->cells, MADV_HUGEPAGE);
    (*directory)->pages[page_index(address)] = page;
    return page;
}

struct shadow_page *shadow_of_page(struct shadow *shadow, uint64_t address)
{
    if (shadow->has_failed)
        return NULL;
    struct shadow_page *page = find_page(shadow, address) ?: add_page(shadow, address);
    shadow->has_failed = !page;
    return page;
}

static uint8_t *written_at(struct shadow *shadow, uint64_t address)
{
    struct shadow_page *page = shadow_of_page(shadow, address);
    return page ? page->written + address % PAGE_BYTES / WORD_BYTES : NULL;
}

bool shadow_has_any_written(const struct shadow *shadow, uint64_t address, uint64_t bytes)
{
    for (uint64_t at = address - address % WORD_BYTES; at < address + bytes; at += WORD_BYTES) {
        const struct shadow_page *page = find_page(shadow, at);
        if (page && page->written[at % PAGE_BYTES / WORD_BYTES])
            return true;
    }
    return false;
}

/* Whole words go at once, where they can. */
void shadow_note_write(struct shadow *shadow, uint64_t address, uint64_t bytes, uint64_t source)
{
    const struct range *range = source ? memory_find(&shadow->context->memory, source) : NULL;
    bool copies = range && range->kind == MEMORY_DEVICE;
    for (uint64_t done = 0, piece = 0; done < bytes; done += piece) {
        uint64_t to = address + done, from = copies ? source + done : to;
        uint8_t *target = written_at(shadow, to), *origin = written_at(shadow, from);
        if (!target || !origin)
            return;
        uint64_t words = MIN(bytes - done, PAGE_BYTES - MAX(to % PAGE_BYTES, from % PAGE_BYTES)) / WORD_BYTES;
        piece = words && (to | from) % WORD_BYTES == 0 ? words * WORD_BYTES : 1;
        if (piece == 1)
            *target = (uint8_t)((*target & ~bit_at(to % WORD_BYTES)) | (!copies || *origin >> from % WORD_BYTES & 1)
                                                                           << to % WORD_BYTES);
        else if (copies)
            memmove(target, origin, words);
        else
            memset(target, WHOLE_WORD, words);
    }
}

/* What used these addresses before has nothing to do with their new users, whatever streams they are in. */
static void clear_for_allocation(struct shadow_page *page, uint32_t offset, uint32_t bytes)
{
    memset(page->written + offset / WORD_BYTES, 0, bytes / WORD_BYTES);
    uint32_t end = MIN(offset + bytes, page->end_of_stamps);
    if (offset < end)
        memset(page->cells + offset / WORD_BYTES, 0, ceil_div(end - offset, WORD_BYTES) * sizeof(struct cell));
    transfers_forget(page, offset, bytes);
}

void shadow_note_allocation(struct shadow *shadow, const struct range *range)
{
    if (range->kind)
        lifetimes_forget(shadow, range->start, range->bytes);
    for (uint64_t at = range->start, end = at + range->bytes, piece = 0; at < end; at += piece) {
        piece = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
        struct shadow_page *page = find_page(shadow, at);
        if (page)
            clear_for_allocation(page, at % PAGE_BYTES, (uint32_t)piece);
    }
}

static void on_allocate(struct memory_listener *listener, struct memory *memory, const struct range *range)
{
    (void)listener;
    shadow_note_allocation(CONTAINER_OF(memory, struct context, memory)->shadow, range);
}

static void on_write(struct memory_listener *listener, struct memory *memory, const struct memory_write *write)
{
    (void)listener;
    shadow_note_write(CONTAINER_OF(memory, struct context, memory)->shadow, write->target.start, write->target.bytes,
                      write->source);
}

void shadows_attach(struct checker *checker, struct physical_memory *physical)
{
    checker->memory_listener = (struct memory_listener){.on_allocate = on_allocate, .on_write = on_write};
    physical_memory_add_listener(physical, &checker->memory_listener);
}
