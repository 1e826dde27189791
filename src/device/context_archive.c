/* What checkpoints and captures both hold. The order of the calls here is the format of each. */
#include "base/archive.h"
#include "device/internal.h"
#include "device/memory/host/host_limits.h"
#include "device/memory/mappings.h"
#include "device/memory/registered/registrations.h"
#include "engines/native/twin.h"

enum { MAX_HANDLES = 1 << 30 };

void archive_handles(struct archive *archive, struct context *context, struct handles *handles,
                     object_archiver *archive_object)
{
    uint64_t count = archive_number(archive, handles->count);
    for (uint32_t handle = 1; handle <= count && archive_require(archive, count < MAX_HANDLES); handle++) {
        void *object = handles_find(handles, handle);
        if (archive->is_loading && !archive_require(archive, handles_add(handles, NULL) == handle))
            return;
        if (archive_number(archive, object != NULL))
            archive_require(archive, (handles->objects[handle - 1] = archive_object(archive, context, object)) != NULL);
    }
}

/* A module is parsed again, and its variables stay where they were. */
static void *archive_module(struct archive *archive, struct context *context, void *object)
{
    struct loaded_module *loaded = object ?: calloc(1, sizeof *loaded);
    if (!loaded)
        return NULL;
    archive_bytes(archive, loaded->name, sizeof loaded->name - 1);
    loaded->image = archive_block(archive, loaded->image, &loaded->image_bytes);
    for (size_t i = 0; i < COUNT_OF(loaded->sections); i++)
        ARCHIVE(archive, loaded->sections[i]);
    if (archive->format >= 2) {
        ARCHIVE(archive, loaded->module.functions_before);
        ARCHIVE(archive, loaded->module.is_from_format_1);
    } else {
        loaded->module.is_from_format_1 = true;
    }
    struct error error;
    if (!object && !archive->has_failed && module_build(context, loaded, true, &error) != STATUS_OK)
        archive_fail(archive, "%s", error.message);
    loaded->handle = object ? loaded->handle : context->modules.count;
    return loaded;
}

static void archive_range(struct archive *archive, struct range *range)
{
    ARCHIVE(archive, range->start);
    ARCHIVE(archive, range->bytes);
    ARCHIVE(archive, range->requested_bytes);
    ARCHIVE(archive, range->kind);
    ARCHIVE(archive, range->flags);
    if (archive->format < 2)
        return;
    ARCHIVE(archive, range->serial);
    ARCHIVE(archive, range->is_unbacked);
}

static void save_ranges(struct archive *archive, const struct ranges *ranges)
{
    for (struct range *range = ranges->first; range; range = range->after)
        if (range->in_use) {
            archive_number(archive, true);
            archive_range(archive, range);
        }
    archive_number(archive, false);
}

static void load_ranges(struct archive *archive, struct ranges *ranges)
{
    for (struct range loaded = {0}, *last = ranges->first; archive_number(archive, 0);) {
        archive_range(archive, &loaded);
        archive_require(archive, (last = ranges_take_at(ranges, last, &loaded)) != NULL);
    }
}

/* Only the pieces in use are stored. Both sides then order the free ones alike, so that they go on alike. */
static void archive_ranges(struct archive *archive, struct ranges *ranges)
{
    if (archive->is_loading)
        load_ranges(archive, ranges);
    else
        save_ranges(archive, ranges);
    ranges_sort_free(ranges);
}

static bool fail_for_host(struct archive *archive, const struct memory *memory)
{
    struct error error = {"the host has refused its memory"};
    error_append_cause(&error, memory->host_refusal);
    return archive_fail(archive, "%s", error.message);
}

/* Maps a page that is being loaded, as an alias of an earlier one or with memory of its own. */
static bool map_loaded_page(struct archive *archive, struct memory *memory, uint64_t page, uint64_t first_alias)
{
    bool is_device_page = !memory_page_is_host_visible(memory, page);
    if (!archive_require(archive, !memory->space.pages[page]))
        return false;
    if (first_alias != page)
        return archive_require(archive, is_device_page && first_alias < page && memory->space.pages[first_alias]) &&
               (mappings_alias_page(memory, page, first_alias) || fail_for_host(archive, memory));
    if (is_device_page && memory->physical->device_pages_left == 0)
        return archive_fail(archive, "its programs hold more GPU memory than this hardware has");
    if (!memory_map_on_host(memory, page, 1))
        return fail_for_host(archive, memory);
    memory->physical->device_pages_left -= is_device_page;
    twin_note_page(memory->twin, page);
    return true;
}

