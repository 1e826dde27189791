#include "device/memory/mappings.h"

#include "device/memory/touched.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { REMAP_TO_ADDRESS = MREMAP_MAYMOVE | MREMAP_FIXED };

/* Whether these are whole pages of one reservation or backing, which are all mapped or all unmapped as asked. */
static bool is_mappable(const struct memory *memory, struct stretch pages, bool mapped)
{
    const struct range *allocation = memory_find(memory, pages.start);
    if (!allocation || !(allocation->kind & (MEMORY_RESERVED | MEMORY_BACKING)))
        return false;
    if (!pages.bytes || (pages.start | pages.bytes) % PAGE_BYTES)
        return false;
    return range_holds(allocation, pages.start, pages.bytes) && pages_all_are(memory, pages, mapped);
}

/* Unmaps a page whose frame is in use elsewhere. */
static void unmap_page(struct memory *memory, uint64_t page)
{
    page_remove_entry(memory, page);
    host_span_unmap(&memory->span, page * PAGE_BYTES, PAGE_BYTES);
}

static void copy_into_page(void *page, struct stretch piece, uint8_t *host)
{
    memcpy((uint8_t *)page + piece.start % PAGE_BYTES, host, piece.bytes);
}

/* Only shared memory can be mapped twice. It is slower to touch, so a page gets it only with its first alias. */
static bool make_page_shared(struct memory *memory, uint64_t page)
{
    if (page_has_had_aliases(memory, page))
        return true;
    if (!memory->next_alias)
        memory->next_alias = pages_create_table(memory);
    if (!memory->next_alias)
        return false;
    void *shared = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    struct stretch whole_page = {.start = memory->space.base + page * PAGE_BYTES, .bytes = PAGE_BYTES};
    memory_visit_touched(memory, whole_page, copy_into_page, shared);
    if (mremap(shared, PAGE_BYTES, PAGE_BYTES, REMAP_TO_ADDRESS, page_on_host(memory, page)) == MAP_FAILED) {
        munmap(shared, PAGE_BYTES);
        return false;
    }
    memory->next_alias[page] = (uint32_t)page + 1;
    return true;
}

/* Makes the host show one page's memory at another too. False, with errno, on failure. */
static bool alias_on_host(struct memory *memory, uint64_t to, uint64_t from)
{
    if (!make_page_shared(memory, from))
        return false;
    /* With an old size of 0, mremap makes a second view. */
    return mremap(page_on_host(memory, from), 0, PAGE_BYTES, REMAP_TO_ADDRESS, page_on_host(memory, to)) != MAP_FAILED;
}

bool mappings_alias_page(struct memory *memory, uint64_t to, uint64_t from)
{
    if (!pages_map_on_host(memory, to, 1))
        return false;
    if (!alias_on_host(memory, to, from)) {
        memory->host_refusal = errno;
        host_span_unmap(&memory->span, to * PAGE_BYTES, PAGE_BYTES);
        return false;
    }
    memory->next_alias[to] = memory->next_alias[from];
    memory->next_alias[from] = (uint32_t)to + 1;
    memory->alias_count++;
    page_share_frame(memory, to, from);
    return true;
}

/* The host's page moves too, so nothing is copied or touched. */
static bool move_private_page(struct memory *memory, uint64_t to, uint64_t from)
{
    uint8_t *new_host = page_on_host(memory, to), *old_host = page_on_host(memory, from);
    if (!pages_map_on_host(memory, to, 1))
        return false;
    if (mremap(old_host, PAGE_BYTES, PAGE_BYTES, REMAP_TO_ADDRESS | MREMAP_DONTUNMAP, new_host) == MAP_FAILED)
        memcpy(new_host, old_host, PAGE_BYTES);
    page_share_frame(memory, to, from);
    page_announce_frame(memory, to);
    return true;
}

/* False if the host refuses. */
static bool move_page(struct memory *memory, uint64_t to, uint64_t from)
{
    bool has_moved = page_has_had_aliases(memory, from) ? mappings_alias_page(memory, to, from)
                                                        : move_private_page(memory, to, from);
    if (has_moved)
        unmap_page(memory, from);
    return has_moved;
}

/* Puts back the first `count` pages of a move, or drops the first `count` new aliases. */
static void undo_mapping(struct memory *memory, uint64_t first_new, uint64_t first_old, uint64_t count)
{
    for (uint64_t i = count; i-- > 0;)
        if (page_is_mapped(memory, first_old + i))
            unmap_page(memory, first_new + i);
        else
            move_page(memory, first_old + i, first_new + i);
}

/* Does `map_page` to each pair of pages. If the host refuses one, the earlier ones are put back. */
static enum status map_pages(struct memory *memory, uint64_t to, struct stretch from,
                             bool (*map_page)(struct memory *memory, uint64_t to, uint64_t from))
{
    struct stretch target = {.start = to, .bytes = from.bytes};
    if (!is_mappable(memory, from, true) || !is_mappable(memory, target, false))
        return STATUS_INVALID_VALUE;
    TELL_MEMORY_LISTENERS(memory->physical->listeners, before_host_access, memory, from);
    uint64_t first_new = page_of_address(memory, to), first_old = page_of_address(memory, from.start);
    for (uint64_t done = 0; done < from.bytes / PAGE_BYTES; done++)
        if (!map_page(memory, first_new + done, first_old + done)) {
            undo_mapping(memory, first_new, first_old, done);
            return STATUS_OUT_OF_MEMORY;
        }
    return STATUS_OK;
}

enum status mappings_move(struct memory *memory, uint64_t to, struct stretch from)
{
    return map_pages(memory, to, from, move_page);
}

enum status mappings_alias(struct memory *memory, uint64_t to, struct stretch from)
{
    return map_pages(memory, to, from, mappings_alias_page);
}

enum status mappings_drop_alias(struct memory *memory, struct stretch pages)
{
    if (!is_mappable(memory, pages, true))
        return STATUS_INVALID_VALUE;
    for (uint64_t done = 0; done < pages.bytes; done += PAGE_BYTES) {
        uint64_t page = page_of_address(memory, pages.start + done);
        if (page_next_alias(memory, page) == page)
            return STATUS_INVALID_VALUE;
        unmap_page(memory, page);
    }
    return STATUS_OK;
}

enum status mappings_protect(struct memory *memory, struct stretch pages, bool is_read_only)
{
    if (!is_mappable(memory, pages, true))
        return STATUS_INVALID_VALUE;
    enum page_rights rights = is_read_only ? PAGE_RIGHTS_READ : PAGE_RIGHTS_READ_WRITE;
    for (uint64_t done = 0; done < pages.bytes; done += PAGE_BYTES)
        page_set_rights(memory, page_of_address(memory, pages.start + done), rights);
    return STATUS_OK;
}
