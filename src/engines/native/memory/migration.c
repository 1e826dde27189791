/* Moves all of a replica's pages, when its process's kernels change sides. A page is named by its index. */
#include "base/host/page_map.h"
#include "device/memory/pages.h"
#include "engines/native/memory/checksum.h"
#include "engines/native/memory/replica_state.h"

#include <stdlib.h>
#include <string.h>

/* So few pages are copied sooner than their checksums are worked out. */
enum { FEW_PAGES = 4 };

/* Loops over a replica's listed pages, with `index` pointing at the index of each. */
#define FOR_EACH_LISTED(index, replica) \
    for (const uint32_t *index = (replica)->listed; index < (replica)->listed + (replica)->listed_count; index++)

static uint8_t *host_page(const struct replica *replica, uint64_t index)
{
    return replica_host_bytes(replica, replica_address(replica, index));
}

/* Whether the process still has memory at a page. */
static bool is_in_use(const struct replica *replica, uint64_t index)
{
    return replica->memory->space.pages[index];
}

/* Whether nothing has touched a page on the host, so that it is all zeros and reading it would only cost memory. */
static bool is_untouched(const struct replica *replica, uint64_t index)
{
    return replica_is_device_page(replica, index) && !page_has_had_aliases(replica->memory, index) &&
           !may_hold_data(replica->page_map, host_page(replica, index), PAGE_BYTES);
}

/* Copies the first bytes of a page from the GPU. */
static bool download_page(struct replica *replica, uint64_t index, uint8_t *to, uint64_t bytes)
{
    return DRIVER_CALL(replica->gpu, cuMemcpyDtoH, to, replica_address(replica, index), bytes);
}

/* Comparing checksums */

/* The checksum of what the host has of a page, or has sent of it. */
static uint64_t host_checksum(const struct replica *replica, uint64_t index)
{
    if (is_untouched(replica, index))
        return 0;
    const uint8_t *as_sent = replica->pages[index].as_sent;
    return checksum_on_host(as_sent ? as_sent : host_page(replica, index));
}

/* Compares the two sides of at most MOST_CHECKSUMS pages. False if the GPU cannot. */
static bool compare_batch(struct replica *replica, const uint32_t *indices, size_t count)
{
    uint64_t on_gpu[MOST_CHECKSUMS];
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        struct replica_page *page = &replica->pages[indices[i]];
        if (!page->has_checksum)
            page->checksum = host_checksum(replica, indices[i]);
        page->has_checksum = true;
        on_gpu[i] = replica_address(replica, indices[i]);
    }
    if (!checksum_on_gpu(replica->gpu, on_gpu, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct replica_page *page = &replica->pages[indices[i]];
        page->may_differ = page->checksum != on_gpu[i];
        page->checksum = on_gpu[i];
    }
    return true;
}

/* Clears `may_differ` in the pages whose checksums show that the GPU has what the host has. Of the pages that had it
 * set, one that is left with a checksum has the GPU's. */
static void rule_out_equal_pages(struct replica *replica)
{
    size_t left = 0;
    FOR_EACH_LISTED(index, replica)
    left += replica->pages[*index].may_differ;
    bool compares = left > FEW_PAGES;
    uint32_t batch[MOST_CHECKSUMS];
    size_t count = 0;
    FOR_EACH_LISTED(index, replica)
    {
        if (!replica->pages[*index].may_differ)
            continue;
        batch[count++] = *index;
        left--;
        if (left && count < MOST_CHECKSUMS)
            continue;
        if (compares)
            compares = compare_batch(replica, batch, count);
        for (size_t i = 0; i < count && !compares; i++)
            replica->pages[batch[i]].has_checksum = false;
        count = 0;
    }
}

/* To the host */

void replica_move_to_host(struct replica *replica)
{
    if (!replica || replica->is_on_host)
        return;
    FOR_EACH_LISTED(index, replica)
    replica->pages[*index].may_differ = replica->pages[*index].owner == SIDE_GPU;
    rule_out_equal_pages(replica);
    FOR_EACH_LISTED(index, replica)
    {
        if (replica->pages[*index].may_differ)
            replica_require(replica, download_page(replica, *index, host_page(replica, *index), PAGE_BYTES));
        replica->pages[*index].owner = SIDE_HOST;
    }
    replica->is_on_gpu = false;
    replica->is_on_host = true;
}

/* Giving pages memory on the GPU */

