#include "device/memory/memory.h"

#include "device/memory/host/host_limits.h"
#include "device/memory/mappings.h"
#include "device/memory/registered/registrations.h"
#include "engines/native/twin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOST_VISIBLE_BYTES (256 * GIB)
#define WIDEST_DEVICE_BYTES (8192 * GIB)
#define END_OF_ADDRESSES (UINT64_C(1) << 47)

enum { ALLOCATION_GRANULE = 512 };
_Static_assert(MAPPING_GRANULE == PAGE_BYTES, "clients map whole pages");

/* Some allocators reserve the GPU's size again for each stream, so a wide layout has room for many times that. The
 * host has addresses for only a few such. */
enum { WIDENING = 32, MOST_WIDE_LAYOUTS = 4 };

/* Twice the addresses that can be in use at once, so that fragments do not run it out. */
struct layout usual_layout(uint64_t dram_bytes)
{
    return (struct layout){USUAL_DEVICE_BASE, 2 * round_up(dram_bytes, PAGE_BYTES), HOST_VISIBLE_BYTES};
}

static uint64_t page_table_bytes(const struct memory *memory)
{
    return memory->space.bytes / PAGE_BYTES * sizeof(uint32_t);
}

uint32_t *memory_create_page_table(const struct memory *memory)
{
    void *table = mmap(NULL, page_table_bytes(memory), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return table == MAP_FAILED ? NULL : table;
}

static void destroy_page_table(const struct memory *memory, uint32_t *table)
{
    if (table)
        munmap(table, page_table_bytes(memory));
}

/* Widens the layout if it can. */
static bool claim_span(struct memory *memory, struct layout *layout)
{
    struct physical_memory *physical = memory->physical;
    uint64_t wide_bytes = MIN(WIDENING * layout->device_bytes, WIDEST_DEVICE_BYTES);
    bool may_widen = !layout->is_fixed && !physical->card && physical->wide_layouts < MOST_WIDE_LAYOUTS;
    if (!may_widen || !host_span_claim(&memory->span, wide_bytes + layout->host_visible_bytes, false))
        return host_span_claim(&memory->span, layout->device_bytes + layout->host_visible_bytes, true);
    layout->device_bytes = wide_bytes;
    memory->has_wide_layout = true;
    physical->wide_layouts++;
    return true;
}

static bool init_ranges(struct memory *memory)
{
    const struct address_space *space = &memory->space;
    return ranges_init(&memory->device_ranges, space->base, space->host_visible_base - space->base,
                       ALLOCATION_GRANULE) &&
           ranges_init(&memory->host_ranges, space->host_visible_base, host_visible_bytes(space), ALLOCATION_GRANULE);
}

static bool take_from_host(struct memory *memory, struct layout layout)
{
    if (memory->host_visible_fd < 0 || !claim_span(memory, &layout))
        return false;
    memory->space = (struct address_space){.base = layout.base,
                                           .bytes = layout.device_bytes + layout.host_visible_bytes,
                                           .host_visible_base = layout.base + layout.device_bytes,
                                           .host = memory->span.start};
    memory->space.pages = memory_create_page_table(memory);
    memory->page_users = memory_create_page_table(memory);
    return memory->space.pages && memory->page_users && init_ranges(memory);
}

bool memory_init(struct memory *memory, struct physical_memory *physical, struct layout layout, struct error *error)
{
    struct twin *twin = physical->card ? twin_create(physical->card, memory, &layout) : NULL;
    *memory =
        (struct memory){.physical = physical, .host_visible_fd = shared_file_create("heddle-memory"), .twin = twin};
    if (take_from_host(memory, layout))
        return true;
    int cause = errno;
    error_write(error, "cannot make a context's memory");
    error_append_cause(error, cause);
    return false;
}

bool memory_relocate(struct memory *memory, uint64_t host_visible_base)
{
    struct address_space *space = &memory->space;
    struct layout layout = {.device_bytes = space->host_visible_base - space->base,
                            .host_visible_bytes = host_visible_bytes(space),
                            .is_fixed = true};
    if (memory->device_ranges.used || memory->host_ranges.used || memory->shared_bytes ||
        host_visible_base % PAGE_BYTES || host_visible_base < layout.device_bytes + USUAL_DEVICE_BASE ||
        host_visible_base > END_OF_ADDRESSES - layout.host_visible_bytes)
        return false;
    space->base = layout.base = host_visible_base - layout.device_bytes;
    space->host_visible_base = host_visible_base;
    twin_destroy(memory->twin);
    memory->twin = memory->physical->card ? twin_create(memory->physical->card, memory, &layout) : NULL;
    ranges_destroy(&memory->device_ranges);
    ranges_destroy(&memory->host_ranges);
    return init_ranges(memory);
}

/* The place in the span of the host-visible pages. */
static uint64_t shared_offset(const struct memory *memory)
{
    return memory->space.host_visible_base - memory->space.base;
}

/* The file, and the host's mapping of it, only ever grow. */
static bool grow_shared_pages(struct memory *memory, uint64_t bytes)
{
    uint64_t old_bytes = memory->shared_bytes;
    if (bytes <= old_bytes)
        return true;
    if (!shared_file_grow(memory->host_visible_fd, bytes) ||
        !host_span_map_file(&memory->span, shared_offset(memory) + old_bytes, bytes - old_bytes,
                            memory->host_visible_fd, old_bytes))
        return false;
    memory->shared_bytes = bytes;
    return true;
}

bool memory_map_on_host(struct memory *memory, uint64_t first_page, uint64_t count)
{
    bool is_shared = memory_page_is_host_visible(memory, first_page);
    bool is_mapped = is_shared ? grow_shared_pages(memory, (first_page + count) * PAGE_BYTES - shared_offset(memory))
                               : host_span_map(&memory->span, first_page * PAGE_BYTES, count * PAGE_BYTES);
    if (!is_mapped)
        memory->host_refusal = errno;
    else if (!is_shared)
        memory->device_page_end = MAX(memory->device_page_end, first_page + count);
    return is_mapped;
}

static void unmap_on_host(const struct memory *memory, uint64_t first_page, uint64_t count)
{
    if (memory_page_is_host_visible(memory, first_page))
        madvise(memory_page_on_host(memory, first_page), count * PAGE_BYTES, MADV_REMOVE);
    else
        host_span_unmap(&memory->span, first_page * PAGE_BYTES, count * PAGE_BYTES);
}

static bool is_device_page(const struct memory *memory, uint64_t page)
{
    return memory->physical->mirror || !memory_page_is_host_visible(memory, page);
}

static void take_frame(struct memory *memory, uint64_t page)
{
    struct physical_memory *physical = memory->physical;
    physical->device_pages_left -= is_device_page(memory, page);
    memory->space.pages[page] =
        physical->returned_count ? physical->returned[--physical->returned_count] : ++physical->next_new;
    mirror_place_page(physical->mirror, memory->space.pages[page] - 1, memory_page_on_host(memory, page));
    twin_note_page(memory->twin, page);
}

/* A frame that there is no memory to list is never used again, which does no harm. */
static void list_returned_frame(struct physical_memory *physical, uint32_t frame)
{
    if (physical->returned_count == physical->returned_capacity) {
        size_t capacity = 2 * physical->returned_capacity + 64;
        uint32_t *larger = reallocarray(physical->returned, capacity, sizeof *larger);
        if (!larger)
            return;
        physical->returned = larger;
        physical->returned_capacity = capacity;
    }
    physical->returned[physical->returned_count++] = frame;
}

static void return_frame(struct memory *memory, uint64_t page)
{
    struct physical_memory *physical = memory->physical;
    uint32_t frame = page_frame(&memory->space, page);
    bool is_used_elsewhere = mappings_forget_page(memory, page);
    memory->space.pages[page] = 0;
    twin_note_page(memory->twin, page);
    if (is_used_elsewhere)
        return;
    physical->device_pages_left += is_device_page(memory, page);
    list_returned_frame(physical, frame);
    mirror_place_page(physical->mirror, frame - 1, NULL);
}

/* Highest first, so that the next allocation gets the frames back in order. */
static void return_frames(struct memory *memory, uint64_t first_page, uint64_t end_page)
{
    for (uint64_t page = end_page; page-- > first_page;)
        if (memory->space.pages[page])
            return_frame(memory, page);
}

void memory_destroy(struct memory *memory)
{
    uint64_t first_shared_page = shared_offset(memory) / PAGE_BYTES;
    registrations_destroy(memory->registrations);
    return_frames(memory, first_shared_page, first_shared_page + memory->shared_bytes / PAGE_BYTES);
    return_frames(memory, 0, memory->device_page_end);
    twin_destroy(memory->twin);
    ranges_destroy(&memory->device_ranges);
    ranges_destroy(&memory->host_ranges);
    host_span_unmap(&memory->span, 0, memory->device_page_end * PAGE_BYTES);
    host_span_unmap(&memory->span, shared_offset(memory), memory->shared_bytes);
    host_span_release(&memory->span);
    memory->physical->wide_layouts -= memory->has_wide_layout;
    if (memory->host_visible_fd >= 0)
        close(memory->host_visible_fd);
    destroy_page_table(memory, memory->space.pages);
    destroy_page_table(memory, memory->page_users);
    destroy_page_table(memory, memory->next_alias);
}

uint64_t memory_next_page(const struct memory *memory, uint64_t page)
{
    uint64_t first_shared_page = shared_offset(memory) / PAGE_BYTES;
    for (; page < memory->device_page_end; page++)
        if (memory->space.pages[page])
            return page;
    for (page = MAX(page, first_shared_page); page < first_shared_page + memory->shared_bytes / PAGE_BYTES; page++)
        if (memory->space.pages[page])
            return page;
    return memory->space.bytes / PAGE_BYTES;
}

static struct ranges *ranges_for(struct memory *memory, uint32_t kind)
{
    return kind & (MEMORY_PINNED | MEMORY_MANAGED | MEMORY_STAGING) ? &memory->host_ranges : &memory->device_ranges;
}

struct range *memory_allocate_unbacked(struct memory *memory, uint64_t bytes, uint64_t align, uint32_t kind)
{
    bool is_guarded = memory->physical->is_guarded && !(kind & (MEMORY_STAGING | MEMORY_RESERVED | MEMORY_BACKING));
    struct range *range =
        ranges_take(ranges_for(memory, kind), bytes, MAX(align, bytes >= PAGE_BYTES ? PAGE_BYTES : 1), is_guarded);
    memory->host_refusal = 0;
    if (!range)
        return NULL;
    range->kind = kind;
    range->flags = 0;
    range->serial = ++memory->physical->last_serial;
    range->is_unbacked = kind != MEMORY_RESERVED;
    memory->program_visible_count += (kind & (MEMORY_PINNED | MEMORY_MANAGED)) != 0;
    return range;
}

bool memory_back(struct memory *memory, struct range *range)
{
    if (!range->is_unbacked)
        return true;
    uint64_t first = memory_page_of(memory, range->start);
    uint64_t end = memory_page_of(memory, range->start + range->bytes - 1) + 1;
    /* Only the pages at its ends can be in use already. */
    uint64_t first_new = first + (memory->page_users[first] != 0);
    uint64_t new_count = end - first_new - (end > first_new && memory->page_users[end - 1]);
    memory->host_refusal = 0;
    if (is_device_page(memory, first) && new_count > memory->physical->device_pages_left)
        return false;
    if (new_count && !memory_map_on_host(memory, first_new, new_count))
        return false;
    for (uint64_t page = first; page < end; page++)
        if (memory->page_users[page]++ == 0)
            take_frame(memory, page);
    range->is_unbacked = false;
    return true;
}

struct range *memory_allocate(struct memory *memory, uint64_t bytes, uint64_t align, uint32_t kind)
{
    struct range *range = memory_allocate_unbacked(memory, bytes, align, kind);
    if (!range || memory_back(memory, range))
        return range;
    memory_free(memory, range);
    return NULL;
}

void memory_unback(struct memory *memory, struct range *range)
{
    memory->frees++;
    if (range->is_unbacked)
        return;
    uint64_t first = memory_page_of(memory, range->start), lowest_unused = 0, end_of_unused = 0;
    /* Highest first, so that the next allocation gets the frames back in order. */
    for (uint64_t page = memory_page_of(memory, range->start + range->bytes - 1) + 1; page-- > first;)
        if (memory->page_users[page] && --memory->page_users[page] == 0) {
            return_frame(memory, page);
            lowest_unused = page;
            end_of_unused = MAX(end_of_unused, page + 1);
        }
    if (end_of_unused)
        unmap_on_host(memory, lowest_unused, end_of_unused - lowest_unused);
    range->is_unbacked = true;
}

void memory_free(struct memory *memory, struct range *range)
{
    memory_unback(memory, range);
    memory->program_visible_count -= (range->kind & (MEMORY_PINNED | MEMORY_MANAGED)) != 0;
    ranges_give_back(ranges_for(memory, range->kind), range);
}

struct range *memory_find(const struct memory *memory, uint64_t address)
{
    return ranges_find(address < memory->space.host_visible_base ? &memory->device_ranges : &memory->host_ranges,
                       address);
}

bool memory_pages_are(const struct memory *memory, struct stretch stretch, bool mapped)
{
    uint64_t last = memory_page_of(memory, stretch.start + stretch.bytes - 1);
    for (uint64_t page = memory_page_of(memory, stretch.start); page <= last; page++)
        if ((memory->space.pages[page] != 0) != mapped)
            return false;
    return true;
}

/* Reservations that lie side by side serve as one. */
static bool is_all_there(const struct memory *memory, struct stretch stretch)
{
    const struct range *range = memory_find(memory, stretch.start);
    if (!range || range->is_unbacked)
        return false;
    if (range->kind & (MEMORY_RESERVED | MEMORY_BACKING))
        return stretch.bytes <= memory->space.host_visible_base - stretch.start &&
               memory_pages_are(memory, stretch, true);
    return range_holds(range, stretch.start, stretch.bytes);
}

uint8_t *memory_locate(const struct memory *memory, uint64_t address, uint64_t bytes)
{
    if (!is_all_there(memory, (struct stretch){address, bytes}))
        return NULL;
    if (memory->physical->mirror)
        mirror_touch_addresses(memory->physical->mirror, &memory->space, address, bytes);
    return memory->space.host + (address - memory->space.base);
}

uint8_t *memory_view(const struct memory *memory, uint64_t address, uint64_t bytes)
{
    uint8_t *view = memory_locate(memory, address, bytes);
    if (view)
        twin_yield(memory->twin, address, bytes);
    return view;
}

bool memory_share(struct memory *memory, uint64_t address, uint64_t bytes, int file, uint64_t offset,
                  bool keeps_contents)
{
    uint64_t own_offset = address - memory->space.host_visible_base;
    if (own_offset > host_visible_bytes(&memory->space) - bytes ||
        !grow_shared_pages(memory, round_up(own_offset + bytes, PAGE_BYTES)))
        return false;
    uint8_t *host = memory->space.host + (address - memory->space.base);
    memory->has_system_pages = true;
    return (!keeps_contents || pwrite(file, host, bytes, (off_t)offset) == (ssize_t)bytes) &&
           mmap(host, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, (off_t)offset) == host &&
           fallocate(memory->host_visible_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)own_offset,
                     (off_t)bytes) == 0;
}

void memory_unshare(struct memory *memory)
{
    (void)mmap(memory->space.host + shared_offset(memory), memory->shared_bytes, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED | MAP_NORESERVE, memory->host_visible_fd, 0);
}