/* The contents of host-visible pages are in their file, and those of aliases with the first of them. */
static void archive_page(struct archive *archive, struct memory *memory, uint64_t page)
{
    uint32_t entry = (uint32_t)archive_number(archive, memory->space.pages[page]);
    uint32_t users = (uint32_t)archive_number(archive, memory->page_users[page]);
    uint64_t first_alias = archive->format < 2 ? page : archive_number(archive, mappings_first_alias(memory, page));
    if (archive->is_loading) {
        if (!archive_require(archive, entry & ~PAGE_READ_ONLY) || !map_loaded_page(archive, memory, page, first_alias))
            return;
        memory->space.pages[page] = entry;
        memory->page_users[page] = users;
        memory->read_only_count += (entry & PAGE_READ_ONLY) != 0;
    }
    if (first_alias == page && !memory_page_is_host_visible(memory, page))
        archive_sparse_memory(archive, memory_page_on_host(memory, page), PAGE_BYTES,
                              !mappings_page_is_shared(memory, page));
}

static void archive_pages(struct archive *archive, struct memory *memory)
{
    uint64_t page_count = memory->space.bytes / PAGE_BYTES;
    for (uint64_t page = 0;; page++) {
        if (!archive->is_loading)
            page = memory_next_page(memory, page);
        if (ARCHIVE(archive, page) == page_count || !archive_require(archive, page < page_count))
            return;
        archive_page(archive, memory, page);
    }
}

/* Allocations keep their serial numbers, which later ones must not repeat. Format 1 had none. */
static void claim_serials(struct physical_memory *physical, const struct ranges *ranges)
{
    for (struct range *range = ranges->first; range; range = range->after)
        if (range->in_use) {
            range->serial = range->serial ?: physical->last_serial + 1;
            physical->last_serial = MAX(physical->last_serial, range->serial);
        }
}

/* A layout at the usual place is stored as half its device addresses, and any other as 0 and its parts. */
static struct layout archive_layout(struct archive *archive, const struct address_space *space)
{
    const uint64_t most_bytes = 32768 * GIB, end_of_addresses = bit_at(47);
    struct layout layout = {space->base, space->host_visible_base - space->base, host_visible_bytes(space)};
    struct layout usual = usual_layout(layout.device_bytes / 2);
    bool is_usual = layout.base == usual.base && layout.host_visible_bytes == usual.host_visible_bytes;
    uint64_t dram_bytes = archive_number(archive, is_usual ? layout.device_bytes / 2 : 0);
    if (dram_bytes) {
        layout = usual_layout(MIN(dram_bytes, most_bytes));
    } else {
        ARCHIVE(archive, layout.base);
        ARCHIVE(archive, layout.device_bytes);
        ARCHIVE(archive, layout.host_visible_bytes);
    }
    archive_require(archive, layout.base - 1 < end_of_addresses && layout.device_bytes - 1 < most_bytes &&
                                 layout.host_visible_bytes - 1 < most_bytes &&
                                 (layout.base | layout.device_bytes | layout.host_visible_bytes) % PAGE_BYTES == 0);
    layout.is_fixed = true;
    return layout;
}

static void archive_memory(struct archive *archive, struct memory *memory)
{
    struct layout layout = archive_layout(archive, &memory->space);
    struct error error;
    /* Programs hold addresses, so the layout is the one with which they started. */
    if (archive->is_loading && !archive->has_failed) {
        memory_destroy(memory);
        if (!memory_init(memory, memory->physical, layout, &error))
            archive_fail(archive, "%s", error.message);
    }
    twin_to_host(memory->twin);
    if (memory->twin && twin_has_lost_data(memory->twin))
        archive_fail(archive, "the host's GPU has stopped, with some of the data");
    if (archive->has_failed)
        return;
    ARCHIVE(archive, memory->program_visible_count);
    archive_ranges(archive, &memory->device_ranges);
    archive_ranges(archive, &memory->host_ranges);
    archive_pages(archive, memory);
    archive_sparse_file(archive, memory->host_visible_fd, host_visible_bytes(&memory->space));
    if (archive->format >= 2)
        registrations_archive(archive, memory);
    if (archive->is_loading) {
        claim_serials(memory->physical, &memory->device_ranges);
        claim_serials(memory->physical, &memory->host_ranges);
    }
}

static void archive_services(struct archive *archive, struct context *context)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        ARCHIVE(archive, context->limits[i]);
    for (struct output *output = context->outputs; output < context->outputs + COUNT_OF(context->outputs); output++) {
        output->text = archive_block(archive, output->text, &output->length);
        output->capacity = MAX(output->capacity, output->length);
        ARCHIVE(archive, output->taken);
        archive_require(archive, output->taken <= output->length);
    }
    ARCHIVE(archive, context->output_overflowed);
    /* Its keys are the simulator's addresses; the strings themselves stay. */
    context->strings.count = 0;
    uint64_t heap_start = archive_number(archive, context->heap.first ? context->heap.first->start : 0);
    const struct range *whole = heap_start ? memory_find(&context->memory, heap_start) : NULL;
    if (heap_start && archive_require(archive, whole && (!archive->is_loading || heap_create(context, whole))))
        archive_ranges(archive, &context->heap);
}

void archive_what_kernels_see(struct archive *archive, struct context *context)
{
    archive_memory(archive, &context->memory);
    archive_services(archive, context);
    archive_handles(archive, context, &context->modules, archive_module);
}
