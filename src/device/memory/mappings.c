#include "device/memory/mappings.h"

#include "device/memory/touched.h"
#include "engines/native/twin.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static bool is_mappable(const struct memory *memory, struct stretch stretch, bool mapped)
{
    const struct range *range = memory_find(memory, stretch.start);
    return range && range->kind & (MEMORY_RESERVED | MEMORY_BACKING) && stretch.bytes &&
           (stretch.start | stretch.bytes) % PAGE_BYTES == 0 && range_holds(range, stretch.start, stretch.bytes) &&
           memory_pages_are(memory, stretch, mapped);
}

static uint64_t next_alias(const struct memory *memory, uint64_t page)
{
    return mappings_page_is_shared(memory, page) ? memory->next_alias[page] - 1 : page;
}

uint64_t mappings_first_alias(const struct memory *memory, uint64_t page)
{
    uint64_t first = page;
    for (uint64_t other = next_alias(memory, page); other != page; other = next_alias(memory, other))
        first = MIN(first, other);
    return first;
}

bool mappings_forget_page(struct memory *memory, uint64_t page)
{
    memory->read_only_count -= (memory->space.pages[page] & PAGE_READ_ONLY) != 0;
    if (!mappings_page_is_shared(memory, page))
        return false;
    uint64_t before = page;
    while (next_alias(memory, before) != page)
        before = next_alias(memory, before);
    memory->next_alias[before] = memory->next_alias[page];
    memory->next_alias[page] = 0;
    if (before == page)
        return false;
    memory->alias_count--;
    mirror_place_page(memory->physical->mirror, page_frame(&memory->space, page) - 1,
                      memory_page_on_host(memory, before));
    return true;
}

/* Enters a second page in the page table, with the frame of the first. */
static void enter_page(struct memory *memory, uint64_t to, uint64_t from)
{
    memory->space.pages[to] = page_frame(&memory->space, from);
    memory->page_users[to] = 1;
    twin_note_page(memory->twin, to);
}

/* Unmaps a page whose frame is in use elsewhere. */
static void leave_page(struct memory *memory, uint64_t page)
{
    mappings_forget_page(memory, page);
    memory->space.pages[page] = memory->page_users[page] = 0;
    twin_note_page(memory->twin, page);
    host_span_unmap(&memory->span, page * PAGE_BYTES, PAGE_BYTES);
}

static void copy_into_page(void *page, struct stretch stretch, uint8_t *host)
{
    memcpy((uint8_t *)page + stretch.start % PAGE_BYTES, host, stretch.bytes);
}

/* Only shared memory can be mapped twice. It is slower to touch, so a page gets it only with its first alias. */
static bool make_page_shared(struct memory *memory, uint64_t page)
{
    if (mappings_page_is_shared(memory, page))
        return true;
    if (!memory->next_alias && !(memory->next_alias = memory_create_page_table(memory)))
        return false;
    void *shared = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    memory_visit_touched(memory, (struct stretch){memory->space.base + page * PAGE_BYTES, PAGE_BYTES}, copy_into_page,
                         shared);
    if (mremap(shared, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, memory_page_on_host(memory, page)) ==
        MAP_FAILED) {
        munmap(shared, PAGE_BYTES);
        return false;
    }
    memory->next_alias[page] = (uint32_t)page + 1;
    return true;
}

bool mappings_alias_page(struct memory *memory, uint64_t to, uint64_t from)
{
    if (!memory_map_on_host(memory, to, 1))
        return false;
    /* With an old size of 0, mremap makes a second view. */
    if (!make_page_shared(memory, from) ||
        mremap(memory_page_on_host(memory, from), 0, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
               memory_page_on_host(memory, to)) == MAP_FAILED) {
        memory->host_refusal = errno;
        host_span_unmap(&memory->span, to * PAGE_BYTES, PAGE_BYTES);
        return false;
    }
    memory->next_alias[to] = memory->next_alias[from];
    memory->next_alias[from] = (uint32_t)to + 1;
    memory->alias_count++;
    enter_page(memory, to, from);
    return true;
}

/* The host's page moves too, so nothing is copied or touched. */
static bool move_private_page(struct memory *memory, uint64_t to, uint64_t from)
{
    uint8_t *new_host = memory_page_on_host(memory, to), *old_host = memory_page_on_host(memory, from);
    if (!memory_map_on_host(memory, to, 1))
        return false;
    if (mremap(old_host, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, new_host) ==
        MAP_FAILED)
        memcpy(new_host, old_host, PAGE_BYTES);
    enter_page(memory, to, from);
    mirror_place_page(memory->physical->mirror, page_frame(&memory->space, to) - 1, new_host);
    return true;
}

static bool move_page(struct memory *memory, uint64_t to, uint64_t from)
{
    bool has_moved = mappings_page_is_shared(memory, from) ? mappings_alias_page(memory, to, from)
                                                           : move_private_page(memory, to, from);
    if (has_moved)
        leave_page(memory, from);
    return has_moved;
}

/* Does `act` to each pair of pages. If the host refuses one, the earlier ones are put back. */
static enum status map_pages(struct memory *memory, uint64_t to, struct stretch from,
                             bool (*act)(struct memory *memory, uint64_t to, uint64_t from))
{
    if (!is_mappable(memory, from, true) || !is_mappable(memory, (struct stretch){to, from.bytes}, false))
        return STATUS_INVALID_VALUE;
    twin_yield(memory->twin, from.start, from.bytes);
    uint64_t first_new = memory_page_of(memory, to), first_old = memory_page_of(memory, from.start), done = 0;
    while (done < from.bytes / PAGE_BYTES && act(memory, first_new + done, first_old + done))
        done++;
    if (done == from.bytes / PAGE_BYTES)
        return STATUS_OK;
    while (done--)
        if (memory->space.pages[first_old + done])
            leave_page(memory, first_new + done);
        else
            move_page(memory, first_old + done, first_new + done);
    return STATUS_OUT_OF_MEMORY;
}

enum status mappings_move(struct memory *memory, uint64_t to, struct stretch from)
{
    return map_pages(memory, to, from, move_page);
}

enum status mappings_alias(struct memory *memory, uint64_t to, struct stretch from)
{
    return map_pages(memory, to, from, mappings_alias_page);
}

enum status mappings_drop_alias(struct memory *memory, struct stretch stretch)
{
    if (!is_mappable(memory, stretch, true))
        return STATUS_INVALID_VALUE;
    for (uint64_t done = 0; done < stretch.bytes; done += PAGE_BYTES) {
        uint64_t page = memory_page_of(memory, stretch.start + done);
        if (next_alias(memory, page) == page)
            return STATUS_INVALID_VALUE;
        leave_page(memory, page);
    }
    return STATUS_OK;
}

enum status mappings_protect(struct memory *memory, struct stretch stretch, bool is_read_only)
{
    if (!is_mappable(memory, stretch, true))
        return STATUS_INVALID_VALUE;
    for (uint64_t done = 0; done < stretch.bytes; done += PAGE_BYTES) {
        uint32_t *entry = &memory->space.pages[memory_page_of(memory, stretch.start + done)];
        memory->read_only_count -= (*entry & PAGE_READ_ONLY) != 0;
        memory->read_only_count += is_read_only;
        *entry = is_read_only ? *entry | PAGE_READ_ONLY : *entry & ~PAGE_READ_ONLY;
    }
    return STATUS_OK;
}
