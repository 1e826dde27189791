#include "device/memory/touched.h"

#include "base/host/page_map.h"
#include "device/memory/mappings.h"

#include <sys/mman.h>

/* Fewer bytes are read sooner than the host is asked about them. */
#define FEW_BYTES (64 * KIB)

/* A program mostly goes on to write what it has cleared, which is faster with huge pages. A larger buffer is more often
 * a pool that stays sparse. */
#define MOST_DENSE_CLEAR_BYTES (256 * MIB)

struct tour {
    const struct memory *memory;
    int page_map;
    touched_visitor *visit;
    void *listener;
};

/* Visits the part of a piece that lies between two addresses. */
static void visit_part(const struct tour *tour, struct stretch piece, uint64_t start, uint64_t end)
{
    start = MAX(start, piece.start);
    end = MIN(end, piece.start + piece.bytes);
    if (start < end)
        tour->visit(tour->listener, (struct stretch){start, end - start},
                    address_translate(&tour->memory->space, start));
}

static void visit_in_private_page(const struct tour *tour, struct stretch piece)
{
    uint64_t page_start = piece.start - piece.start % PAGE_BYTES;
    struct page_map_window window;
    page_map_read(tour->page_map, address_translate(&tour->memory->space, page_start), PAGE_BYTES, &window);
    for (uint64_t start = 0, end = 0; page_map_next_run(&window, &start, &end); start = end)
        visit_part(tour, piece, page_start + start, page_start + end);
}

/* Even reading a hole of the file would fill it. */
static void visit_in_file(const struct tour *tour, struct stretch piece)
{
    uint64_t base = tour->memory->space.host_visible_base;
    off_t data = lseek(tour->memory->host_visible_fd, (off_t)(piece.start - base), SEEK_DATA);
    if (data >= 0)
        visit_part(tour, piece, base + (uint64_t)data, NEVER);
}

static void visit_in_page(const struct tour *tour, struct stretch piece)
{
    const struct memory *memory = tour->memory;
    uint64_t page = memory_page_of(memory, piece.start);
    bool is_host_visible = memory_page_is_host_visible(memory, page);
    if (!memory->space.pages[page])
        return;
    if (piece.bytes < FEW_BYTES || (is_host_visible ? memory->has_system_pages : mappings_page_is_shared(memory, page)))
        visit_part(tour, piece, 0, NEVER);
    else if (is_host_visible)
        visit_in_file(tour, piece);
    else
        visit_in_private_page(tour, piece);
}

void memory_visit_touched(const struct memory *memory, struct stretch stretch, touched_visitor *visit, void *listener)
{
    struct tour tour = {memory, stretch.bytes < FEW_BYTES ? -1 : page_map_open(), visit, listener};
    for (uint64_t at = stretch.start, end = at + stretch.bytes, bytes = 0; at < end; at += bytes) {
        bytes = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
        visit_in_page(&tour, (struct stretch){at, bytes});
    }
    if (tour.page_map >= 0)
        close(tour.page_map);
}

/* A page that has only been read has no memory yet either. */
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

void memory_clear(const struct memory *memory, struct stretch stretch)
{
    if (stretch.bytes >= PAGE_BYTES && stretch.bytes <= MOST_DENSE_CLEAR_BYTES &&
        memory_find(memory, stretch.start)->kind != MEMORY_RESERVED)
        memory_expect_dense(memory, stretch);
    memory_visit_touched(memory, stretch, clear_piece, NULL);
}

void memory_expect_dense(const struct memory *memory, struct stretch stretch)
{
    uint64_t first = memory_page_of(memory, stretch.start + PAGE_BYTES - 1);
    uint64_t end = memory_page_of(memory, stretch.start + stretch.bytes);
    if (first < end && !memory_page_is_host_visible(memory, first))
        madvise(memory_page_on_host(memory, first), (end - first) * PAGE_BYTES, MADV_HUGEPAGE);
}