/* Sets `visible_bytes` in the pages of the pinned and managed allocations. */
static void find_visible_bytes(struct replica *replica)
{
    FOR_EACH_LISTED(index, replica)
    replica->pages[*index].visible_bytes = 0;
    for (const struct range *piece = replica->memory->host_ranges.first; piece; piece = piece->after) {
        if (!piece->in_use || !(piece->kind & (MEMORY_PINNED | MEMORY_MANAGED)))
            continue;
        uint64_t end = piece->start + piece->bytes;
        uint64_t first_index = (piece->start - replica->base) / PAGE_BYTES;
        for (uint64_t index = first_index; replica_address(replica, index) < end; index++)
            replica->pages[index].visible_bytes = (uint32_t)MIN(end - replica_address(replica, index), PAGE_BYTES);
    }
}

static void unmap_page(struct replica *replica, uint64_t index)
{
    struct replica_page *page = &replica->pages[index];
    if (page->is_mapped)
        DRIVER_RELEASE(replica->gpu, cuMemUnmap, replica_address(replica, index), PAGE_BYTES);
    free(page->as_sent);
    *page = (struct replica_page){.is_listed = is_in_use(replica, index)};
}

/* Unmaps the pages that the process has freed, and takes them off the list. */
static void unmap_freed_pages(struct replica *replica)
{
    size_t kept = 0;
    FOR_EACH_LISTED(index, replica)
    {
        if (is_in_use(replica, *index))
            replica->listed[kept++] = *index;
        else
            unmap_page(replica, *index);
    }
    replica->listed_count = kept;
}

/* Maps every page that kernels may reach. False if the GPU cannot. */
static bool map_pages(struct replica *replica)
{
    FOR_EACH_LISTED(index, replica)
    {
        struct replica_page *page = &replica->pages[*index];
        bool is_needed = page->visible_bytes || replica_is_device_page(replica, *index);
        if (page->is_mapped || !is_needed)
            continue;
        if ((uint64_t)*index * PAGE_BYTES >= replica->reserved_bytes)
            return error_set(&replica->gpu->failure, "it gives this process too few addresses");
        page->is_mapped = real_gpu_map(replica->gpu, replica_address(replica, *index), PAGE_BYTES);
        if (!page->is_mapped)
            return false;
    }
    return true;
}

/* Takes a process that does not fit off the GPU. It leaves the GPU to others, until it has freed something. */
static void evict(struct replica *replica)
{
    replica->too_many_pages = replica->gpu->status == STATUS_OUT_OF_MEMORY ? replica->listed_count : 0;
    replica_move_to_host(replica);
    FOR_EACH_LISTED(index, replica)
    unmap_page(replica, *index);
}

/* To the GPU */

/* Sets `may_differ` in the device pages that the host may have changed since the GPU had them. */
static void find_pages_changed_on_host(struct replica *replica)
{
#pragma omp parallel for schedule(dynamic) if (replica->listed_count > FEW_PAGES && replica->is_on_host)
    for (size_t i = 0; i < replica->listed_count; i++) {
        uint32_t index = replica->listed[i];
        struct replica_page *page = &replica->pages[index];
        page->may_differ = page->owner == SIDE_HOST && replica_is_device_page(replica, index);
        if (!page->may_differ || !page->has_checksum)
            continue;
        uint64_t on_gpu = page->checksum;
        page->checksum = host_checksum(replica, index);
        page->may_differ = page->checksum != on_gpu;
    }
}

static bool upload_device_page(struct replica *replica, uint64_t index)
{
    uint64_t address = replica_address(replica, index);
    if (is_untouched(replica, index))
        return DRIVER_CALL(replica->gpu, cuMemsetD8, address, 0, PAGE_BYTES);
    return DRIVER_CALL(replica->gpu, cuMemcpyHtoD, address, host_page(replica, index), PAGE_BYTES);
}

/* Sends a host-visible page, unless the GPU has it as it is. The program may be writing it meanwhile, so what is sent
 * is a copy. */
static bool upload_visible_page(struct replica *replica, uint64_t index)
{
    struct replica_page *page = &replica->pages[index];
    bool is_first_time = !page->as_sent;
    if (!is_first_time && memcmp(page->as_sent, host_page(replica, index), page->visible_bytes) == 0)
        return true;
    if (is_first_time)
        page->as_sent = calloc(1, PAGE_BYTES);
    if (!page->as_sent)
        return error_set(&replica->gpu->failure, "the host is out of memory");
    memcpy(page->as_sent, host_page(replica, index), page->visible_bytes);
    page->has_checksum = false;
    uint64_t bytes = is_first_time ? PAGE_BYTES : page->visible_bytes;
    return DRIVER_CALL(replica->gpu, cuMemcpyHtoD, replica_address(replica, index), page->as_sent, bytes);
}

