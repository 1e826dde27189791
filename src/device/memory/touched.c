#include "device/memory/touched.h"

#include "base/host/page_map.h"
#include "device/memory/pages.h"

#include <sys/mman.h>

/* Fewer bytes are read sooner than the host is asked about them. */
#define FEW_BYTES (64 * KIB)

/* A program mostly goes on to write what it has cleared, which is faster with huge pages. A larger buffer is more often
 * a pool that stays sparse. */
#define MOST_DENSE_CLEAR_BYTES (256 * MIB)

/* One call of `memory_visit_touched`. */
struct walk {
    const struct memory *memory;
    int page_map; /* the host's list of the pages that have memory, or -1 */
    touched_visitor *visit;
    void *closure;
};

/* Visits the part of a piece that lies between two addresses. */
static void visit_part(const struct walk *walk, struct stretch piece, uint64_t start, uint64_t end)
{
    start = MAX(start, piece.start);
    end = MIN(end, piece.start + piece.bytes);
    if (start < end)
        walk->visit(walk->closure, (struct stretch){.start = start, .bytes = end - start},
                    address_translate(&walk->memory->space, start));
}

/* The host knows which of its own small pages it has given memory to. */
static void visit_in_private_page(const struct walk *walk, struct stretch piece)
{
    uint64_t page_start = piece.start - piece.start % PAGE_BYTES;
    struct page_map_window window;
    page_map_read(walk->page_map, address_translate(&walk->memory->space, page_start), PAGE_BYTES, &window);
    for (uint64_t start = 0, end = 0; page_map_next_run(&window, &start, &end); start = end)
        visit_part(walk, piece, page_start + start, page_start + end);
}

/* Even reading a hole of the file would fill it. */
static void visit_in_file(const struct walk *walk, struct stretch piece)
{
    uint64_t base = walk->memory->space.host_visible_base;
    off_t data = lseek(walk->memory->host_visible_fd, (off_t)(piece.start - base), SEEK_DATA);
    if (data >= 0)
        visit_part(walk, piece, base + (uint64_t)data, NEVER);
}

static void visit_in_page(const struct walk *walk, struct stretch piece)
{
    const struct memory *memory = walk->memory;
    uint64_t page = page_of_address(memory, piece.start);
    bool is_host_visible = page_is_host_visible(memory, page);
    if (!page_is_mapped(memory, page))
        return;
    bool host_can_tell = is_host_visible ? !memory->has_guest_pages : !page_has_had_aliases(memory, page);
    if (piece.bytes < FEW_BYTES || !host_can_tell)
        visit_part(walk, piece, 0, NEVER);
    else if (is_host_visible)
        visit_in_file(walk, piece);
    else
        visit_in_private_page(walk, piece);
}

void memory_visit_touched(const struct memory *memory, struct stretch bytes, touched_visitor *visit, void *closure)
{
    struct walk walk = {.memory = memory, .page_map = -1, .visit = visit, .closure = closure};
    if (bytes.bytes >= FEW_BYTES)
        walk.page_map = page_map_open();
    uint64_t end = bytes.start + bytes.bytes;
    for (uint64_t at = bytes.start; at < end;) {
        struct stretch piece = {.start = at, .bytes = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES)};
        visit_in_page(&walk, piece);
        at += piece.bytes;
    }
    if (walk.page_map >= 0)
        close(walk.page_map);
}

/* Skips the host's small pages that are all zeros, since one that has only been read has no memory yet either. */
static void clear_piece(void *unused, struct stretch piece, uint8_t *host)
{
    (void)unused;
    uint64_t first_to_clear = 0;
    for (uint64_t done = 0, bytes = 0; done < piece.bytes; done += bytes) {
        bytes = MIN(piece.bytes - done, LEAST_HOST_PAGE_BYTES - (piece.start + done) % LEAST_HOST_PAGE_BYTES);
        if (!is_all_zeros(host + done, bytes))
            continue;
        memset(host + first_to_clear, 0, done - first_to_clear);
        first_to_clear = done + bytes;
    }
    memset(host + first_to_clear, 0, piece.bytes - first_to_clear);
}

void memory_clear(const struct memory *memory, struct stretch bytes)
{
    if (bytes.bytes >= PAGE_BYTES && bytes.bytes <= MOST_DENSE_CLEAR_BYTES &&
        memory_find(memory, bytes.start)->kind != MEMORY_RESERVED)
        memory_expect_dense(memory, bytes);
    memory_visit_touched(memory, bytes, clear_piece, NULL);
}

void memory_expect_dense(const struct memory *memory, struct stretch bytes)
{
    uint64_t first = page_of_address(memory, bytes.start + PAGE_BYTES - 1);
    uint64_t end = page_of_address(memory, bytes.start + bytes.bytes);
    if (first < end && !page_is_host_visible(memory, first))
        madvise(page_on_host(memory, first), (end - first) * PAGE_BYTES, MADV_HUGEPAGE);
}
