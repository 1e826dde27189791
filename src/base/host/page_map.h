/* Finds the pages of this process that have never been touched, by asking Linux which are in memory or in swap. Reading
 * the others only to find zeros would be slow. The answer is valid only for private, anonymous memory. */
#pragma once

#include "base/util.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_HOST_PAGE_BYTES = 4096 };

/* Linux's entries for up to 2 MiB of pages. */
struct page_map_window {
    uint64_t page_bytes, count;
    uint64_t entries[2 * MIB / LEAST_HOST_PAGE_BYTES];
};

/* Opens this process's page map, and returns a descriptor for the caller to close, or -1. */
static inline int page_map_open(void)
{
    return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
}

/* Fills a window with the entries of some whole pages. If Linux does not answer, all count as holding data. */
static inline void page_map_read(int page_map, const uint8_t *memory, uint64_t bytes, struct page_map_window *window)
{
    window->page_bytes = (uint64_t)getpagesize();
    window->count = bytes / window->page_bytes;
    size_t wanted = window->count * sizeof *window->entries;
    off_t offset = (off_t)((uintptr_t)memory / window->page_bytes * sizeof *window->entries);
    if (pread(page_map, window->entries, wanted, offset) != (ssize_t)wanted)
        memset(window->entries, UINT8_MAX, wanted);
}

/* Finds the next run of pages that may hold data, from the offset `*start` on. False if there is none. */
static inline bool page_map_next_run(const struct page_map_window *window, uint64_t *start, uint64_t *end)
{
    const uint64_t present_or_swapped = bit_at(63) | bit_at(62);
    uint64_t page = *start / window->page_bytes;
    while (page < window->count && !(window->entries[page] & present_or_swapped))
        page++;
    *start = page * window->page_bytes;
    while (page < window->count && window->entries[page] & present_or_swapped)
        page++;
    *end = page * window->page_bytes;
    return *start < *end;
}

/* Whether any page of up to 2 MiB of memory has been touched. */
static inline bool may_hold_data(int page_map, const uint8_t *memory, uint64_t bytes)
{
    struct page_map_window window;
    uint64_t start = 0, end = 0;
    page_map_read(page_map, memory, bytes, &window);
    return page_map_next_run(&window, &start, &end);
}

/* Whether all of some bytes are zero. There must be at least one. */
static inline bool is_all_zeros(const uint8_t *data, size_t bytes)
{
    return !data[0] && memcmp(data, data + 1, bytes - 1) == 0;
}