/* Sends a page if the GPU needs it. False on failure. */
static bool upload_page(struct replica *replica, uint64_t index)
{
    const struct replica_page *page = &replica->pages[index];
    if (page->visible_bytes)
        return upload_visible_page(replica, index);
    if (replica->is_on_gpu || !page->may_differ)
        return true;
    return upload_device_page(replica, index);
}

static bool upload_pages(struct replica *replica)
{
    if (!replica->is_on_gpu)
        find_pages_changed_on_host(replica);
    FOR_EACH_LISTED(index, replica)
    if (!upload_page(replica, *index))
        return false;
    return true;
}

/* Makes one side the owner of all device memory. The host always owns the rest. */
static void set_owner(struct replica *replica, enum side owner)
{
    FOR_EACH_LISTED(index, replica)
    replica->pages[*index].owner = replica_is_device_page(replica, *index) ? owner : SIDE_HOST;
    replica->is_on_gpu = owner == SIDE_GPU;
    replica->is_on_host = owner == SIDE_HOST;
}

bool replica_move_to_gpu(struct replica *replica, bool is_trial)
{
    bool uses_host_visible = replica_uses_host_visible(replica);
    if (replica->is_on_gpu && !uses_host_visible)
        return true;
    unmap_freed_pages(replica);
    if (replica->too_many_pages && replica->listed_count >= replica->too_many_pages)
        return error_set(&replica->gpu->failure, "it has run out before");
    /* Checksums need the scratch memory, which the pages might leave no room for. */
    real_gpu_scratch(replica->gpu);
    if (replica->uses_host_visible)
        find_visible_bytes(replica);
    if (!map_pages(replica)) {
        evict(replica);
        return false;
    }
    if (!upload_pages(replica)) {
        real_gpu_abandon(replica->gpu, NULL);
        return false;
    }
    set_owner(replica, is_trial ? SIDE_HOST : SIDE_GPU);
    return true;
}

/* After a kernel */

/* Writes to `host` only the bytes that the kernel has changed, since the program may have changed their neighbours. */
static void merge_changes(uint8_t *host, const uint8_t *before, const uint8_t *after, uint64_t bytes)
{
    enum { BLOCK_BYTES = 256 };
    for (uint64_t block = 0; block < bytes; block += BLOCK_BYTES) {
        if (memcmp(before + block, after + block, BLOCK_BYTES) == 0)
            continue;
        for (uint64_t i = block; i < block + BLOCK_BYTES; i++)
            if (before[i] != after[i])
                ((volatile uint8_t *)host)[i] = after[i];
    }
}

void replica_merge_host_visible(struct replica *replica)
{
    if (!replica || !replica->uses_host_visible || !replica->memory->program_visible_count)
        return;
    FOR_EACH_LISTED(index, replica)
    replica->pages[*index].may_differ = replica->pages[*index].visible_bytes && is_in_use(replica, *index);
    rule_out_equal_pages(replica);
    FOR_EACH_LISTED(index, replica)
    {
        struct replica_page *page = &replica->pages[*index];
        if (!page->may_differ)
            continue;
        bool is_downloaded = download_page(replica, *index, replica->buffer, page->visible_bytes);
        if (!replica_require(replica, is_downloaded))
            return;
        merge_changes(host_page(replica, *index), page->as_sent, replica->buffer, page->visible_bytes);
        memcpy(page->as_sent, replica->buffer, page->visible_bytes);
    }
}

void replica_visit_differences(struct replica *replica, page_visitor *visit, void *closure)
{
    if (!replica)
        return;
    /* Both sides have run the kernel, so nothing that was known of either still holds. */
    FOR_EACH_LISTED(index, replica)
    {
        struct replica_page *page = &replica->pages[*index];
        page->may_differ = page->is_mapped && is_in_use(replica, *index);
        page->has_checksum = false;
        free(page->as_sent);
        page->as_sent = NULL;
    }
    rule_out_equal_pages(replica);
    FOR_EACH_LISTED(index, replica)
    {
        if (!replica->pages[*index].may_differ)
            continue;
        if (download_page(replica, *index, replica->buffer, PAGE_BYTES))
            visit(closure, replica_address(replica, *index), replica->buffer);
    }
}
