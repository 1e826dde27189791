#include "cuda/driver/link/shared_pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ThreadSanitizer keeps most addresses for itself, but leaves these, just below the program's code. */
#define SANITIZED_BASE UINT64_C(0x550000000000)

static struct {
    pthread_mutex_t lock;
    int file;
    uint64_t base, page_count;
    uint64_t *mapped; /* a bit for each page; null until one is */
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .file = -1};

/* It asks Linux itself, since a sanitizer's mmap would change the address. */
uint64_t addresses_wanted(void)
{
    long probe =
        syscall(SYS_mmap, USUAL_DEVICE_BASE, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (probe == -1)
        return errno == EEXIST ? SANITIZED_BASE : 0;
    syscall(SYS_munmap, probe, 1);
    return 0;
}

void addresses_open(int file, const struct greeting *greeting)
{
    shared.file = file;
    shared.base = greeting->host_visible_base;
    shared.page_count = (greeting->end - greeting->host_visible_base) / MAPPING_GRANULE;
}

static void *page_address(uint64_t page)
{
    return (void *)(uintptr_t)(shared.base + page * MAPPING_GRANULE);
}

/* The end of the run of pages, from `page` on, that are all mapped or all not. */
static uint64_t end_of_run(uint64_t page, uint64_t end)
{
    bool is_mapped = bitset_has(shared.mapped, page);
    while (page < end && bitset_has(shared.mapped, page) == is_mapped)
        page++;
    return page;
}

static void unmap_pages(uint64_t first, uint64_t end)
{
    for (uint64_t page = first; shared.mapped && page < end;) {
        uint64_t run_end = end_of_run(page, end);
        if (bitset_has(shared.mapped, page))
            munmap(page_address(page), (run_end - page) * MAPPING_GRANULE);
        while (page < run_end)
            bitset_remove(shared.mapped, page++);
    }
}

static bool map_run(uint64_t first, uint64_t end)
{
    size_t bytes = (end - first) * MAPPING_GRANULE;
    void *mapped = mmap(page_address(first), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE,
                        shared.file, (off_t)(first * MAPPING_GRANULE));
    if (mapped == MAP_FAILED)
        return false;
    madvise(mapped, bytes, MADV_DONTDUMP);
    for (uint64_t page = first; page < end; page++)
        bitset_add(shared.mapped, page);
    return true;
}

static bool map_pages(uint64_t first, uint64_t end)
{
    if (!shared.mapped && !(shared.mapped = calloc(bitset_words(shared.page_count), sizeof *shared.mapped)))
        return false;
    for (uint64_t page = first, run_end = 0; page < end; page = run_end) {
        run_end = end_of_run(page, end);
        if (!bitset_has(shared.mapped, page) && !map_run(page, run_end))
            return false;
    }
    return true;
}

void addresses_close(bool keeps_pages)
{
    if (!keeps_pages)
        unmap_pages(0, shared.page_count);
    free(shared.mapped);
    shared.mapped = NULL;
    if (shared.file >= 0)
        close(shared.file);
    shared.file = -1;
}

enum status addresses_follow_reply(const struct command *command, const struct reply *reply)
{
    uint64_t start = reply->values[REPLY_ALLOCATION_START], end = reply->values[REPLY_ALLOCATION_END];
    if ((command->kind != COMMAND_ALLOCATE && command->kind != COMMAND_FIND_VARIABLE) || start < shared.base)
        return STATUS_OK;
    pthread_mutex_lock(&shared.lock);
    bool is_mapped = map_pages((start - shared.base) / MAPPING_GRANULE, ceil_div(end - shared.base, MAPPING_GRANULE));
    int cause = errno;
    pthread_mutex_unlock(&shared.lock);
    if (is_mapped)
        return STATUS_OK;
    complain("this process cannot map %zu bytes of pinned or managed memory: %s%s", (size_t)(end - start),
             strerror(cause), cause == ENOMEM ? "; is \"ulimit -v\" too low?" : "");
    return STATUS_OUT_OF_MEMORY;
}

void addresses_give_up(const void *start, size_t bytes)
{
    uint64_t offset = (uintptr_t)start - shared.base;
    if (offset >= shared.page_count * MAPPING_GRANULE)
        return;
    pthread_mutex_lock(&shared.lock);
    unmap_pages(ceil_div(offset, MAPPING_GRANULE), (offset + bytes) / MAPPING_GRANULE);
    pthread_mutex_unlock(&shared.lock);
}
