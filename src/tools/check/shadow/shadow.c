#include "tools/check/shadow/shadow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A table of two levels covers all 48 bits of an address, since registered memory has the program's own. */
enum { DIRECTORY_PAGES = 1 << 14, DIRECTORIES = 1 << 13 };

struct shadow_directory {
    struct shadow_page *pages[DIRECTORY_PAGES];
};

struct shadow {
    bool has_failed; /* for want of the host's memory */
    struct shadow_directory *directories[DIRECTORIES];
};

struct shadow *shadow_create(void)
{
    return calloc(1, sizeof(struct shadow));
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
    free(shadow);
}

/* Pages */

static size_t directory_index(uint64_t address)
{
    return address / PAGE_BYTES / DIRECTORY_PAGES % DIRECTORIES;
}

static size_t page_index(uint64_t address)
{
    return address / PAGE_BYTES % DIRECTORY_PAGES;
}

/* Null if nothing has touched the page. */
static struct shadow_page *find_page(const struct shadow *shadow, uint64_t address)
{
    const struct shadow_directory *directory = shadow->directories[directory_index(address)];
    return directory ? directory->pages[page_index(address)] : NULL;
}

/* Null when out of memory. */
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
    madvise(page, sizeof page->histories, MADV_HUGEPAGE);
    (*directory)->pages[page_index(address)] = page;
    return page;
}

struct shadow_page *shadow_page_at(struct shadow *shadow, uint64_t address)
{
    if (shadow->has_failed)
        return NULL;
    struct shadow_page *page = find_page(shadow, address);
    if (page)
        return page;
    page = add_page(shadow, address);
    shadow->has_failed = !page;
    return page;
}

/* Initialised bytes */

bool shadow_has_any_initialised(const struct shadow *shadow, struct stretch range)
{
    for (uint64_t at = range.start - range.start % WORD_BYTES; at < range.start + range.bytes; at += WORD_BYTES) {
        const struct shadow_page *page = find_page(shadow, at);
        if (page && page->initialised[at % PAGE_BYTES / WORD_BYTES])
            return true;
    }
    return false;
}

/* The initialised bytes of the word that holds an address. Null when out of memory. */
static uint8_t *initialised_at(struct shadow *shadow, uint64_t address)
{
    struct shadow_page *page = shadow_page_at(shadow, address);
    return page ? page->initialised + address % PAGE_BYTES / WORD_BYTES : NULL;
}

/* How many whole words of a write can be handled at once. None unless both sides are aligned. */
static uint64_t words_at_once(uint64_t to, uint64_t from, uint64_t bytes_left)
{
    if ((to | from) % WORD_BYTES)
        return 0;
    return MIN(bytes_left, PAGE_BYTES - MAX(to % PAGE_BYTES, from % PAGE_BYTES)) / WORD_BYTES;
}

void shadow_mark_initialised(struct shadow *shadow, struct stretch range)
{
    uint64_t end = range.start + range.bytes;
    for (uint64_t at = range.start; at < end;) {
        uint8_t *initialised = initialised_at(shadow, at);
        if (!initialised)
            return;
        uint64_t words = words_at_once(at, at, end - at);
        if (words)
            memset(initialised, WHOLE_WORD, words);
        else
            *initialised |= (uint8_t)bit_at(at % WORD_BYTES);
        at += words ? words * WORD_BYTES : 1;
    }
}

void shadow_copy_initialised(struct shadow *shadow, struct stretch target, uint64_t source)
{
    for (uint64_t done = 0; done < target.bytes;) {
        uint64_t to = target.start + done, from = source + done;
        uint8_t *to_word = initialised_at(shadow, to);
        const uint8_t *from_word = initialised_at(shadow, from);
        if (!to_word || !from_word)
            return;
        uint64_t words = words_at_once(to, from, target.bytes - done);
        if (words)
            memmove(to_word, from_word, words);
        else if (*from_word & bit_at(from % WORD_BYTES))
            *to_word |= (uint8_t)bit_at(to % WORD_BYTES);
        else
            *to_word &= (uint8_t)~bit_at(to % WORD_BYTES);
        done += words ? words * WORD_BYTES : 1;
    }
}

/* New allocations */

static void forget_in_page(struct shadow_page *page, uint32_t offset, uint32_t bytes)
{
    memset(page->initialised + offset / WORD_BYTES, 0, bytes / WORD_BYTES);
    uint32_t end = MIN(offset + bytes, page->end_of_records);
    if (offset < end)
        memset(page->histories + offset / WORD_BYTES, 0, ceil_div(end - offset, WORD_BYTES) * sizeof *page->histories);
    transfer_log_forget(&page->transfers, offset, bytes);
}

void shadow_forget(struct shadow *shadow, struct stretch range)
{
    uint64_t end = range.start + range.bytes;
    for (uint64_t at = range.start, bytes = 0; at < end; at += bytes) {
        bytes = MIN(end - at, PAGE_BYTES - at % PAGE_BYTES);
        struct shadow_page *page = find_page(shadow, at);
        if (page)
            forget_in_page(page, at % PAGE_BYTES, (uint32_t)bytes);
    }
}
